// Keeps refused tasks from overlapping the tasks of an executor that may run
// them one at a time, and cannot say so. Thread-safe.
//
// Each accepted task passes through it. A refused task runs on the caller if no
// task is running, and else on that task's thread when it ends. An accepted
// task that finds a refused one running waits for it, as it would for one of
// its own kind. Once two accepted tasks have overlapped, the executor is known
// to run tasks in parallel, and they no longer pass through.

#ifndef ERELONG_EXECUTORS_INTERNAL_TURNSTILE_H_
#define ERELONG_EXECUTORS_INTERNAL_TURNSTILE_H_

#include <atomic>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "erelong/base/bell.h"
#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/executors/internal/task_node.h"

namespace erelong::internal {

class Turnstile {
 public:
  // The caller of each keeps this object alive.
  void RunAccepted(TaskNode* task);
  void RunRefused(TaskNode* task);

 private:
  // The state is zero, or the ThreadNumber() of the thread inside, times
  // kThread, plus these flags. They are set under the lock.
  static constexpr uint64_t kRunsRefused = 1;  // It is running refused tasks.
  static constexpr uint64_t kHasRefused = 2;   // It has to before it leaves.
  static constexpr uint64_t kThread = 4;

  // False if the caller is to run its task without going in.
  bool EnterSlowly(uint64_t self);
  void RunRefusedAndLeave(uint64_t self) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);

  Atomic<uint64_t> state_{0};
  Atomic<bool> parallel_{false};  // Relaxed: it guards no data.

  SpinLock lock_;
  TaskList refused_ ABSL_GUARDED_BY(lock_);
  int waiting_ ABSL_GUARDED_BY(lock_) = 0;  // Threads with an accepted task.
  Bell left_;
};

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_TURNSTILE_H_
