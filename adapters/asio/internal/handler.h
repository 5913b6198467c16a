// The completion handler that UseFuture gives to Asio.

#ifndef ERELONG_ADAPTERS_ASIO_INTERNAL_HANDLER_H_
#define ERELONG_ADAPTERS_ASIO_INTERNAL_HANDLER_H_

#include <concepts>
#include <exception>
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
#include "boost/system/error_code.hpp"
#include "erelong/adapters/asio/internal/operation.h"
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

template <typename T>
concept AsioError = std::same_as<T, boost::system::error_code> ||
                    std::same_as<T, std::exception_ptr>;

// The value of the future for a handler that takes `Args`.
template <typename... Args>
struct AsioValue {
  using Type = std::tuple<Args...>;
};
template <>
struct AsioValue<> {
  using Type = void;
};
template <typename Arg>
  requires(!AsioError<Arg>)
struct AsioValue<Arg> {
  using Type = ValueOf<Arg>;
};
template <AsioError Error, typename... Args>
struct AsioValue<Error, Args...> : AsioValue<Args...> {};

template <typename T>
class AsioHandler {
 public:
  AsioHandler(StepExecutor executor, Promise<T> promise)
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

  template <typename... Values>
  void operator()(Values... values) {
    (*this)(boost::system::error_code(), std::move(values)...);
  }

  template <AsioError Error, typename... Values>
  void operator()(Error error, Values... values) {
    pending_ = false;
    const Promise<T> promise = std::move(promise_);
    if (absl::Status status = operation().Finish(error); !status.ok()) {
      promise.Set(std::move(status));
    } else if constexpr (sizeof...(values) <= 1) {
      promise.Set(std::move(values)...);
    } else {
      promise.Set(T(std::move(values)...));
    }
  }

 private:
  AsioOperation& operation() const { return *executor_.operation(); }

  StepExecutor executor_;
  Promise<T> promise_;
  bool pending_ = true;
};

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_ASIO_INTERNAL_HANDLER_H_
