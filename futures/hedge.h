// Hedge: starts a backup when a call is slow, and takes the first success.
//
//   erelong::Hedge(pool, {.delay = absl::Milliseconds(20)},
//                  [=] { return AnyReplica().Get(key); });
//
// The first success wins and the other attempts are cancelled. If all that were
// started fail, the result is the last error. If the hedge is cancelled, it
// cancels them all and fails at once. Hedge only what is safe to do twice.

#ifndef ERELONG_FUTURES_HEDGE_H_
#define ERELONG_FUTURES_HEDGE_H_

#include <concepts>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/policies/opaque.h"
#include "erelong/futures/retry_budget.h"  // IWYU pragma: export

namespace erelong {

// Keep it trivially destructible: in a statement with co_await, g++ 12 destroys
// the members of a braced argument twice.
struct HedgeOptions {
  // Required: from the start of one attempt to that of the next. The backend's
  // 95th percentile is a good choice.
  absl::Duration delay = -absl::InfiniteDuration();
  // The first attempt counts. At most 100.
  int max_attempts = 2;
  // Which errors start the next attempt at once. After any other, none starts,
  // but those under way may still win. Null stands for kUnavailable.
  bool (*retry_if)(const absl::Status&) = nullptr;
  RetryBudget* budget = nullptr;
};

namespace internal {
Future<Opaque> StartHedge(const HedgeOptions& options, Job&& job);
}  // namespace internal

// Calls `fn()` on `executor` for each attempt, perhaps on several threads at
// once. It may return what a stage's function may, and lives until every
// attempt has ended. kInvalidArgument if an option is invalid.
template <std::invocable Fn,
          typename T = internal::ValueOf<std::invoke_result_t<Fn&>>>
Future<T> Hedge(Executor executor, const HedgeOptions& options, Fn fn,
                std::source_location site = std::source_location::current()) {
  static_assert(std::invocable<const Fn&>,
                "Hedge() may call its function on several threads at once, so "
                "it must not be mutable");
  return internal::Restore<T>(internal::StartHedge(
      options, {std::move(executor),
                internal::EraseFunction<Fn&>(std::move(fn)), site}));
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_HEDGE_H_
