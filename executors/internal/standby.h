// Keeps idle workers from fighting over a chain of very short tasks.
//
// A *link* is a task that a worker queues on its own empty lane, as when it
// wakes a coroutine. While links come briskly, that worker reaches each one
// sooner than another core could fetch it. So one idle worker stands by. It
// counts as searching, which saves the wake-ups, but it only naps and counts
// the links. It goes back to work when they slow down, or any other task is
// queued.
//
// Relaxed throughout: a nap ends by itself, so a missed call only costs time.

#ifndef ERELONG_EXECUTORS_INTERNAL_STANDBY_H_
#define ERELONG_EXECUTORS_INTERNAL_STANDBY_H_

#include <atomic>
#include <cstdint>
#include <utility>

#include "erelong/base/platform.h"

namespace erelong::internal {

class Standby {
 public:
  // True for the one worker that is to call Watch().
  bool TryTake() {
    uint32_t state = kFree;
    return state_.compare_exchange_strong(state, kLooking,
                                          std::memory_order_relaxed);
  }

  bool napping() const {
    return state_.load(std::memory_order_relaxed) == kNapping;
  }

  // Ends Watch(). Returns the word to Wake(), if any.
  Atomic<uint32_t>* Recall() {
    return state_.load(std::memory_order_relaxed) != kFree &&
                   state_.exchange(kFree, std::memory_order_relaxed) == kNapping
               ? &state_
               : nullptr;
  }

  // Returns once `count_links()` no longer grows briskly.
  template <typename CountLinks>
  void Watch(CountLinks count_links) {
    int64_t links = count_links();
    Nanos since = MonotonicNow();
    while (state_.load(std::memory_order_relaxed) == kLooking &&
           MonotonicNow() < since + kLook) {
      Backoff(0);
    }
    for (uint32_t state = kLooking;; state = kNapping) {
      const int64_t links_before = std::exchange(links, count_links());
      const Nanos then = std::exchange(since, MonotonicNow());
      if ((links - links_before) * kBriskLink <= since - then ||
          !state_.compare_exchange_strong(state, kNapping,
                                          std::memory_order_relaxed)) {
        break;
      }
      WaitWhile(state_, kNapping, since + kNap);
    }
    state_.store(kFree, std::memory_order_relaxed);
  }

 private:
  enum State : uint32_t { kFree, kLooking, kNapping };

  // About what it costs to move a task to another core.
  static constexpr Nanos kBriskLink = 500;
  // Less than a wake-up takes.
  static constexpr Nanos kLook = 2'000;
  // A link may wait for two of these, if its worker blocks.
  static constexpr Nanos kNap = 100'000;

  Atomic<uint32_t> state_{kFree};
};

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_STANDBY_H_
