#include "erelong/futures/retry_budget.h"

#include "erelong/futures/internal/policies/bad_option.h"
#include "erelong/futures/internal/policies/tokens.h"

namespace erelong {
namespace {

absl::Status Validate(const RetryBudgetOptions& options) {
  if (options.max_tokens < 1) {
    return internal::BadOption("RetryBudgetOptions.max_tokens", "at least 1",
                               options.max_tokens);
  }
  if (!(options.tokens_per_success >= 0)) {
    return internal::BadOption("RetryBudgetOptions.tokens_per_success",
                               "at least 0", options.tokens_per_success);
  }
  return absl::OkStatus();
}

}  // namespace

RetryBudget::RetryBudget(RetryBudgetOptions options)
    : status_(Validate(options)),
      tokens_(status_.ok() ? std::make_shared<internal::Tokens>(
                                 options.max_tokens, options.tokens_per_success)
                           : nullptr) {}

double RetryBudget::tokens() const { return tokens_ ? tokens_->count() : 0; }

}  // namespace erelong
