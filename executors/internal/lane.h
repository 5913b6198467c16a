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
  // False if the lane is closed. Otherwise calls `on_pushed` once empty() shows
  // the task, but before it can run and so destroy the lane's owner.
  template <typename OnPushed>
  bool Push(TaskNode* task, OnPushed on_pushed) {
    const std::lock_guard lock(back_.lock);
    if (back_.closed) return false;
    back_.tasks.PushBack(task);
    // Seq_cst, here and in empty(): see IdleWorkers.
    back_.count.fetch_add(1, std::memory_order_seq_cst);
    on_pushed();
    return true;
  }

  // Null if the lane is empty.
  TaskNode* Pop() {
    const std::lock_guard lock(front_.lock);
    if (front_.tasks.empty()) {
      const std::lock_guard back_lock(back_.lock);
      front_.tasks.Splice(back_.tasks);
    }
    TaskNode* task = front_.tasks.PopFront();
    // Release: whoever sees a task counted here sees it counted at the back.
    if (task) front_.count.store(popped() + 1, std::memory_order_release);
    return task;
  }

  void Close() {
    const std::lock_guard lock(back_.lock);
    back_.closed = true;
  }

  // Acquire pairs with the release in Pop().
  int64_t popped() const {
    return front_.count.load(std::memory_order_acquire);
  }
  int64_t pushed() const { return back_.count.load(std::memory_order_seq_cst); }

  // True only if every task that was pushed before the call has been popped.
  bool empty() const {
    const int64_t gone = popped();
    return gone == pushed();
  }

 private:
  struct alignas(kCacheLine) End {
    SpinLock lock;
    bool closed = false;
    TaskList tasks;
    Atomic<int64_t> count{0};  // Of the tasks that have passed this end.
  };

  End back_;
  End front_;
};

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_LANE_H_
