#ifndef ERELONG_BASE_SCOPED_LOCK_H_
#define ERELONG_BASE_SCOPED_LOCK_H_

#include "absl/base/thread_annotations.h"

namespace erelong::internal {

// Holds a SpinLock or a Mutex until the end of the block, and may let go of it
// meanwhile. -Wthread-safety follows the guards of this file. It does not see
// those of libstdc++ or a lock's own methods, which remain for a lock that one
// function takes and another releases.
template <typename Lock>
class ABSL_SCOPED_LOCKABLE ScopedLock {
 public:
  explicit ScopedLock(Lock& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : mutex_(mutex) {
    mutex_.lock();
  }
  ScopedLock(const ScopedLock&) = delete;
  ScopedLock& operator=(const ScopedLock&) = delete;
  ~ScopedLock() ABSL_UNLOCK_FUNCTION() {
    if (held_) mutex_.unlock();
  }

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    mutex_.lock();
    held_ = true;
  }

  void unlock() ABSL_UNLOCK_FUNCTION() {
    held_ = false;
    mutex_.unlock();
  }

 private:
  Lock& mutex_;
  bool held_ = true;
};

// Lets go of a lock that is held, until the end of the block.
template <typename Lock>
class ABSL_SCOPED_LOCKABLE ScopedUnlock {
 public:
  explicit ScopedUnlock(Lock& mutex)
#ifdef __clang__
      // ABSL_UNLOCK_FUNCTION does not tell clang that the destructor relocks.
      __attribute__((release_capability(mutex)))
#endif
      : mutex_(mutex) {
    mutex_.unlock();
  }
  ScopedUnlock(const ScopedUnlock&) = delete;
  ScopedUnlock& operator=(const ScopedUnlock&) = delete;
  ~ScopedUnlock() ABSL_UNLOCK_FUNCTION() { mutex_.lock(); }

 private:
  Lock& mutex_;
};

}  // namespace erelong::internal

#endif  // ERELONG_BASE_SCOPED_LOCK_H_
