#ifndef ERELONG_BASE_CLOSABLE_COUNT_H_
#define ERELONG_BASE_CLOSABLE_COUNT_H_

#include <atomic>
#include <cstdint>

#include "absl/log/absl_check.h"
#include "erelong/base/platform.h"

namespace erelong::internal {

// A count of those who are inside, which can be closed to newcomers. Exactly
// one call, of Leave() or Close(), finds it both closed and empty. All that was
// done inside happens before that call returns. Thread-safe.
class ClosableCount {
 public:
  // False once it is closed. Relaxed: the word's own order decides who came
  // first, and entering publishes nothing.
  [[nodiscard]] bool TryEnter() {
    int64_t word = word_.load(std::memory_order_relaxed);
    do {
      if ((word & kClosed) != 0) return false;
    } while (!word_.compare_exchange_weak(word, word + kOne,
                                          std::memory_order_relaxed));
    return true;
  }

  // These two return true for that one call, and are acq_rel for its sake.
  bool Leave() {
    const int64_t before = word_.fetch_sub(kOne, std::memory_order_acq_rel);
    ABSL_DCHECK_GE(before, kOne);
    return before == kOne + kClosed;
  }
  bool Close() {
    return word_.fetch_or(kClosed, std::memory_order_acq_rel) == 0;
  }

  // Closes it, and spins until it is empty: for those who stay only a moment.
  void CloseAndWait() {
    Close();
    // Acquire pairs with Leave().
    for (int attempt = 0; word_.load(std::memory_order_acquire) != kClosed;) {
      Backoff(attempt++);
    }
  }

  // Relaxed: these order nothing.
  bool closed() const {
    return (word_.load(std::memory_order_relaxed) & kClosed) != 0;
  }
  int64_t inside() const {
    return word_.load(std::memory_order_relaxed) / kOne;
  }

 private:
  static constexpr int64_t kClosed = 1;
  static constexpr int64_t kOne = 2;

  Atomic<int64_t> word_{0};
};

}  // namespace erelong::internal

#endif  // ERELONG_BASE_CLOSABLE_COUNT_H_
