#include "erelong/futures/internal/policies/pacer.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

#include "erelong/futures/timeout.h"
#include "erelong/timers/internal/timer_core.h"

namespace erelong::internal {
namespace {

// A timer wakes late, by more than a slot if the rate is high. Waiters may make
// up for this much, or the real rate would fall far below the limit.
constexpr Nanos kCatchUp = 5'000'000;

}  // namespace

// Goes back if its call never starts: cancelled, late or refused.
class Pacer::Slot {
 public:
  Slot(Self pacer, Ticks end) : pacer_(std::move(pacer)), end_(end) {}
  Slot(Slot&&) noexcept = default;
  ~Slot() {
    if (pacer_) pacer_->GiveBack(end_);
  }

  void Use() { pacer_.reset(); }

 private:
  Self pacer_;
  Ticks end_;
};

Pacer::Pacer(double per_second, int burst, int64_t max_queued,
             absl::Status when_full)
    : slot_length_(std::ldexp(1e9 / per_second, kTickBits)),
      burst_age_(slot_length_ * (burst - 1)),
      // The waiter in the turnstile counts as queued.
      turnstile_(PermitQueue::Make(std::min<int64_t>(max_queued, 1),
                                   max_queued - 1, std::move(when_full))) {}

int64_t Pacer::queued() const {
  const PermitQueue::Counts counts = turnstile_->counts();
  return counts.held + counts.queued;
}

Future<Opaque> Pacer::Admit(const Self& self, Job&& job) {
  if (self->turnstile_->idle()) {
    if (const std::optional<Ticks> end = self->TryTake(self->burst_age_)) {
      return Start(self, *end, std::move(job));
    }
  }
  Future<Permit> granted = PermitQueue::Acquire(self->turnstile_, job.site);
  return std::move(granted).Then(
      Inline(),
      [self = self, job = std::move(job)](Permit turn) mutable {
        return StartWhenDue(self, std::move(turn), std::move(job));
      },
      {});
}

Future<Opaque> Pacer::Start(const Self& self, Ticks end, Job&& job) {
  // Nothing can stop this call from starting, so its slot needs no way back.
  if (job.executor == Inline() && CurrentRequest() == nullptr &&
      !StackIsDeep()) {
    return Async(Inline(), std::move(job.fn), job.site);
  }
  return Async(
      std::move(job.executor),
      [slot = Slot(self, end), fn = std::move(job.fn)]() mutable {
        slot.Use();
        return fn();
      },
      job.site);
}

// The turn ends after Start(), so that calls reach their executors in order.
Future<Opaque> Pacer::StartWhenDue(const Self& self, Permit turn, Job&& job) {
  if (const std::optional<Ticks> end =
          self->TryTake(self->burst_age_ + (Ticks(kCatchUp) << kTickBits))) {
    return Start(self, *end, std::move(job));
  }
  auto [promise, moved] = MakePromise<void>();
  promise.OnCancel([promise = promise] { promise.Set(); });
  const auto due = Deadline::FromNanos(self->WatchNextSlot(promise));
  if (due >= CurrentDeadline()) {
    return Failed<Opaque>(absl::DeadlineExceededError(
        "the RateLimiter has no room before the deadline"));
  }
  Future<void> woken = WithinOr(std::move(moved), due, job.site);
  return std::move(woken).Then(
      Inline(),
      [self = self, turn = std::move(turn), job = std::move(job)]() mutable {
        return StartWhenDue(self, std::move(turn), std::move(job));
      },
      {});
}

std::optional<Pacer::Ticks> Pacer::TryTake(Ticks max_age) {
  const TimerCore& timer = CurrentTimer();
  const std::lock_guard lock(lock_);
  // Under the lock, so that time never seems to go back, unless the clock has
  // changed: as it does when a limiter outlives a simulation.
  const Ticks now = Ticks(timer.Now()) << kTickBits;
  next_slot_ = std::clamp(next_slot_, now - max_age, now + slot_length_);
  if (next_slot_ > now) return std::nullopt;
  return next_slot_ += slot_length_;
}

void Pacer::GiveBack(Ticks end) {
  std::optional<Promise<void>> watcher;
  {
    const std::lock_guard lock(lock_);
    // Once a later slot is taken, to reuse this one would bunch calls.
    if (next_slot_ != end) return;
    next_slot_ -= slot_length_;
    watcher.swap(watcher_);
  }
  if (watcher) watcher->Set();
}

Nanos Pacer::WatchNextSlot(Promise<void> moved) {
  std::optional<Promise<void>> watcher = std::move(moved);
  const std::lock_guard lock(lock_);
  watcher.swap(watcher_);
  constexpr int64_t kRoundUp = (int64_t{1} << kTickBits) - 1;
  return static_cast<Nanos>((next_slot_ + kRoundUp) >> kTickBits);
}

}  // namespace erelong::internal
