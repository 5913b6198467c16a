#include "erelong/executors/internal/turnstile.h"

#include "absl/log/absl_check.h"
#include "erelong/base/scoped_lock.h"
#include "erelong/base/thread_state.h"

namespace erelong::internal {

// Going in acquires and leaving releases, so each task sees what those before
// it did. The lock orders the other changes of the state.

void Turnstile::RunAccepted(TaskNode* task) {
  if (parallel_.load(std::memory_order_relaxed)) return task->Run();
  const uint64_t self = ThreadNumber() * kThread;
  uint64_t state = 0;
  if (!state_.compare_exchange_strong(state, self, std::memory_order_acquire) &&
      !EnterSlowly(self)) {
    return task->Run();
  }
  task->Run();
  state = self;
  if (state_.compare_exchange_strong(state, 0, std::memory_order_release,
                                     std::memory_order_relaxed)) {
    return;
  }
  const ScopedLock lock(lock_);
  RunRefusedAndLeave(self);
}

void Turnstile::RunRefused(TaskNode* task) {
  const uint64_t self = ThreadNumber() * kThread;
  const ScopedLock lock(lock_);
  refused_.PushBack(task);
  uint64_t state = 0;
  while (!state_.compare_exchange_weak(
      state, state == 0 ? self | kRunsRefused : state | kHasRefused,
      std::memory_order_acquire)) {
  }
  if (state == 0) RunRefusedAndLeave(self);
}

bool Turnstile::EnterSlowly(uint64_t self) {
  const ScopedLock lock(lock_);
  uint64_t state = 0;
  while (
      !state_.compare_exchange_strong(state, self, std::memory_order_acquire)) {
    // The executor runs this task inside another.
    if (state / kThread == self / kThread) return false;
    if ((state & kRunsRefused) == 0) {
      parallel_.store(true, std::memory_order_relaxed);
      return false;
    }
    ++waiting_;
    left_.Await(lock_);
    --waiting_;
    state = 0;
  }
  return true;
}

void Turnstile::RunRefusedAndLeave(uint64_t self) {
  ABSL_DCHECK_EQ(state_.load(std::memory_order_relaxed) / kThread,
                 self / kThread);
  state_.store(self | kRunsRefused, std::memory_order_relaxed);
  while (TaskNode* task = refused_.PopFront()) {
    const ScopedUnlock unlocked(lock_);
    task->Run();
  }
  state_.store(0, std::memory_order_release);
  if (waiting_ > 0) left_.Ring(lock_, Bell::kEveryone);
}

}  // namespace erelong::internal
