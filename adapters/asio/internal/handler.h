// The completion handler that UseFuture gives to Asio.

#ifndef ERELONG_ADAPTERS_ASIO_INTERNAL_HANDLER_H_
#define ERELONG_ADAPTERS_ASIO_INTERNAL_HANDLER_H_

#include <concepts>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "boost/asio/any_io_executor.hpp"
#include "boost/asio/cancellation_signal.hpp"
#include "boost/asio/prefer.hpp"
#include "boost/asio/query.hpp"
#include "boost/asio/require.hpp"
#include "erelong/adapters/asio/internal/operation.h"
#include "erelong/adapters/asio/internal/signatures.h"
#include "erelong/futures/future.h"

namespace erelong::internal {

// The handler's associated executor, through which Asio runs every step of the
// operation. It adds RunStep() to the user's executor.
class StepExecutor {
  using Inner = boost::asio::any_io_executor;

 public:
  StepExecutor(Inner inner, std::shared_ptr<AsioOperation> operation)
      : inner_(std::move(inner)), operation_(std::move(operation)) {}

  // NOLINTBEGIN(readability-identifier-naming): Asio's names.
  template <typename Step>
  void execute(Step step) const {
    inner_.execute([operation = operation_, step = std::move(step)]() mutable {
      operation->RunStep([&] { std::move(step)(); });
    });
  }

  template <typename Property>
    requires boost::asio::can_query_v<const Inner&, Property>
  decltype(auto) query(const Property& property) const {
    return boost::asio::query(inner_, property);
  }

  template <typename Property>
    requires boost::asio::can_require_v<const Inner&, Property>
  StepExecutor require(const Property& property) const {
    return {boost::asio::require(inner_, property), operation_};
  }

  template <typename Property>
    requires boost::asio::can_prefer_v<const Inner&, Property>
  StepExecutor prefer(const Property& property) const {
    return {boost::asio::prefer(inner_, property), operation_};
  }
  // NOLINTEND(readability-identifier-naming)

  bool operator==(const StepExecutor& other) const noexcept {
    return inner_ == other.inner_ && operation_ == other.operation_;
  }

  AsioOperation* operation() const { return operation_.get(); }

 private:
  Inner inner_;
  std::shared_ptr<AsioOperation> operation_;
};

// Not a template of the arguments, so that they convert to the signature's.
template <typename Handler, typename Way>
struct AsioCallOperator;
template <typename Handler, typename... Args>
struct AsioCallOperator<Handler, AsioArguments<Args...>> {
  void operator()(Args... args) {
    static_cast<Handler*>(this)->Complete(std::move(args)...);
  }
};

// `Ways` is a tuple of distinct AsioArguments.
template <typename Ways>
class AsioHandler;
template <typename... Ways>
class AsioHandler<std::tuple<Ways...>>
    : public AsioCallOperator<AsioHandler<std::tuple<Ways...>>, Ways>... {
 public:
  using Value = typename AsioResult<Ways...>::Value;

  AsioHandler(StepExecutor executor, Promise<Value> promise)
      : executor_(std::move(executor)), promise_(std::move(promise)) {}

  AsioHandler(AsioHandler&& other) noexcept
      : executor_(std::move(other.executor_)),
        promise_(std::move(other.promise_)),
        pending_(std::exchange(other.pending_, false)) {}

  ~AsioHandler() {
    if (pending_) promise_.Set(operation().Abandon());
  }

  using executor_type = StepExecutor;
  executor_type get_executor() const noexcept { return executor_; }

  using cancellation_slot_type = boost::asio::cancellation_slot;
  cancellation_slot_type get_cancellation_slot() const noexcept {
    return operation().slot();
  }

  using AsioCallOperator<AsioHandler, Ways>::operator()...;

 private:
  template <typename Handler, typename Way>
  friend struct AsioCallOperator;

  AsioOperation& operation() const { return *executor_.operation(); }

  template <typename... Args>
  void Complete(Args... args) {
    pending_ = false;
    operation().End();
    const Promise<Value> promise = std::move(promise_);
    Settle<AsioArguments<Args...>>(promise, std::move(args)...);
  }

  template <typename Way, AsioError Error, typename... Rest>
  void Settle(const Promise<Value>& promise, Error error, Rest... rest) {
    if (absl::Status status = operation().StatusOf(error); !status.ok()) {
      promise.Set(std::move(status));
    } else {
      Settle<Way>(promise, std::move(rest)...);
    }
  }

  template <typename Way, typename... Parts>
  void Settle(const Promise<Value>& promise, Parts... parts) {
    using Own = AsioAlternative<typename Way::Value>;
    if constexpr (AsioResult<Ways...>::template kOnlyFails<Way>) {
      promise.Set(absl::InternalError(
          "an Asio operation ended with neither a value nor an error"));
    } else if constexpr (std::is_void_v<Value>) {
      promise.Set();
    } else if constexpr (sizeof...(Parts) == 1 && (IsResult<Parts> && ...)) {
      SetResult<Own>(promise, std::move(parts)...);
    } else {
      SetValue(promise, Own(std::move(parts)...));
    }
  }

  template <typename Own>
  void SetResult(const Promise<Value>& promise, Result<Own> result) {
    if (result.ok()) return SetValue(promise, *std::move(result));
    promise.Set(operation().StatusOf(result.status()));
  }

  template <typename Own>
  static void SetValue(const Promise<Value>& promise, Own value) {
    if constexpr (std::same_as<Own, Value>) {
      promise.Deliver(std::move(value));
    } else {
      promise.Deliver(Value(std::in_place_type<Own>, std::move(value)));
    }
  }

  StepExecutor executor_;
  Promise<Value> promise_;
  bool pending_ = true;
};

template <typename... Signatures>
using AsioHandlerFor = AsioHandler<
    typename Distinct<std::tuple<>, AsioArgumentsOf<Signatures>...>::Type>;

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_ASIO_INTERNAL_HANDLER_H_
