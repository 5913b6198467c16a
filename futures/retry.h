// Retry: calls a function again when it fails, after a growing, random pause.
//
//   erelong::WithDeadline(absl::Seconds(2), [&] {
//     return erelong::Retry(pool, {.max_attempts = 3}, CallBackend);
//   });
//
// The result is the first success, or the last error. If that is a timeout, it
// also mentions the error before it. Retry gives up at once when the next pause
// would reach the current deadline. If it is cancelled, it cancels the attempt
// or pause under way and starts no other. A pause holds no thread.

#ifndef ERELONG_FUTURES_RETRY_H_
#define ERELONG_FUTURES_RETRY_H_

#include <concepts>
#include <memory>
#include <optional>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/call.h"
#include "erelong/futures/callback.h"
#include "erelong/futures/future.h"
#include "erelong/futures/peek.h"
#include "erelong/futures/policies/attempts.h"
#include "erelong/futures/retry_budget.h"  // IWYU pragma: export
#include "erelong/futures/timeout.h"

namespace erelong {

// An attempt that has ended.
struct RetryAttempt {
  int number = 0;  // The first is 1.
  absl::Status status = absl::OkStatus();
  // The time until the next attempt, if there is to be one.
  std::optional<absl::Duration> pause = std::nullopt;
};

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
  // Which errors deserve another attempt. Null stands for kUnavailable, those
  // that `retry_after` gives a time for and, with an `attempt_timeout`,
  // kDeadlineExceeded. A refusal (see IsRefusal()) is never retried.
  Callback<bool(const absl::Status&)> retry_if = nullptr;
  RetryBudget* budget = nullptr;
  // The least pause that an error asks for, as by Retry-After. It may exceed
  // `max_backoff`.
  Callback<std::optional<absl::Duration>(const absl::Status&)> retry_after =
      nullptr;
  // Called after each attempt, unless that fails once Retry() is cancelled.
  Callback<void(const RetryAttempt&)> on_attempt = nullptr;
};

namespace policy_internal {

absl::Status Validate(const RetryOptions& options);

// What follows each attempt of one call. They end one after another.
class RetryPlan : public Spender {
 public:
  explicit RetryPlan(const RetryOptions& options)
      : Spender(options.budget), options_(options) {}

  absl::Duration attempt_timeout() const { return options_.attempt_timeout; }
  bool has_cause() const { return !cause_.ok(); }
  bool counts_success() const { return has_budget() || options_.on_attempt; }
  bool success_borrows() const { return Borrows(options_.on_attempt); }

  void OnSuccess();
  // Fails if there is to be no other attempt.
  Future<void> PauseAfter(absl::Status error, std::source_location site);

 private:
  std::optional<absl::Duration> ChoosePause(const absl::Status& error);

  // `initial_backoff` grows, to be the next.
  RetryOptions options_;
  int failures_ = 0;
  absl::Status cause_;  // The last error that was not a timeout.
};

template <typename Fn>
Attempt<Fn> StartTimedAttempt(const SharedAttempts<Fn, RetryPlan>& self,
                              bool first) {
  const absl::Duration timeout = self->plan.attempt_timeout();
  const auto start = [&] { return StartAttempt(self, first); };
  if (timeout == absl::InfiniteDuration()) return start();
  if (!first || self->executor != Inline()) {
    return WithDeadline(timeout, start, self->site);
  }
  auto call = [call = AttemptCall(self), timeout, site = self->site]() mutable {
    return WithDeadline(timeout, std::move(call), site);
  };
  return AsyncOrNow(Inline(), BorrowingIf(Borrows(self->fn), std::move(call)),
                    self->site);
}

// Each round is the tail call of the one before, so none piles up.
template <typename Fn>
Attempt<Fn> RetryRound(const SharedAttempts<Fn, RetryPlan>& self, bool first) {
  Attempt<Fn> attempt = StartTimedAttempt(self, first);
  if (HasSucceeded(attempt)) return attempt;
  // The inner of two equal timeouts fires first, so this can add the cause.
  if (self->plan.has_cause() && CurrentDeadline() != Deadline::Never()) {
    attempt = Within(std::move(attempt), CurrentDeadline(), self->site);
  }
  auto pause_and_retry = [self = self](absl::Status error) {
    auto retry = [self = self] { return RetryRound(self, /*first=*/false); };
    return self->plan.PauseAfter(std::move(error), self->site)
        .Then(Inline(), BorrowingIf(self->borrows, std::move(retry)), {});
  };
  return std::move(attempt).Recover(
      Inline(), BorrowingIf(self->borrows, std::move(pause_and_retry)), {});
}

}  // namespace policy_internal

// Calls `fn()` on `executor` for each attempt. It may return what a stage's
// function may, and lives until every attempt has ended. Calls overlap only if
// one outlasts `attempt_timeout`: with that option, `fn` must be thread-safe.
// kInvalidArgument if an option is invalid.
template <std::invocable Fn,
          typename T = typename policy_internal::Attempt<Fn>::value_type>
Future<T> Retry(Executor executor, const RetryOptions& options, Fn fn,
                std::source_location site = std::source_location::current()) {
  using policy_internal::RetryPlan;
  if (absl::Status bad = policy_internal::Validate(options); !bad.ok()) {
    return Failed<T>(std::move(bad));
  }
  const bool borrows = Borrows(fn) || Borrows(options.retry_if) ||
                       Borrows(options.retry_after) ||
                       Borrows(options.on_attempt);
  auto self = policy_internal::ShareAttempts<RetryPlan>(
      std::move(executor), options, fn, borrows, site);
  Future<T> result = policy_internal::RetryRound(self, /*first=*/true);
  if (!self->plan.counts_success()) return result;
  const bool hook_borrows = self->plan.success_borrows();
  return ObserveStatus(std::move(result),
                       BorrowingIf(hook_borrows, [self = std::move(self)](
                                                     const absl::Status& end) {
                         if (end.ok()) self->plan.OnSuccess();
                       }));
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_RETRY_H_
