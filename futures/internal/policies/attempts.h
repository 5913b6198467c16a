// What Retry() and Hedge() have in common: a function to call more than once,
// and the budget that pays for it.

#ifndef ERELONG_FUTURES_INTERNAL_POLICIES_ATTEMPTS_H_
#define ERELONG_FUTURES_INTERNAL_POLICIES_ATTEMPTS_H_

#include <atomic>
#include <concepts>
#include <memory>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/policies/opaque.h"
#include "erelong/futures/internal/policies/tokens.h"
#include "erelong/futures/retry_budget.h"

namespace erelong::internal {

// Thread-safe. Each attempt keeps it alive, also one that was abandoned.
class Attempts {
 public:
  // `budget` is null or valid.
  Attempts(Job&& job, const RetryBudget* budget)
      : job_(std::move(job)),
        tokens_(budget != nullptr ? budget->tokens_ : nullptr) {}

  template <std::derived_from<Attempts> Self>
  static Future<Opaque> Start(const std::shared_ptr<Self>& self) {
    Future<Opaque> attempt = Async(
        self->job_.executor,
        [self = self] {
          // Relaxed: the attempt's result orders this before TakeCalled().
          self->called_.store(true, std::memory_order_relaxed);
          return self->job_.fn();
        },
        self->job_.site);
    if (attempt.ready()) return attempt;
    // A tail call ends Async()'s function early, so this keeps `fn` alive.
    return ObserveStatus(std::move(attempt),
                         [self = self](const absl::Status&) {});
  }

  // Whether the function was called since this was last asked.
  bool TakeCalled() {
    return called_.exchange(false, std::memory_order_relaxed);
  }

  bool TryPayForAnother() const { return !tokens_ || tokens_->TrySpend(); }

  // Pays the budget if `result`, that of the whole call, is a success.
  Future<Opaque> EarnFrom(Future<Opaque> result) const {
    if (!tokens_) return result;
    // Spares a copy of the pointer, whose count all callers share.
    if (HasSucceeded(result)) {
      tokens_->Earn();
      return result;
    }
    return ObserveStatus(std::move(result),
                         [tokens = tokens_](const absl::Status& status) {
                           if (status.ok()) tokens->Earn();
                         });
  }

  std::source_location site() const { return job_.site; }

 private:
  Job job_;
  const std::shared_ptr<Tokens> tokens_;
  Atomic<bool> called_{false};
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_POLICIES_ATTEMPTS_H_
