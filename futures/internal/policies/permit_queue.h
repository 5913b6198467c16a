// A fair semaphore whose waiters are futures. Thread-safe.

#ifndef ERELONG_FUTURES_INTERNAL_POLICIES_PERMIT_QUEUE_H_
#define ERELONG_FUTURES_INTERNAL_POLICIES_PERMIT_QUEUE_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/intrusive_list.h"
#include "erelong/base/spin_lock.h"
#include "erelong/futures/future.h"

namespace erelong::internal {

class PermitQueue;

// Goes to the next waiter when it is destroyed. So it is not lost if the one
// that it was given to is cancelled at that moment.
class Permit {
 public:
  // Takes charge of a permit that `queue` counts as held.
  explicit Permit(std::shared_ptr<PermitQueue> queue)
      : queue_(std::move(queue)) {}
  Permit(Permit&&) noexcept = default;
  ~Permit();

 private:
  std::shared_ptr<PermitQueue> queue_;
};

// A permit passes straight to the first waiter, so none is free while any
// waits, and a newcomer cannot overtake.
class PermitQueue {
 public:
  struct Counts {
    int64_t held = 0;
    int64_t queued = 0;
    int64_t rejected = 0;
  };

  PermitQueue(int64_t permits, int64_t max_queued, absl::Status when_full)
      : permits_(permits),
        max_queued_(max_queued),
        when_full_(std::move(when_full)) {}

  // If true, the caller makes a Permit.
  bool TryAcquire() {
    const std::lock_guard lock(lock_);
    return TakeFreePermit();
  }

  // Fails at once if the queue is full, at the current deadline, and when it is
  // cancelled.
  static Future<Permit> Acquire(std::shared_ptr<PermitQueue> self,
                                std::source_location site);

  Counts counts() {
    const std::lock_guard lock(lock_);
    return counts_;
  }

 private:
  friend class Permit;
  struct Waiter;
  enum class Answer : uint8_t { kGranted, kQueued, kFull };

  // Needs the lock.
  bool TakeFreePermit() {
    if (counts_.held >= permits_) return false;
    ++counts_.held;
    return true;
  }

  Answer Join(Waiter& waiter);
  bool Leave(Waiter& waiter);
  static void Release(std::shared_ptr<PermitQueue>&& self);

  const int64_t permits_;
  const int64_t max_queued_;
  const absl::Status when_full_;
  SpinLock lock_;
  Counts counts_;
  IntrusiveList<Waiter> waiters_;
};

inline Permit::~Permit() {
  if (queue_) PermitQueue::Release(std::move(queue_));
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_POLICIES_PERMIT_QUEUE_H_
