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
  // False if the lane is closed. Otherwise calls `on_pushed(is_link)` under the
  // lock: before the task can run, and so destroy the lane's owner. See Standby
  // for what a link is.
  template <typename OnPushed>
  [[gnu::always_inline]] bool Push(TaskNode* task, bool by_worker,
                                   OnPushed on_pushed) {
    const std::lock_guard lock(back_.lock);
    if (closed()) return false;
    const bool is_link = by_worker && size() == 0;
    if (is_link) Add(back_.links, 1);
    back_.Push(task);
    on_pushed(is_link);
    return true;
  }

  // For the one thread that calls PopAlone(), which then needs no lock. False
  // if the lane is closed, or the task would overtake another, or the front is
  // long: Sweep() cannot reach the husks there.
  bool PushAlone(TaskNode* task) {
    constexpr int64_t kMaxFront = 1024;
    if (closed() || size() >= kMaxFront ||
        back_.pushed.load(std::memory_order_relaxed) != front_.fetched) {
      return false;
    }
    front_.Push(task);
    return true;
  }

  // Whether Pop() may go to the back, whose cache line the submitters need.
  enum class Reach : bool { kFront, kBack };

  // Null if there is no task within reach.
  TaskNode* Pop(Reach reach) {
    // A task that is alone in the lane need not pass the front.
    if (reach == Reach::kBack && size() == 1) {
      const std::lock_guard lock(back_.lock);
      if (size() == 1 && !back_.tasks.empty()) return back_.Pop();
    }

    const std::lock_guard lock(front_.lock);
    return PopAlone(reach);
  }

  // Pop(), for a lane that only one thread ever pops.
  TaskNode* PopAlone(Reach reach) {
    if (reach == Reach::kBack && front_.tasks.empty() && size() != 0) {
      const std::lock_guard lock(back_.lock);
      front_.tasks.Splice(back_.tasks);
      front_.fetched = back_.pushed.load(std::memory_order_relaxed);
    }
    return front_.tasks.empty() ? nullptr : front_.Pop();
  }

  // Moves husks to `husks`, and returns how many. A lane that is popped with
  // PopAlone() keeps those at its front, which has no lock, and which grows
  // only so far.
  int64_t Sweep(bool popped_alone, TaskList& husks) {
    int64_t swept = 0;
    if (!popped_alone) {
      const std::lock_guard lock(front_.lock);
      swept = front_.tasks.MoveHusksTo(husks);
    }
    const std::lock_guard lock(back_.lock);
    swept += back_.tasks.MoveHusksTo(husks);
    Add(back_.pushed, -swept);
    return swept;
  }

  void Close() {
    const std::lock_guard lock(back_.lock);
    back_.closed.store(true, std::memory_order_relaxed);
  }

  // Takes the lock, so each Push() either is seen here, or sees in `on_pushed`
  // all that the caller has done so far.
  bool HasTasks() {
    const std::lock_guard lock(back_.lock);
    return size() != 0;
  }

  // Acquire pairs with the release in Add(): a task that is seen to be popped
  // is seen to be pushed.
  int64_t popped() const {
    return front_.popped.load(std::memory_order_acquire) +
           back_.popped.load(std::memory_order_acquire);
  }

  // May miss a push that does not happen before the call.
  int64_t size() const {
    const int64_t gone = popped();
    return back_.pushed.load(std::memory_order_relaxed) +
           front_.pushed.load(std::memory_order_relaxed) - gone;
  }

  // Relaxed: only a hint.
  int64_t links() const { return back_.links.load(std::memory_order_relaxed); }

 private:
  // A count has one writer at a time, so this needs no read-modify-write.
  static void Add(Atomic<int64_t>& count, int64_t more) {
    count.store(count.load(std::memory_order_relaxed) + more,
                std::memory_order_release);
  }

  struct End {
    void Push(TaskNode* task) {
      tasks.PushBack(task);
      Add(pushed, 1);
    }
    TaskNode* Pop() {
      Add(popped, 1);
      return tasks.PopFront();
    }

    SpinLock lock;
    TaskList tasks;
    Atomic<int64_t> pushed{0};  // Less those swept.
    Atomic<int64_t> popped{0};
  };

  struct alignas(kCacheLine) Back : End {
    Atomic<int64_t> links{0};
    Atomic<bool> closed{false};
  };

  struct alignas(kCacheLine) Front : End {
    int64_t fetched = 0;  // The back's `pushed`, when it was last emptied.
  };

  // Relaxed: a task that PushAlone() takes too late is run by its caller.
  bool closed() const { return back_.closed.load(std::memory_order_relaxed); }

  Back back_;
  Front front_;
};

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_LANE_H_
