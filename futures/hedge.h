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
#include <cstddef>
#include <memory>
#include <source_location>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/callback.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/peek.h"
#include "erelong/futures/policies/attempts.h"
#include "erelong/futures/retry_budget.h"  // IWYU pragma: export
#include "erelong/futures/sync/primitives.h"

namespace erelong {

struct HedgeOptions {
  // Required: from the start of one attempt to that of the next. The backend's
  // 95th percentile is a good choice.
  absl::Duration delay = -absl::InfiniteDuration();
  // The first attempt counts. At most 100.
  int max_attempts = 2;
  // Which errors start the next attempt at once. After any other, none starts,
  // but those under way may still win. Null stands for kUnavailable, and a
  // refusal (see IsRefusal()) starts none. Its calls may overlap.
  Callback<bool(const absl::Status&)> retry_if = nullptr;
  RetryBudget* budget = nullptr;
};

namespace policy_internal {

absl::Status Validate(const HedgeOptions& options);

// A hedge is Any() of all its attempts, where each backup waits behind a gate.
// The gates open in order, each after the delay or when an attempt fails. When
// no more may open, they fail with the error of an attempt.
class Gates : public std::enable_shared_from_this<Gates> {
 public:
  Gates(const HedgeOptions& options, Spender spender, std::source_location site)
      : options_(options), spender_(std::move(spender)), site_(site) {}

  // Every gate is added before the other two are called.
  Future<void> Add();
  void OpenAfterDelay(size_t index);
  void OnFailure(const absl::Status& error);

 private:
  bool IsNext(size_t index) const;
  bool OpenNext();

  const HedgeOptions options_;
  const Spender spender_;
  const std::source_location site_;
  std::vector<Promise<void>> gates_;
  Atomic<size_t> next_{0};  // The first gate that is still shut.
};

template <typename Fn>
Attempt<Fn> BackUp(Attempt<Fn> first, const SharedAttempts<Fn, Spender>& self,
                   const HedgeOptions& options) {
  const auto gates = std::make_shared<Gates>(options, self->plan, self->site);
  const auto watch = [gates, borrows = self->borrows](Attempt<Fn> attempt) {
    auto tell = [gates = gates](absl::Status error) {
      gates->OnFailure(error);
      return error;
    };
    return std::move(attempt).Recover(
        Inline(), BorrowingIf(borrows, std::move(tell)), {});
  };
  std::vector<Attempt<Fn>> all(options.max_attempts);
  for (size_t i = 1; i < all.size(); ++i) {
    auto start = [self = self, watch = watch] {
      return watch(StartAttempt(self, /*first=*/false));
    };
    all[i] = gates->Add().Then(
        Inline(), BorrowingIf(self->borrows, std::move(start)), {});
  }
  all.front() = watch(std::move(first));
  Attempt<Fn> winner = Any(std::move(all));
  gates->OpenAfterDelay(0);
  return winner;
}

}  // namespace policy_internal

// Calls `fn()` on `executor` for each attempt, perhaps on several threads at
// once. It may return what a stage's function may, and lives until every
// attempt has ended. kInvalidArgument if an option is invalid.
template <std::invocable Fn,
          typename T = typename policy_internal::Attempt<Fn>::value_type>
Future<T> Hedge(Executor executor, const HedgeOptions& options, Fn fn,
                std::source_location site = std::source_location::current()) {
  static_assert(std::invocable<const Fn&>,
                "Hedge() may call its function on several threads at once, so "
                "it must not be mutable");
  using policy_internal::Spender;
  if (absl::Status bad = policy_internal::Validate(options); !bad.ok()) {
    return Failed<T>(std::move(bad));
  }
  const bool borrows = Borrows(fn) || Borrows(options.retry_if);
  auto self = policy_internal::ShareAttempts<Spender>(
      std::move(executor), options.budget, fn, borrows, site);
  Future<T> result = policy_internal::StartAttempt(self, /*first=*/true);
  if (options.max_attempts > 1 && !HasSucceeded(result)) {
    result = policy_internal::BackUp(std::move(result), self, options);
  }
  if (!self->plan.has_budget()) return result;
  return ObserveStatus(
      std::move(result),
      BorrowingIf(false, [self = std::move(self)](const absl::Status& end) {
        if (end.ok()) self->plan.Earn();
      }));
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_HEDGE_H_
