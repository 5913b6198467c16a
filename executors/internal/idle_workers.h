// Decides when a thread pool wakes a worker.
//
// A worker is busy, searching or asleep. The invariant: while a task is queued
// and a worker sleeps, another is searching. A thread that queues a task calls
// Rouse() under the lane's lock. A worker that ends a search or goes to sleep
// says so here, and then looks for tasks under each lane's lock. Whichever of
// the two comes second sees the other, and wakes a sleeper. The operations here
// are seq_cst, which costs nothing more on these paths.

#ifndef ERELONG_EXECUTORS_INTERNAL_IDLE_WORKERS_H_
#define ERELONG_EXECUTORS_INTERNAL_IDLE_WORKERS_H_

#include <atomic>
#include <cstdint>

#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"

namespace erelong::internal {

class alignas(kCacheLine) IdleWorkers {
 public:
  // Turns a sleeper into a searcher, if the invariant needs one for a queued
  // task. Then returns the word to Wake(), which may outlive this object.
  Atomic<uint32_t>* Rouse() {
    uint64_t state = state_.load();
    while (NeedsSearcher(state)) {
      if (state_.compare_exchange_weak(state, state - kSleeper + kSearcher)) {
        permits_.fetch_add(1);
        return &permits_;
      }
    }
    return nullptr;
  }

  bool needs_searcher() const { return NeedsSearcher(state_.load()); }
  bool has_sleepers() const { return state_.load() >= kSleeper; }

  // Counts the caller as the searcher, unless there is one or none is needed.
  bool StartSearch() {
    uint64_t state = state_.load();
    return NeedsSearcher(state) &&
           state_.compare_exchange_strong(state, state + kSearcher);
  }

  // Counts the caller as a searcher, whether or not one is needed.
  void JoinSearch() { state_.fetch_add(kSearcher); }

  void EndSearch() { state_.fetch_sub(kSearcher); }

  // Counts the caller as asleep. It then looks for tasks, and calls Sleep().
  void PrepareToSleep() { state_.fetch_add(kSleeper); }

  // Returns with the caller counted as searching.
  void Sleep() {
    uint32_t permits = permits_.load();
    while (permits == 0 ||
           !permits_.compare_exchange_weak(permits, permits - 1)) {
      if (permits != 0) continue;
      WaitWhile(permits_, 0);
      permits = permits_.load();
    }
  }

  // Lets each of `workers` return from Sleep() once more, for shutdown. The
  // counts mean nothing afterwards.
  void ReleaseAll(int workers) {
    permits_.fetch_add(static_cast<uint32_t>(workers));
    Wake(&permits_, workers);
  }

 private:
  static constexpr uint64_t kSearcher = 1;
  static constexpr uint64_t kSleeper = uint64_t{1} << 32;

  static bool NeedsSearcher(uint64_t state) {
    return state >= kSleeper && state % kSleeper == 0;
  }

  Atomic<uint64_t> state_{0};
  Atomic<uint32_t> permits_{0};  // Sleepers roused, and not yet awake.
};

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_IDLE_WORKERS_H_
