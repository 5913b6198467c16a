// A lock whose waiters sleep, for sections that make slow system calls or walk
// a long list.

#ifndef ERELONG_BASE_MUTEX_H_
#define ERELONG_BASE_MUTEX_H_

#include <atomic>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "erelong/base/platform.h"

namespace erelong::internal {

class ABSL_LOCKABLE Mutex {
 public:
  void lock() {
    // Acquire, in both places, pairs with the release in unlock().
    uint32_t state = kFree;
    if (state_.compare_exchange_strong(state, kHeld,
                                       std::memory_order_acquire)) {
      return;
    }
    while (state_.exchange(kContended, std::memory_order_acquire) != kFree) {
      WaitWhile(state_, kContended);
    }
  }

  void unlock() {
    if (state_.exchange(kFree, std::memory_order_release) == kContended) {
      Wake(&state_);
    }
  }

 private:
  static constexpr uint32_t kFree = 0;
  static constexpr uint32_t kHeld = 1;
  static constexpr uint32_t kContended = 2;  // Held, and someone may sleep.

  Atomic<uint32_t> state_{kFree};
};

}  // namespace erelong::internal

#endif  // ERELONG_BASE_MUTEX_H_
