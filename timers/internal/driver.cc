#include "erelong/timers/internal/driver.h"

#include <sys/prctl.h>

#include <algorithm>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/timers/internal/nanos.h"

namespace erelong::internal {
namespace {

// A wake-up costs microseconds, so under load each must serve several entries.
constexpr Nanos kMinPollInterval = 30'000;

// A waiter that has stopped spinning finds a lock only if it is often free.
void LetCallersIn() {
  constexpr int kSpins = 16;
  for (int attempt = 0; attempt < kSpins; ++attempt) Backoff(attempt);
}

// Where the task that a batch is running leaves the tasks that follow from it.
constinit thread_local TaskList* next_in_batch = nullptr;

}  // namespace

void RunNextOnTimer(TaskList tasks) {
  // Any deeper, the caller is a task's own code, which may go on to block.
  if (next_in_batch != nullptr && trampoline.depth == 1) {
    return next_in_batch->Splice(tasks);
  }
  while (TaskNode* task = tasks.PopFront()) RunInline(task);
}

Driver::Driver(DriverOptions options, Poll poll)
    : options_(std::move(options)),
      first_look_(options_.grace - options_.grace / 8),
      poll_(std::move(poll)) {}

absl::Status Driver::Start() {
  const std::lock_guard starting(start_mutex_);
  Lock lock(lock_);
  return counts_.threads > 0 || stopping_ ? absl::OkStatus()
                                          : StartThread(lock);
}

Atomic<uint32_t>* Driver::PollBy(Nanos time) {
  const Lock lock(lock_);
  if (time >= next_poll_) return nullptr;
  next_poll_ = time;
  return std::exchange(leader_asleep_, false) ? leader_bell_.RingLater()
                                              : nullptr;
}

void Driver::Stop() {
  std::unique_lock starting(start_mutex_);
  Lock lock(lock_);
  stopping_ = true;
  starting.unlock();
  leader_bell_.Ring(lock);
  // The leader cannot wait for itself to finish the batch.
  if (leader_ == ThreadNumber()) Lead(lock);
  // A thread lists each that it starts before it ends, so none is missed.
  while (!threads_.empty()) {
    const Thread thread = threads_.back();
    threads_.pop_back();
    lock.unlock();
    thread.IsCurrent() ? thread.Detach() : thread.Join();
    lock.lock();
  }
}

DriverCounts Driver::counts() const {
  const Lock lock(lock_);
  return counts_;
}

absl::Status Driver::StartThread(Lock& lock) {
  const int64_t index = counts_.threads++;
  const bool leads = index == 0;
  if (!leads) ++standing_by_;
  lock.unlock();
  const ProcessWideThreads process_wide;
  const absl::StatusOr<Thread> thread = Thread::Start(
      leads ? options_.name : absl::StrCat(options_.name, "+", index),
      [self = shared_from_this(), leads] { self->Serve(leads); });
  lock.lock();
  if (thread.ok()) {
    threads_.push_back(*thread);
  } else {
    --counts_.threads;
    if (!leads) --standing_by_;
  }
  return thread.status();
}

void Driver::Serve(bool leads) {
  thread_state.serves_timer = true;
  WaitHost::current = this;
  // By default Linux may end each sleep 50 us late.
  prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
  Lock lock(lock_);
  while (std::exchange(leads, false) || AwaitTakeOver(lock)) {
    leader_ = ThreadNumber();
    Lead(lock);
    ++standing_by_;
  }
  WaitHost::current = nullptr;
}

// Returns when another thread has taken over, or the driver has finished.
void Driver::Lead(Lock& lock) {
  if (!RunBatch(lock)) return;
  while (!stopping_) {
    // The poll sees every request up to here, and `next_poll_` every later one.
    next_poll_ = kNever;
    lock.unlock();
    const Nanos now = MonotonicNow();
    TaskList tasks;
    const Nanos next = poll_(now, tasks);
    if (next <= now && tasks.empty()) LetCallersIn();
    lock.lock();
    next_poll_ = std::min(next_poll_, next);
    batch_.Splice(tasks);
    if (!RunBatch(lock)) return;
    if (next_poll_ <= now || stopping_) continue;
    leader_asleep_ = true;
    Sleep(lock, leader_bell_, std::max(next_poll_, now + kMinPollInterval));
    leader_asleep_ = false;
  }
  leader_ = 0;
  batch_began_ = kNever;
  finished_ = true;
  watcher_bell_.Ring(lock);
  spare_bell_.Ring(lock, Bell::kEveryone);
}

// False if the caller no longer leads.
bool Driver::RunBatch(Lock& lock) {
  if (batch_.empty()) return true;
  batch_began_ = MonotonicNow();
  AlertWatcher(lock);
  while (leader_ == ThreadNumber()) {
    TaskNode* task = batch_.PopFront();
    if (task == nullptr) {
      batch_began_ = kNever;
      return true;
    }
    ++tasks_begun_;
    lock.unlock();
    TaskList next;
    {
      const InlineFrame frame;
      TaskList* const outer = std::exchange(next_in_batch, &next);
      task->Run();
      next_in_batch = outer;
    }
    lock.lock();
    if (leader_ == ThreadNumber()) {
      next.Splice(batch_);
      batch_.Splice(next);
    } else if (!next.empty()) {
      lock.unlock();
      RunNextOnTimer(std::move(next));
      lock.lock();
    }
  }
  return false;
}

// Sees to it that a thread will look in time, if one can be had. While
// tasks fall due as planned, one does already.
void Driver::AlertWatcher(Lock& lock) {
  batch_since_look_ = true;
  if (has_watcher_) {
    if (next_look_ <= SaturatingAdd(batch_began_, first_look_)) return;
    next_look_ = batch_began_;
    watcher_bell_.Ring(lock);
  } else if (standing_by_ > 0) {
    spare_bell_.Ring(lock);
  } else if (counts_.threads <= options_.standby_threads) {
    const absl::Status started = StartThread(lock);
    if (!started.ok() && leader_ == ThreadNumber() &&
        !std::exchange(start_failure_reported_, true)) {
      batch_.PushBack(NewTask([started] { ReportUnhandledError(started); }));
    }
  }
}

// True if the caller is to lead now; false once the driver has finished.
bool Driver::AwaitTakeOver(Lock& lock) {
  while (has_watcher_ && !finished_) Sleep(lock, spare_bell_, kNever);
  has_watcher_ = true;
  int64_t suspect = -1;  // The task that was running at the last look.
  while (!finished_) {
    const Nanos now = MonotonicNow();
    const bool overdue = SaturatingAdd(batch_began_, first_look_) <= now;
    if (leader_waits_ ||
        (overdue && suspect == tasks_begun_ && next_look_ <= now)) {
      leader_waits_ = false;
      batch_began_ = kNever;
      has_watcher_ = false;
      --standing_by_;
      ++counts_.take_overs;
      return true;
    }
    if (overdue) {
      if (std::exchange(suspect, tasks_begun_) != tasks_begun_) {
        next_look_ = SaturatingAdd(now, options_.grace - first_look_);
      }
    } else if (batch_began_ != kNever) {
      next_look_ = SaturatingAdd(batch_began_, first_look_);
    } else if (batch_since_look_) {
      next_look_ = SaturatingAdd(std::max(now, next_poll_), first_look_);
    } else {
      next_look_ = kNever;
    }
    batch_since_look_ = false;
    Sleep(lock, watcher_bell_, next_look_);
  }
  return false;
}

void Driver::Sleep(Lock& lock, Bell& bell, Nanos until) {
  bell.Await(lock, until);
  ++counts_.wake_ups;
}

absl::Status Driver::BeginWait() {
  Lock lock(lock_);
  if (waiting_ >= options_.standby_threads) {
    lock.unlock();
    return absl::ResourceExhaustedError(absl::StrCat(
        "waiting here would block a thread of the timer \"", options_.name,
        "\", which has no standby left (standby_threads is ",
        options_.standby_threads, ")"));
  }
  ++waiting_;
  if (leader_ == ThreadNumber() && standing_by_ == 0 &&
      counts_.threads <= options_.standby_threads) {
    if (absl::Status started = StartThread(lock); !started.ok()) {
      --waiting_;
      return started;
    }
  }
  if (leader_ == ThreadNumber()) {
    leader_waits_ = true;
    watcher_bell_.Ring(lock);
  }
  return absl::OkStatus();
}

void Driver::EndWait() {
  const Lock lock(lock_);
  --waiting_;
  if (leader_ == ThreadNumber()) leader_waits_ = false;
}

}  // namespace erelong::internal
