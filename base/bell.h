// A condition variable for a SpinLock or a Mutex.

#ifndef ERELONG_BASE_BELL_H_
#define ERELONG_BASE_BELL_H_

#include <atomic>
#include <cstdint>
#include <limits>

#include "erelong/base/platform.h"

namespace erelong::internal {

// Each method is called, and returns, with the lock held. Relaxed throughout: a
// bell carries no news of its own, and the lock orders every use of it.
class Bell {
 public:
  static constexpr int kEveryone = std::numeric_limits<int>::max();

  // Lets go of the lock until the bell rings, or `until`. May return for no
  // reason.
  template <typename Lock>
  void Await(Lock& lock, Nanos until = kNever) {
    const uint32_t unchanged = rings_.load(std::memory_order_relaxed);
    lock.unlock();
    WaitWhile(rings_, unchanged, until);
    lock.lock();
  }

  // Lets go of the lock while it wakes them.
  template <typename Lock>
  void Ring(Lock& lock, int sleepers = 1) {
    Atomic<uint32_t>* word = RingLater();
    lock.unlock();
    Wake(word, sleepers);
    lock.lock();
  }

  // Returns the word that the caller must Wake().
  [[nodiscard]] Atomic<uint32_t>* RingLater() {
    rings_.fetch_add(1, std::memory_order_relaxed);
    return &rings_;
  }

 private:
  Atomic<uint32_t> rings_{0};
};

}  // namespace erelong::internal

#endif  // ERELONG_BASE_BELL_H_
