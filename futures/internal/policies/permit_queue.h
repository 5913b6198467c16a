// A fair semaphore whose waiters are futures. Thread-safe.

#ifndef ERELONG_FUTURES_INTERNAL_POLICIES_PERMIT_QUEUE_H_
#define ERELONG_FUTURES_INTERNAL_POLICIES_PERMIT_QUEUE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/intrusive_list.h"
#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/futures/future.h"

namespace erelong::internal {

class PermitQueue;

// Goes to the next waiter when it is destroyed. So it is not lost if the one
// that it was given to is cancelled at that moment.
class Permit {
 public:
  // Takes charge of a permit that `queue` counts as held.
  explicit Permit(PermitQueue* queue) : queue_(queue) {}
  Permit(Permit&& other) noexcept
      : queue_(std::exchange(other.queue_, nullptr)) {}
  ~Permit();

 private:
  PermitQueue* queue_;
};

// A permit passes straight to the first waiter, so none is free while any
// waits, and a newcomer cannot overtake.
class PermitQueue {
 public:
  struct Counts {
    int64_t held = 0;
    int64_t queued = 0;
    int64_t refused = 0;
  };

  // The queue outlives its last pointer for as long as a permit is held.
  static std::shared_ptr<PermitQueue> Make(int64_t permits, int64_t max_queued,
                                           absl::Status when_full);

  // Whether no permit is held, and so none awaited. Relaxed: it guards no data.
  bool idle() const { return idle_.load(std::memory_order_relaxed); }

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

  PermitQueue(int64_t permits, int64_t max_queued, absl::Status when_full)
      : permits_(permits),
        max_queued_(max_queued),
        when_full_(std::move(when_full)) {}

  // Needs the lock.
  bool TakeFreePermit() {
    if (counts_.held >= permits_) return false;
    ++counts_.held;
    idle_.store(false, std::memory_order_relaxed);
    return true;
  }

  Answer Join(Waiter& waiter);
  bool Leave(Waiter& waiter);
  void Release();
  void Disown();

  const int64_t permits_;
  const int64_t max_queued_;
  const absl::Status when_full_;
  SpinLock lock_;
  Counts counts_;
  IntrusiveList<Waiter> waiters_;
  bool owned_ = true;
  Atomic<bool> idle_{true};
};

inline Permit::~Permit() {
  if (queue_) queue_->Release();
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_POLICIES_PERMIT_QUEUE_H_
