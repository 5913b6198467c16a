// Ways to learn that work has ended, which add next to nothing to its cost.

#ifndef ERELONG_BENCHMARKS_DRIVERS_COMPLETION_H_
#define ERELONG_BENCHMARKS_DRIVERS_COMPLETION_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "benchmarks/drivers/harness.h"

namespace erelong::bench {

// Sleeps between looks, so that waiting is not counted as CPU time.
template <typename Condition>
void PollUntil(Condition condition) {
  while (!condition()) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

// Counts successes. One thread at a time adds, so it needs no locked
// instruction; any thread may read.
class alignas(64) Tally {
 public:
  void Add(bool succeeded = true) {
    Require(succeeded, "every request would succeed");
    // Relaxed: the writer's own value. Release: the reader may then tear down.
    count_.store(count_.load(std::memory_order_relaxed) + 1,
                 std::memory_order_release);
  }

  int64_t count() const { return count_.load(); }

 private:
  std::atomic<int64_t> count_ = 0;
};

// Its waiter may destroy it as soon as Wait() returns.
class Event {
 public:
  void Notify() {
    const std::lock_guard lock(mutex_);
    happened_ = true;
    changed_.notify_one();
  }

  void Wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return happened_; });
    happened_ = false;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool happened_ = false;
};

}  // namespace erelong::bench

#endif  // ERELONG_BENCHMARKS_DRIVERS_COMPLETION_H_
