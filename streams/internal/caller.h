// How an operator calls the user's function.

#ifndef ERELONG_STREAMS_INTERNAL_CALLER_H_
#define ERELONG_STREAMS_INTERNAL_CALLER_H_

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/future.h"
#include "erelong/streams/internal/node.h"

namespace erelong::streams_internal {

// The item that stands for a function's success, when it has no value.
using Nothing = std::monostate;

template <typename Fn, typename Argument>
using ValueOfCall =
    typename FutureOf<std::reference_wrapper<Fn>, Argument>::value_type;

template <typename Fn, typename Argument>
using ItemOfCall = std::conditional_t<std::is_void_v<ValueOfCall<Fn, Argument>>,
                                      Nothing, ValueOfCall<Fn, Argument>>;

// Gives a result as an item, or as the end.
template <typename Item, typename R>
Step Emit(R&& result, std::optional<Item>& out, Poller& poller) {
  using Plain = std::remove_cvref_t<R>;
  if constexpr (std::same_as<Plain, absl::Status>) {
    if (!result.ok()) return poller.End(std::forward<R>(result));
    out.emplace();
  } else if constexpr (std::same_as<Plain, Result<Item>>) {
    if (!result.ok()) return poller.End(result.status());
    out.emplace(*std::forward<R>(result));
  } else {
    out.emplace(std::forward<R>(result));
  }
  return Step::kItem;
}

template <typename Fn, typename Argument>
class Caller {
  using Returned = std::invoke_result_t<Fn&, Argument>;

 public:
  using Value = ValueOfCall<Fn, Argument>;
  using Item = ItemOfCall<Fn, Argument>;

  static constexpr bool kSynchronous = !std::same_as<Returned, Future<Value>>;

  Caller(Executor executor, Fn fn, std::source_location site)
      : executor_(std::move(executor)),
        borrows_(Borrows(fn)),
        fn_(std::make_shared<Fn>(std::move(fn))),
        site_(site) {}

  bool borrows() const { return borrows_; }

  // Whether CallNow() may stand in for Start(), which saves the future.
  bool immediate() const { return kSynchronous && executor_ == Inline(); }

  Step CallNow(Argument&& argument, std::optional<Item>& out, Poller& poller)
    requires kSynchronous
  {
    if constexpr (std::is_void_v<Returned>) {
      std::invoke(*fn_, std::forward<Argument>(argument));
      return Emit(Nothing(), out, poller);
    } else {
      return Emit(std::invoke(*fn_, std::forward<Argument>(argument)), out,
                  poller);
    }
  }

  // `holder` points to the argument. It and the function live until the call is
  // complete, even if the stream has abandoned it.
  template <typename Holder>
  Future<Value> Start(Holder holder) {
    auto call = [fn = fn_, holder = std::move(holder)]() mutable {
      return std::invoke(*fn, static_cast<Argument&&>(*holder));
    };
    return Async(executor_, BorrowingIf(borrows_, std::move(call)), site_);
  }

 private:
  Executor executor_;
  bool borrows_;
  std::shared_ptr<Fn> fn_;
  std::source_location site_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_CALLER_H_
