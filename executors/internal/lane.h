// One of a thread pool's queues: first in, first out, for any number of threads
// at each end. The ends have a lock and a cache line each, and meet only when
// the front runs empty and takes all that the back holds. Workers take one task
// at a time, so one that blocks holds no other task back.

#ifndef ERELONG_EXECUTORS_INTERNAL_LANE_H_
#define ERELONG_EXECUTORS_INTERNAL_LANE_H_

#include <atomic>
#include <cstdint>
#include <mutex>

#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/executors/internal/task_node.h"

namespace erelong::internal {

class Lane {
 public:
  // False if the lane is closed. Otherwise calls `on_pushed` under the lock:
  // before the task can run, and so destroy the lane's owner.
  template <typename OnPushed>
  bool Push(TaskNode* task, OnPushed on_pushed) {
    const std::lock_guard lock(back_.lock);
    if (back_.closed) return false;
    back_.tasks.PushBack(task);
    back_.Count();
    on_pushed();
    return true;
  }

  // Whether Pop() may go to the back, whose cache line the submitters need.
  enum class Reach : bool { kFront, kBack };

  // Null if there is no task within reach.
  TaskNode* Pop(Reach reach) {
    const std::lock_guard lock(front_.lock);
    return PopAlone(reach);
  }

  // Pop(), for a lane that only one thread ever pops.
  TaskNode* PopAlone(Reach reach) {
    if (reach == Reach::kBack && front_.tasks.empty() && size() != 0) {
      const std::lock_guard lock(back_.lock);
      front_.tasks.Splice(back_.tasks);
    }
    TaskNode* task = front_.tasks.PopFront();
    if (task != nullptr) front_.Count();
    return task;
  }

  // Moves husks to `husks`, and returns how many. A lane that is popped with
  // PopAlone() keeps those at its front, which has no lock, and which does not
  // grow while it is stuck.
  int64_t Sweep(bool popped_alone, TaskList& husks) {
    int64_t swept = 0;
    if (!popped_alone) {
      const std::lock_guard lock(front_.lock);
      swept = front_.tasks.MoveHusksTo(husks);
    }
    const std::lock_guard lock(back_.lock);
    swept += back_.tasks.MoveHusksTo(husks);
    back_.Count(-swept);
    return swept;
  }

  void Close() {
    const std::lock_guard lock(back_.lock);
    back_.closed = true;
  }

  // Takes the lock, so each Push() either is seen here, or sees in `on_pushed`
  // all that the caller has done so far.
  bool HasTasks() {
    const std::lock_guard lock(back_.lock);
    return size() != 0;
  }

  // Acquire pairs with the release in Count(): a task that is seen to be popped
  // is seen to be pushed.
  int64_t popped() const {
    return front_.count.load(std::memory_order_acquire);
  }

  // May miss a push that does not happen before the call.
  int64_t size() const {
    const int64_t gone = popped();
    return back_.count.load(std::memory_order_relaxed) - gone;
  }

 private:
  struct alignas(kCacheLine) End {
    // There is one writer at a time, so this needs no read-modify-write.
    void Count(int64_t passed = 1) {
      count.store(count.load(std::memory_order_relaxed) + passed,
                  std::memory_order_release);
    }

    SpinLock lock;
    bool closed = false;
    TaskList tasks;
    Atomic<int64_t> count{0};  // Of the tasks that passed, less those swept.
  };

  End back_;
  End front_;
};

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_LANE_H_
