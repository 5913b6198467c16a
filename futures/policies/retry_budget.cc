#include "erelong/futures/retry_budget.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "erelong/executors/bad_option.h"
#include "erelong/futures/sync/primitives.h"

namespace erelong {
namespace {

// The balance counts billionths, so that ten tenths make exactly one.
constexpr int64_t kToken = 1'000'000'000;

absl::Status Validate(const RetryBudgetOptions& options) {
  if (options.max_tokens < 1) {
    return BadOption("RetryBudgetOptions.max_tokens", "at least 1",
                     options.max_tokens);
  }
  if (!(options.tokens_per_success >= 0)) {
    return BadOption("RetryBudgetOptions.tokens_per_success", "at least 0",
                     options.tokens_per_success);
  }
  return absl::OkStatus();
}

}  // namespace

// Relaxed throughout: a balance publishes nothing.
struct RetryBudget::State {
  absl::Status status;
  int64_t most = 0;
  int64_t per_success = 0;
  Atomic<int64_t> balance{0};
  Atomic<int64_t> refused{0};
};

RetryBudget::RetryBudget(RetryBudgetOptions options)
    : state_(std::make_shared<State>()) {
  state_->status = Validate(options);
  if (!state_->status.ok()) return;
  state_->most = options.max_tokens * kToken;
  state_->per_success = std::llround(
      std::min<double>(options.tokens_per_success, options.max_tokens) *
      kToken);
  state_->balance.store(state_->most, std::memory_order_relaxed);
}

const absl::Status& RetryBudget::status() const { return state_->status; }

bool RetryBudget::TrySpend() const {
  int64_t balance = state_->balance.load(std::memory_order_relaxed);
  while (balance >= kToken) {
    if (state_->balance.compare_exchange_weak(balance, balance - kToken,
                                              std::memory_order_relaxed)) {
      return true;
    }
  }
  state_->refused.fetch_add(1, std::memory_order_relaxed);
  return false;
}

// Writes nothing while the budget is full, as a healthy backend's is.
void RetryBudget::Earn() const {
  int64_t balance = state_->balance.load(std::memory_order_relaxed);
  while (balance < state_->most &&
         !state_->balance.compare_exchange_weak(
             balance, std::min(balance + state_->per_success, state_->most),
             std::memory_order_relaxed)) {
  }
}

double RetryBudget::tokens() const {
  return static_cast<double>(state_->balance.load(std::memory_order_relaxed)) /
         kToken;
}

int64_t RetryBudget::refused() const {
  return state_->refused.load(std::memory_order_relaxed);
}

}  // namespace erelong
