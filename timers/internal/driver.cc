#include "erelong/timers/internal/driver.h"

#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <limits>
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

// Relaxed: a bell carries no news of its own. The driver's lock does.
Atomic<uint32_t>* Change(Atomic<uint32_t>& bell) {
  bell.fetch_add(1, std::memory_order_relaxed);
  return &bell;
}

void Ring(std::unique_lock<SpinLock>& lock, Atomic<uint32_t>& bell,
          int sleepers = 1) {
  Change(bell);
  lock.unlock();
  Wake(&bell, sleepers);
  lock.lock();
}

// A waiter that has stopped spinning finds a lock only if it is often free.
void LetCallersIn() {
  constexpr int kSpins = 16;
  for (int attempt = 0; attempt < kSpins; ++attempt) Backoff(attempt);
}

}  // namespace

Driver::Driver(DriverOptions options, Poll poll)
    : options_(std::move(options)), poll_(std::move(poll)) {}

absl::Status Driver::Start() {
  const Lock lock(lock_);
  return counts_.threads > 0 || stopping_ ? absl::OkStatus() : StartThread();
}

Atomic<uint32_t>* Driver::PollBy(Nanos time) {
  const Lock lock(lock_);
  if (time >= next_poll_) return nullptr;
  next_poll_ = time;
  return std::exchange(leader_asleep_, false) ? Change(leader_bell_) : nullptr;
}

void Driver::Stop() {
  Lock lock(lock_);
  stopping_ = true;
  Ring(lock, leader_bell_);
  // The leader cannot wait for itself to finish the batch.
  if (leader_ == ThreadNumber()) Lead(lock);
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

absl::Status Driver::StartThread() {
  const bool leads = counts_.threads == 0;
  const absl::StatusOr<Thread> thread = Thread::Start(
      leads ? options_.name : absl::StrCat(options_.name, "+", counts_.threads),
      [self = shared_from_this(), leads] { self->Serve(leads); });
  if (!thread.ok()) return thread.status();
  threads_.push_back(*thread);
  ++counts_.threads;
  if (!leads) ++standing_by_;
  return absl::OkStatus();
}

void Driver::Serve(bool leads) {
  thread_state.serves_timer = true;
  // By default Linux may end each sleep 50 us late.
  prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
  Lock lock(lock_);
  while (std::exchange(leads, false) || AwaitTakeOver(lock)) {
    leader_ = ThreadNumber();
    Lead(lock);
    ++standing_by_;
  }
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
  Ring(lock, watcher_bell_);
  Ring(lock, spare_bell_, std::numeric_limits<int>::max());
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
    lock.unlock();
    {
      const InlineFrame frame;
      task->Run();
    }
    lock.lock();
  }
  return false;
}

// Sees to it that a thread will look within `grace`, if one can be had. While
// tasks fall due as planned, one does already.
void Driver::AlertWatcher(Lock& lock) {
  batch_since_look_ = true;
  if (has_watcher_) {
    if (next_look_ <= SaturatingAdd(batch_began_, options_.grace)) return;
    next_look_ = batch_began_;
    Ring(lock, watcher_bell_);
  } else if (standing_by_ > 0) {
    Ring(lock, spare_bell_);
  } else if (counts_.threads <= options_.standby_threads) {
    const absl::Status started = StartThread();
    if (!started.ok() && !std::exchange(start_failure_reported_, true)) {
      batch_.PushBack(NewTask([started] { ReportUnhandledError(started); }));
    }
  }
}

// True if the caller is to lead now; false once the driver has finished.
bool Driver::AwaitTakeOver(Lock& lock) {
  while (has_watcher_ && !finished_) Sleep(lock, spare_bell_, kNever);
  has_watcher_ = true;
  while (!finished_) {
    const Nanos now = MonotonicNow();
    if (batch_began_ != kNever) {
      next_look_ = SaturatingAdd(batch_began_, options_.grace);
    } else if (batch_since_look_) {
      next_look_ = SaturatingAdd(std::max(now, next_poll_), options_.grace);
    } else {
      next_look_ = kNever;
    }
    if (next_look_ <= now) {
      batch_began_ = kNever;
      has_watcher_ = false;
      --standing_by_;
      ++counts_.take_overs;
      return true;
    }
    batch_since_look_ = false;
    Sleep(lock, watcher_bell_, next_look_);
  }
  return false;
}

void Driver::Sleep(Lock& lock, Atomic<uint32_t>& bell, Nanos until) {
  // Relaxed: the lock orders this with every change.
  const uint32_t unchanged = bell.load(std::memory_order_relaxed);
  lock.unlock();
  WaitWhile(bell, unchanged, until);
  lock.lock();
  ++counts_.wake_ups;
}

}  // namespace erelong::internal
