// Building blocks for a policy: ways to learn how a future ended, which leave
// its value where it is.
//
//   return erelong::ObserveStatus(
//       erelong::Async(pool, Call),
//       [](const absl::Status& status) { outcomes.Count(status.code()); });

#ifndef ERELONG_FUTURES_PEEK_H_
#define ERELONG_FUTURES_PEEK_H_

#include <concepts>
#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/chain/dispatch.h"
#include "erelong/futures/internal/chain/stage.h"

namespace erelong {

// Whether `future` is ready, with a value. It does not consume the future.
template <FutureValue T>
bool HasSucceeded(Future<T>& future) {
  const internal::Chain chain = internal::Access::Untyped(future).get();
  return chain.ready() && chain.Peek().ok();
}

// Observe() on Inline(), for a function that needs only the status. It costs
// nothing more if `future` has succeeded already. What `fn` throws goes to the
// handler of unhandled errors, and `fn` is destroyed before the result goes on.
template <FutureValue T, std::invocable<const absl::Status&> Fn>
Future<T> ObserveStatus(Future<T> future, Fn fn) {
  struct Body {
    internal::Outcome operator()(internal::Outcome outcome) noexcept {
      internal::CallAndReport(
          [&] { fn(outcome.ok() ? absl::OkStatus() : outcome.status()); });
      return outcome;
    }

    Fn fn;
  };
  if (HasSucceeded(future)) {
    internal::CallAndReport([&] { fn(absl::OkStatus()); });
    return future;
  }
  internal::Route route;
  route.borrows = Borrows(fn);
  route.inert = !route.borrows;
  auto* stage =
      new internal::Stage<internal::Trigger::kAlways, Body>(std::move(fn), {});
  return internal::Access::Wrap<T>(internal::AppendStage(
      internal::Access::Release(std::move(future)), stage, Inline(), route));
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_PEEK_H_
