#include "erelong/executors/run_loop.h"

#include <cstdint>
#include <string_view>

#include "absl/base/thread_annotations.h"
#include "absl/cleanup/cleanup.h"
#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "erelong/base/bell.h"
#include "erelong/base/mutex.h"
#include "erelong/base/scoped_lock.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/executors/internal/blocking.h"
#include "erelong/executors/internal/latch.h"
#include "erelong/executors/internal/refusals.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/executors/internal/turnstile.h"

namespace erelong {

using internal::ScopedLock;
using internal::TaskNode;

// 1. One thread at a time is the driver, and only it takes tasks.
// 2. A driver that finds the loop closed empties it before it leaves.
class RunLoop::Backend final : public internal::ExecutorBackend {
 public:
  explicit Backend(std::string name) : name_(std::move(name)) {}

  absl::Status Enqueue(TaskNode* task,
                       internal::Admission /*admission*/) noexcept override {
    // Once the task is queued, it may run and release the caller's handle.
    const Executor self = internal::HandleTo(this);
    const ScopedLock lock(mutex_);
    if (closed_) {
      ++stats_.refused;
      return internal::ShutDownError(name_);
    }
    queue_.PushBack(task);
    ++stats_.queued;
    if (std::exchange(asleep_, false)) bell_.Ring(mutex_);
    return absl::OkStatus();
  }

  std::string_view name() const override { return name_; }

  // Calls `body` as the driver.
  absl::Status AsDriver(absl::FunctionRef<absl::Status()> body) {
    if (!TryBecomeDriver()) {
      return absl::FailedPreconditionError(
          absl::StrCat("executor \"", name_, "\" is being run already"));
    }
    // A task may destroy the owner.
    const Executor self = internal::HandleTo(this);
    const absl::Cleanup leave = [this] { Leave(); };
    return body();
  }

  absl::Status RunUntil(absl::FunctionRef<bool()> done) {
    while (!done()) {
      if (RunOne()) continue;
      if (closed()) {
        // Tasks may have come between those two looks.
        if (RunOne()) continue;
        return internal::ShutDownError(name_);
      }
      if (absl::Status slept = Sleep(); !slept.ok()) return slept;
    }
    return absl::OkStatus();
  }

  void RunQueued() {
    ScopedLock lock(mutex_);
    int64_t left = stats_.queued;
    lock.unlock();
    while (left > 0 && RunOne()) --left;
  }

  void Shutdown() {
    const Executor self = internal::HandleTo(this);
    internal::RunDeferred();
    ScopedLock lock(mutex_);
    closed_ = true;
    if (std::exchange(asleep_, false)) bell_.Ring(mutex_);
    if (driver_ == internal::ThreadNumber()) return;
    lock.unlock();
    if (TryBecomeDriver()) Leave();
    drained_.Wait();
  }

  bool closed() {
    const ScopedLock lock(mutex_);
    return closed_;
  }

  ExecutorStats stats() {
    const ScopedLock lock(mutex_);
    ExecutorStats stats = stats_;
    stats.queued = LessHusks(stats.queued);
    return stats;
  }

 private:
  static constexpr uint32_t kNobody = 0;

  bool TryBecomeDriver() {
    const ScopedLock lock(mutex_);
    if (driver_ != kNobody) return false;
    driver_ = internal::ThreadNumber();
    return true;
  }

  void Leave() {
    ScopedLock lock(mutex_);
    if (closed_) {
      lock.unlock();
      while (RunOne()) {
      }
      drained_.Open();
      lock.lock();
    }
    driver_ = kNobody;
  }

  // False if there was no task.
  bool RunOne() {
    ScopedLock lock(mutex_);
    ABSL_DCHECK_EQ(driver_, internal::ThreadNumber());
    TaskNode* task = queue_.PopFront();
    if (task == nullptr) return false;
    --stats_.queued;
    stats_.running = 1;
    lock.unlock();
    {
      const internal::ScopedExecutor scope(this);
      turnstile_.RunAccepted(task);
      // If the driver is inline work itself, its stack will not unwind in time.
      internal::RunDeferred();
    }
    lock.lock();
    stats_.executed += std::exchange(stats_.running, 0);
    return true;
  }

  bool HasNews() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return closed_ || !queue_.empty();
  }

  // Until there is a task, or the loop closes.
  absl::Status Sleep() {
    internal::RunDeferred();
    const internal::BlockingSection section;
    if (!section.status().ok()) return section.status();
    if (auto* simulation = internal::thread_state.simulation) {
      return simulation->RunUntil([this] {
        const ScopedLock lock(mutex_);
        return HasNews();
      });
    }
    const ScopedLock lock(mutex_);
    while (!HasNews()) {
      asleep_ = true;
      bell_.Await(mutex_);
    }
    return absl::OkStatus();
  }

  void RunInTurn(TaskNode* task) noexcept override {
    const internal::ScopedExecutor scope(this);
    turnstile_.RunRefused(task);
  }

  bool Sweep(int64_t max_length, internal::TaskList& husks) noexcept override {
    const ScopedLock lock(mutex_);
    if (stats_.queued > max_length) return false;
    stats_.queued -= queue_.MoveHusksTo(husks);
    return true;
  }

  const std::string name_;
  internal::Turnstile turnstile_;
  internal::Latch drained_;

  internal::Mutex mutex_;
  internal::Bell bell_;
  internal::TaskList queue_ ABSL_GUARDED_BY(mutex_);
  uint32_t driver_ ABSL_GUARDED_BY(mutex_) = kNobody;  // Its ThreadNumber().
  bool asleep_ ABSL_GUARDED_BY(mutex_) = false;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  ExecutorStats stats_ ABSL_GUARDED_BY(mutex_);
};

RunLoop::RunLoop(std::string name)
    : ExecutorOwner(new Backend(std::move(name))) {}

RunLoop::~RunLoop() { Shutdown(); }

absl::Status RunLoop::Drive(absl::FunctionRef<void()> start,
                            absl::FunctionRef<bool()> done) {
  Backend& loop = backend<Backend>();
  return loop.AsDriver([&] {
    if (loop.closed()) return internal::ShutDownError(loop.name());
    {
      const internal::ScopedExecutor scope(&loop);
      start();
    }
    return loop.RunUntil(done);
  });
}

absl::Status RunLoop::RunUntilShutdown() {
  Backend& loop = backend<Backend>();
  const Executor self = *this;  // A task may destroy this object.
  const absl::Status stopped =
      loop.AsDriver([&] { return loop.RunUntil([] { return false; }); });
  return loop.closed() ? absl::OkStatus() : stopped;
}

absl::Status RunLoop::RunQueued() {
  Backend& loop = backend<Backend>();
  return loop.AsDriver([&] {
    loop.RunQueued();
    return absl::OkStatus();
  });
}

void RunLoop::Shutdown() { backend<Backend>().Shutdown(); }

ExecutorStats RunLoop::stats() const { return backend<Backend>().stats(); }

}  // namespace erelong
