#include "erelong/futures/sync/internal/pool_state.h"

#include <iterator>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "erelong/executors/bad_option.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/call.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/context.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/timer.h"

namespace erelong::sync_internal {

PoolState::PoolState(Executor executor, ResourcePoolOptions options,
                     std::source_location site)
    : executor_(std::move(executor)),
      options_(options),
      site_(site),
      room_("ResourcePoolOptions.max_waiting", options.max_waiting),
      status_(Validate()) {}

absl::Status PoolState::Validate() const {
  if (options_.max_size < 1) {
    return BadOption("ResourcePoolOptions.max_size", "at least 1",
                     options_.max_size);
  }
  if (options_.connect_timeout <= absl::ZeroDuration()) {
    return BadOption("ResourcePoolOptions.connect_timeout", "positive",
                     options_.connect_timeout);
  }
  if (options_.idle_timeout < absl::ZeroDuration()) {
    return BadOption("ResourcePoolOptions.idle_timeout", "zero or more",
                     options_.idle_timeout);
  }
  return room_.Validate();
}

absl::Status PoolState::ClosedError() {
  return absl::UnavailableError("the resource pool is closed");
}

const Timer& PoolState::timer() const {
  return options_.timer != nullptr ? *options_.timer : DefaultTimer();
}

template <typename Fn>
void PoolState::InBackground(const Fn& start) {
  WithoutContext(BorrowingIf(false, [&] {
    if (options_.timer == nullptr) return start();
    WithTimer(*options_.timer, start).Detach();
  })).Detach();
}

template <typename T>
Future<T> PoolState::UnlessClosed(Future<T> work) {
  if (work.ready()) return work;
  return Race(std::move(work), closing_.Wait().Then(Inline(), [] {
    return Result<T>(ClosedError());
  }));
}

SlotPtr PoolState::TakeIdle(Lock& lock) {
  while (!closed_ && !idle_.empty()) {
    SlotPtr slot = std::move(idle_.back());
    idle_.pop_back();
    lock.unlock();
    if (slot->Usable()) return slot;
    TakeBack(std::move(slot), /*keep=*/false);
    lock.lock();
  }
  return nullptr;
}

void PoolState::TakeBack(SlotPtr slot, bool keep) noexcept {
  const std::shared_ptr<PoolState> pool = slot->pool;
  if (keep) return pool->Place(std::move(slot));
  Lock lock(pool->room_);
  ++pool->counts_.discarded;
  pool->Destroy(lock, std::move(slot));
}

// Needs the lock, and unlocks.
void PoolState::Destroy(Lock& lock, SlotPtr slot) {
  lock.unlock();
  // Last, so that the counts are final when Join() succeeds.
  const WorkGate::Ticket ticket = std::move(slot->ticket);
  slot.reset();
  lock.lock();
  --alive_;
  lock.unlock();
  Grow();
}

void PoolState::Place(SlotPtr slot) {
  const Deadline expiry = options_.idle_timeout == absl::InfiniteDuration()
                              ? Deadline::Never()
                              : timer().Now() + options_.idle_timeout;
  Lock lock(room_);
  while (!closed_ && waiting() > 0) {
    if (OfferToFirst(lock, slot)) return;
    lock.lock();
  }
  if (closed_) return Destroy(lock, std::move(slot));
  slot->expiry = expiry;
  idle_.push_back(std::move(slot));
  if (expiry == Deadline::Never() || std::exchange(sweeping_, true)) return;
  lock.unlock();
  SweepAt(expiry);
}

void PoolState::Grow() {
  Lock lock(room_);
  while (!closed_ && counts_.connecting < waiting() &&
         counts_.connecting < vacancies()) {
    ++counts_.connecting;
    WorkGate::Ticket for_call = *gate_.Enter();
    WorkGate::Ticket for_slot = *gate_.Enter();
    lock.unlock();
    StartConnect(std::move(for_call), std::move(for_slot));
    lock.lock();
  }
}

void PoolState::StartConnect(WorkGate::Ticket for_call,
                             WorkGate::Ticket for_slot) {
  auto connect = [self = shared_from_this()] {
    const auto start = [pool = self.get()] {
      return Async(
          pool->executor_, [pool] { return pool->Connect(); }, pool->site_);
    };
    return self->UnlessClosed(
        WithDeadline(self->options_.connect_timeout, start, self->site_));
  };
  auto finish = [self = shared_from_this(), ticket = std::move(for_slot)](
                    absl::StatusOr<SlotPtr> slot) mutable {
    if (!slot.ok()) return self->ConnectFailed(slot.status());
    (*slot)->pool = self;
    (*slot)->ticket = std::move(ticket);
    self->Connected(*std::move(slot));
  };
  InBackground([&] {
    KeepUntilEnded(std::move(for_call), std::move(connect), site_)
        .Finally(Inline(), std::move(finish), site_);
  });
}

void PoolState::Connected(SlotPtr slot) {
  Lock lock(room_);
  --counts_.connecting;
  ++counts_.connected;
  ++alive_;
  // In the same section, or Grow() would connect again for this waiter.
  if (!closed_ && waiting() > 0) {
    if (OfferToFirst(lock, slot)) return;
  } else {
    lock.unlock();
  }
  Place(std::move(slot));
}

void PoolState::ConnectFailed(const absl::Status& error) {
  Lock lock(room_);
  --counts_.connecting;
  ++counts_.failed_connects;
  // Nobody need hear if each waiter still has a connect.
  if (closed_ || waiting() <= counts_.connecting) return;
  FailFirst(lock, error);
  Grow();
}

void PoolState::SweepAt(Deadline time) {
  InBackground([&] {
    UnlessClosed(Sleep(time, site_))
        .Then(
            executor_, [this] { Sweep(); }, site_)
        .Finally(Inline(), [self = shared_from_this()](absl::Status status) {
          if (status.ok()) return;
          // The next resource to become idle tries again.
          const std::lock_guard lock(self->room_);
          self->sweeping_ = false;
        });
  });
}

void PoolState::Sweep() {
  const Deadline now = timer().Now();
  Lock lock(room_);
  while (!idle_.empty() && idle_.front()->expiry <= now) {
    SlotPtr slot = std::move(idle_.front());
    idle_.pop_front();
    ++counts_.expired;
    Destroy(lock, std::move(slot));
    lock.lock();
  }
  sweeping_ = !idle_.empty();
  if (!sweeping_) return;
  const Deadline next = idle_.front()->expiry;
  lock.unlock();
  SweepAt(next);
}

void PoolState::Close() {
  Lock lock(room_);
  closed_ = true;
  while (waiting() > 0) {
    FailFirst(lock, ClosedError());
    lock.lock();
  }
  while (!idle_.empty()) {
    SlotPtr slot = std::move(idle_.back());
    idle_.pop_back();
    Destroy(lock, std::move(slot));
    lock.lock();
  }
  lock.unlock();
  closing_.Set();
}

ResourcePoolStats PoolState::stats() {
  const std::lock_guard lock(room_);
  ResourcePoolStats stats = counts_;
  static_cast<WaitStats&>(stats) = room_.counts();
  stats.idle = std::ssize(idle_);
  stats.leased = alive_ - stats.idle;
  return stats;
}

}  // namespace erelong::sync_internal
