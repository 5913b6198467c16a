// RetryBudget: bounds the extra load that retries and hedges put on a backend.
//
//   erelong::RetryBudget budget;  // One for each backend.
//   erelong::Retry(pool, {.budget = &budget}, CallBackend);
//
// Each attempt after a call's first spends one token, and each call that
// succeeds earns a part of one. So in an outage the extra attempts soon stop.
//
// Thread-safe. It may be destroyed while calls that use it are in flight.

#ifndef ERELONG_FUTURES_RETRY_BUDGET_H_
#define ERELONG_FUTURES_RETRY_BUDGET_H_

#include <memory>

#include "absl/status/status.h"

namespace erelong {
namespace internal {
class Attempts;
class Tokens;
}  // namespace internal

struct RetryBudgetOptions {
  // How many tokens the budget starts with, and can save up.
  int max_tokens = 10;
  // In the long run, the most extra attempts for each call that succeeds.
  double tokens_per_success = 0.1;
};

class RetryBudget {
 public:
  explicit RetryBudget(RetryBudgetOptions options = {});
  RetryBudget(const RetryBudget&) = delete;
  RetryBudget& operator=(const RetryBudget&) = delete;

  // kInvalidArgument if an option is invalid. Calls then fail with it.
  const absl::Status& status() const { return status_; }

  double tokens() const;

 private:
  friend class internal::Attempts;

  const absl::Status status_;
  const std::shared_ptr<internal::Tokens> tokens_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_RETRY_BUDGET_H_
