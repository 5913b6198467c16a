// Whether a worker that has run out of tasks polls for more before it sleeps.
//
// A poll that finds a task saves a wake-up, and one that does not wastes about
// as much. So each miss doubles the number of times that the worker goes
// straight to sleep, and a hit makes it poll every time.

#ifndef ERELONG_EXECUTORS_INTERNAL_SPIN_BUDGET_H_
#define ERELONG_EXECUTORS_INTERNAL_SPIN_BUDGET_H_

#include <algorithm>

#include "erelong/base/platform.h"
#include "erelong/executors/internal/task_node.h"

namespace erelong::internal {

class SpinBudget {
 public:
  explicit SpinBudget(int cores) : has_other_cores_(cores > 1) {}

  // Calls `poll` until it returns a task, or the budget runs out. It never
  // yields: on a busy machine, a sleeper gets its core back sooner.
  template <typename Poll>
  TaskNode* Spin(Poll poll) {
    if (!has_other_cores_) return nullptr;
    if (skips_left_ > 0) {
      --skips_left_;
      return nullptr;
    }
    for (int i = 0; i < kPolls; ++i) {
      Backoff(0);
      if (TaskNode* task = poll()) {
        penalty_ = 0;
        return task;
      }
    }
    skips_left_ = penalty_;
    penalty_ = std::min(2 * penalty_ + 1, kMaxSkips);
    return nullptr;
  }

  // Call before each look for tasks. A worker that keeps pace with a stream of
  // short tasks takes the queue's cache line from the submitter for each one.
  // So while they come in small batches, it looks only once in a while.
  void LetBatchGrow(bool batch_was_small) {
    if (!has_other_cores_ || !batch_was_small) return;
    Nanos now;
    while ((now = MonotonicNow()) < next_look_) Backoff(0);
    next_look_ = now + kLookInterval;
  }

 private:
  // Less than a wake-up takes.
  static constexpr Nanos kLookInterval = 3'000;
  // Longer than a wake-up takes, so that two pools which hand work back and
  // forth can find their way from sleeping to polling.
  static constexpr int kPolls = 512;
  static constexpr int kMaxSkips = 127;

  const bool has_other_cores_;
  int skips_left_ = 0;
  int penalty_ = 0;
  Nanos next_look_ = 0;
};

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_SPIN_BUDGET_H_
