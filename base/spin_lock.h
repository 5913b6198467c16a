#ifndef ERELONG_BASE_SPIN_LOCK_H_
#define ERELONG_BASE_SPIN_LOCK_H_

#include <atomic>
#include <cstddef>

#include "absl/base/thread_annotations.h"
#include "erelong/base/platform.h"
#include "erelong/base/thread_state.h"

namespace erelong::internal {

inline constexpr size_t kCacheLine = 64;

// A lock for short sections: they run no user code, make no slow system call
// and walk no list without a bound. It costs one atomic exchange, and a Mutex
// two.
class ABSL_LOCKABLE SpinLock {
 public:
  void lock() {
    // Acquire pairs with the release in unlock().
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      Contend();
    }
  }

  // For a shard that RoamingNumber() chose.
  void LockAndRoamIfBusy() {
    if (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      ++thread_state.detours;
      Contend();
    }
  }

  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void Contend() {
    int attempt = 0;
    do {
      // Relaxed: only a hint of when the exchange is worth trying.
      while (held_.load(std::memory_order_relaxed)) Backoff(attempt++);
    } while (held_.exchange(true, std::memory_order_acquire));
  }

  Atomic<bool> held_{false};
};

}  // namespace erelong::internal

#endif  // ERELONG_BASE_SPIN_LOCK_H_
