// Retry: calls a function again when it fails, after a growing, random pause.
//
//   erelong::WithDeadline(absl::Seconds(2), [&] {
//     return erelong::Retry(pool, {.max_attempts = 3}, CallBackend);
//   });
//
// The result is the first success, or the last error as it was made. Retry
// gives up at once when the next pause would reach the current deadline. If it
// is cancelled, it cancels the attempt or pause under way and starts no other.
// A pause holds no thread.

#ifndef ERELONG_FUTURES_RETRY_H_
#define ERELONG_FUTURES_RETRY_H_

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
struct RetryOptions {
  // The first attempt counts.
  int max_attempts = 3;
  // The longest pause before the second attempt. Each later one is `multiplier`
  // times the one before, up to `max_backoff`.
  absl::Duration initial_backoff = absl::Milliseconds(100);
  absl::Duration max_backoff = absl::Seconds(10);
  double multiplier = 2;
  // The share of each pause that may be cut off at random, from 0 to 1.
  double jitter = 0.5;
  // Each attempt runs under WithDeadline() of this.
  absl::Duration attempt_timeout = absl::InfiniteDuration();
  // Which errors deserve another attempt. Null stands for kUnavailable and,
  // with an `attempt_timeout`, kDeadlineExceeded.
  bool (*retry_if)(const absl::Status&) = nullptr;
  RetryBudget* budget = nullptr;
};

namespace internal {
Future<Opaque> StartRetry(const RetryOptions& options, Job&& job);
}  // namespace internal

// Calls `fn()` on `executor` for each attempt. It may return what a stage's
// function may, and lives until every attempt has ended. Calls overlap only if
// one outlasts `attempt_timeout`: with that option, `fn` must be thread-safe.
// kInvalidArgument if an option is invalid.
template <std::invocable Fn,
          typename T = internal::ValueOf<std::invoke_result_t<Fn&>>>
Future<T> Retry(Executor executor, const RetryOptions& options, Fn fn,
                std::source_location site = std::source_location::current()) {
  return internal::Restore<T>(internal::StartRetry(
      options, {std::move(executor),
                internal::EraseFunction<Fn&>(std::move(fn)), site}));
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_RETRY_H_
