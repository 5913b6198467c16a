// RetryBudget: bounds the extra load that retries and hedges put on a backend.
//
//   erelong::RetryBudget budget;  // One for each backend.
//   erelong::Retry(pool, {.budget = &budget}, CallBackend);
//
// Each attempt after a call's first spends one token, and each call that
// succeeds earns a part of one. So in an outage the extra attempts soon stop.
//
// Thread-safe. Copies share one balance, and each call keeps a copy, so a
// budget may be destroyed while calls that use it are in flight.

#ifndef ERELONG_FUTURES_RETRY_BUDGET_H_
#define ERELONG_FUTURES_RETRY_BUDGET_H_

#include <cstdint>
#include <memory>

#include "absl/status/status.h"

namespace erelong {

struct RetryBudgetOptions {
  // How many tokens the budget starts with, and can save up.
  int max_tokens = 10;
  // In the long run, the most extra attempts for each call that succeeds.
  double tokens_per_success = 0.1;
};

class RetryBudget {
 public:
  explicit RetryBudget(RetryBudgetOptions options = {});
  // It has no move, so that no budget is ever empty.
  RetryBudget(const RetryBudget&) = default;
  RetryBudget& operator=(const RetryBudget&) = default;

  // kInvalidArgument if an option is invalid. Calls then fail with it.
  const absl::Status& status() const;

  // Takes a token for an extra attempt, if there is one.
  [[nodiscard]] bool TrySpend() const;
  // Adds `tokens_per_success`, for a call that has succeeded.
  void Earn() const;

  double tokens() const;
  // How many attempts have found no token.
  int64_t refused() const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_RETRY_BUDGET_H_
