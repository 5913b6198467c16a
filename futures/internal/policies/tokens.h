#ifndef ERELONG_FUTURES_INTERNAL_POLICIES_TOKENS_H_
#define ERELONG_FUTURES_INTERNAL_POLICIES_TOKENS_H_

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>

#include "erelong/base/platform.h"

namespace erelong::internal {

// The balance of a RetryBudget. It counts billionths, so that ten tenths make
// exactly one. Relaxed throughout: it publishes nothing.
class Tokens {
 public:
  Tokens(int most, double per_success)
      : most_(most * kOne),
        per_success_(std::llround(std::min<double>(per_success, most) * kOne)),
        balance_(most_) {}

  double count() const {
    return static_cast<double>(balance_.load(std::memory_order_relaxed)) / kOne;
  }

  bool TrySpend() {
    int64_t balance = balance_.load(std::memory_order_relaxed);
    do {
      if (balance < kOne) return false;
    } while (!balance_.compare_exchange_weak(balance, balance - kOne,
                                             std::memory_order_relaxed));
    return true;
  }

  // Writes nothing while the budget is full, as a healthy backend's is.
  void Earn() {
    int64_t balance = balance_.load(std::memory_order_relaxed);
    while (balance < most_ &&
           !balance_.compare_exchange_weak(
               balance, std::min(balance + per_success_, most_),
               std::memory_order_relaxed)) {
    }
  }

 private:
  static constexpr int64_t kOne = 1'000'000'000;

  const int64_t most_;
  const int64_t per_success_;
  Atomic<int64_t> balance_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_POLICIES_TOKENS_H_
