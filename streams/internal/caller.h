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

#include "absl/status/status.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/future.h"
#include "erelong/streams/internal/node.h"

namespace erelong::streams_internal {

template <typename Fn, typename Argument>
using ValueOfCall =
    typename FutureOf<std::reference_wrapper<Fn>, Argument>::value_type;

template <typename Fn, typename Argument>
using ItemOfCall = std::conditional_t<std::is_void_v<ValueOfCall<Fn, Argument>>,
                                      Nothing, ValueOfCall<Fn, Argument>>;

// Calls `use(Item&&)` with the value of `result`, or keeps its error and is
// false.
template <typename Item, typename R, typename Use>
bool Unwrap(R&& result, absl::Status& error, Use use) {
  using Plain = std::remove_cvref_t<R>;
  if constexpr (std::same_as<Plain, absl::Status>) {
    if (result.ok()) return use(Item());
    error = std::forward<R>(result);
    return false;
  } else if constexpr (std::same_as<Plain, Result<Item>>) {
    if (result.ok()) return use(Item(*std::forward<R>(result)));
    error = result.status();
    return false;
  } else {
    return use(Item(std::forward<R>(result)));
  }
}

// Gives a result as an item, or as the end.
template <typename Item, typename R>
Step Emit(R result, std::optional<Item>& out, Poller& poller) {
  const bool ok =
      Unwrap<Item>(std::move(result), poller.status, [&](Item&& item) {
        out.emplace(std::move(item));
        return true;
      });
  return ok ? Step::kItem : Step::kEnd;
}

// Whether a call on Inline() needs no future.
template <typename Fn, typename Argument>
inline constexpr bool kSynchronous =
    !std::same_as<std::invoke_result_t<Fn&, Argument>,
                  Future<ValueOfCall<Fn, Argument>>>;

// Calls a function as a stage.
template <typename Fn, typename Argument>
class Caller {
  using Value = ValueOfCall<Fn, Argument>;

 public:
  Caller(Executor executor, Fn fn, std::source_location site)
      : executor_(std::move(executor)),
        borrows_(Borrows(fn)),
        fn_(std::make_shared<Fn>(std::move(fn))),
        site_(site) {}

  bool borrows() const { return borrows_; }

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
