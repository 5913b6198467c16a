#include "erelong/executors/internal/crew.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/log/absl_check.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "erelong/base/scoped_lock.h"
#include "erelong/executors/executor.h"

namespace erelong::internal {
namespace {

// Shortens `pool` rather than let Linux cut off the index.
std::string ThreadName(std::string_view pool, int index) {
  const std::string suffix = absl::StrCat("-", index);
  return absl::StrCat(pool.substr(0, 15 - suffix.size()), suffix);
}

}  // namespace

absl::Status Crew::Start() {
  ScopedLock lock(lock_);
  while (size_ < seats_) {
    if (absl::Status started = StartThread(); !started.ok()) return started;
    lone_seat_free_ = false;
  }
  return absl::OkStatus();
}

void Crew::RunRefused(TaskNode* task) {
  ScopedLock lock(lock_);
  refused_.PushBack(task);
  if (!std::exchange(lone_seat_free_, false)) return;
  const ScopedExecutor scope(&pool_);
  if (LeaveLoneSeat()) returning_bell_.Ring(lock_);
}

// A thread lists each that it starts before it ends, so none is missed.
void Crew::Join() {
  ScopedLock lock(lock_);
  while (!threads_.empty()) {
    const Thread thread = threads_.back();
    threads_.pop_back();
    const ScopedUnlock unlocked(lock_);
    thread.Join();
  }
}

void Crew::Detach() {
  ScopedLock lock(lock_);
  detached_ = true;
  const std::vector<Thread> threads = std::exchange(threads_, {});
  lock.unlock();
  for (const Thread& thread : threads) thread.Detach();
}

int64_t Crew::executed() const {
  int64_t executed = 0;
  const ScopedLock lock(lock_);
  for (const Member& member : members_) {
    executed += member.executed_.load(std::memory_order_acquire);
  }
  return executed;
}

int64_t Crew::size() const {
  const ScopedLock lock(lock_);
  return size_;
}

void Crew::Serve(Member& member) {
  const ScopedExecutor scope(&pool_);
  WaitHost::current = caller = &member;
  for (bool needed = true; needed; member.seated_ = true) {
    pool_.Work(member);
    ScopedLock lock(lock_);
    const bool seated_a_waiter = seats_ == 1 && LeaveLoneSeat();
    // Before the lock is free, since that waiter may need a spare again at
    // once.
    ++parked_;
    if (seated_a_waiter) returning_bell_.Ring(lock_);
    needed = AwaitSeat();
  }
  WaitHost::current = caller = nullptr;
}

absl::Status Crew::GiveUpSeat(Member& member) {
  // It has waited before in this task, and another thread has its seat.
  if (!member.seated_) return absl::OkStatus();
  ScopedLock lock(lock_);
  if (SeatAWaiter()) {
    returning_bell_.Ring(lock_);
  } else if (parked_ > 0) {
    --parked_;
    ++offers_;
    parked_bell_.Ring(lock_);
  } else if (size_ - seats_ >= max_spares_) {
    lock.unlock();
    return absl::ResourceExhaustedError(absl::StrCat(
        "waiting here would block a thread of executor \"", pool_.name(),
        "\", which has no spare thread left (max_spare_threads is ",
        max_spares_, ")"));
  } else if (absl::Status started = StartThread(); !started.ok()) {
    return started;
  }
  member.seated_ = false;
  return absl::OkStatus();
}

void Crew::ReturnToSeat(Member& member) {
  if (seats_ != 1) return;
  member.seated_ = true;
  ScopedLock lock(lock_);
  if (std::exchange(lone_seat_free_, false)) return;
  ++returning_;
  seat_wanted_.store(true);
  lock.unlock();
  pool_.Nudge();
  lock.lock();
  while (!std::exchange(handed_back_, false)) returning_bell_.Await(lock_);
}

// The new thread begins in a seat.
absl::Status Crew::StartThread() {
  if (unused_.empty()) {
    unused_.push_back(
        &members_.emplace_back(*this, static_cast<int>(members_.size())));
  }
  Member* member = unused_.back();
  unused_.pop_back();
  ++size_;
  absl::StatusOr<Thread> thread;
  {
    const ScopedUnlock unlocked(lock_);
    // The handle is for threads that outlive the ThreadPool.
    thread = Thread::Start(
        ThreadName(pool_.name(), member->index()),
        [this, member, handle = HandleTo(&pool_)] { Serve(*member); });
  }
  if (!thread.ok()) {
    --size_;
    unused_.push_back(member);
  } else if (detached_) {
    thread->Detach();
  } else {
    threads_.push_back(*thread);
  }
  return thread.status();
}

// Returns what SeatAWaiter() did.
bool Crew::LeaveLoneSeat() {
  while (!SeatAWaiter()) {
    TaskNode* task = refused_.PopFront();
    if (task == nullptr) {
      lone_seat_free_ = true;
      return false;
    }
    const ScopedUnlock unlocked(lock_);
    task->Run();
  }
  return true;
}

// Hands the caller's seat to a thread that has finished waiting, if any has.
// The caller must then ring for it.
bool Crew::SeatAWaiter() {
  if (returning_ == 0) return false;
  seat_wanted_.store(--returning_ > 0);
  handed_back_ = true;
  return true;
}

// True with a seat. False once every thread has parked, which they do only
// after the pool has closed.
bool Crew::AwaitSeat() {
  ABSL_DCHECK_LE(parked_ + offers_, size_);
  if (parked_ == size_) parked_bell_.Ring(lock_, Bell::kEveryone);
  while (offers_ == 0 && parked_ < size_) parked_bell_.Await(lock_);
  if (offers_ == 0) return false;
  --offers_;
  return true;
}

}  // namespace erelong::internal
