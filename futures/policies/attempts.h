// What Retry() and Hedge() have in common: a function to call more than once,
// and the budget that pays for it.

#ifndef ERELONG_FUTURES_POLICIES_ATTEMPTS_H_
#define ERELONG_FUTURES_POLICIES_ATTEMPTS_H_

#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <utility>

#include "erelong/futures/borrow.h"
#include "erelong/futures/call.h"
#include "erelong/futures/future.h"
#include "erelong/futures/retry_budget.h"
#include "erelong/futures/sync/primitives.h"

namespace erelong::policy_internal {

// A call's hold on its budget. With none, every attempt is free.
class Spender {
 public:
  explicit Spender(const RetryBudget* budget) {
    if (budget != nullptr) budget_.emplace(*budget);
  }

  bool has_budget() const { return budget_.has_value(); }
  bool TrySpend() const { return !budget_ || budget_->TrySpend(); }
  void Earn() const {
    if (budget_) budget_->Earn();
  }

 private:
  std::optional<RetryBudget> budget_;
};

template <typename Fn>
using Attempt = FutureOf<std::reference_wrapper<Fn>>;

// Each attempt keeps it alive, also one that was abandoned.
template <typename Fn, typename Plan>
struct Attempts {
  Attempts(Executor where, const auto& options, Fn what, bool lent,
           std::source_location from)
      : executor(std::move(where)),
        site(from),
        borrows(lent),
        plan(options),
        fn(std::move(what)) {}

  const Executor executor;
  const Executor home = executor == Inline() ? CurrentExecutor() : Inline();
  const std::source_location site;
  // Every stage that may lead to an attempt or a callback says this of itself.
  const bool borrows;
  Plan plan;
  Fn fn;
};

template <typename Fn, typename Plan>
using SharedAttempts = std::shared_ptr<Attempts<Fn, Plan>>;

template <typename Plan, typename Fn>
SharedAttempts<Fn, Plan> ShareAttempts(Executor&& executor, const auto& options,
                                       Fn& fn, bool borrows,
                                       std::source_location site) {
  return std::allocate_shared<Attempts<Fn, Plan>>(PoolAllocator<char>(),
                                                  std::move(executor), options,
                                                  std::move(fn), borrows, site);
}

template <typename Fn, typename Plan>
auto AttemptCall(SharedAttempts<Fn, Plan> self) {
  const bool borrows = Borrows(self->fn);
  return BorrowingIf(borrows, [self = std::move(self)] { return self->fn(); });
}

template <typename Fn, typename Plan>
Attempt<Fn> StartAttempt(const SharedAttempts<Fn, Plan>& self, bool first) {
  auto call = AttemptCall(self);
  if (first || self->executor != Inline()) {
    return Async(self->executor, std::move(call), self->site);
  }
  return AsyncFrom(self->home, Inline(), std::move(call), self->site);
}

}  // namespace erelong::policy_internal

#endif  // ERELONG_FUTURES_POLICIES_ATTEMPTS_H_
