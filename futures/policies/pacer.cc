#include "erelong/futures/policies/pacer.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <mutex>

#include "erelong/futures/call.h"
#include "erelong/futures/context.h"
#include "erelong/futures/shed.h"
#include "erelong/futures/timeout.h"

namespace erelong::policy_internal {
namespace {

constexpr int kTickBits = 32;

// A timer wakes late, by more than a slot if the rate is high, and so does an
// executor. Calls may make up for 5 ms of each, or the real rate would fall far
// below the limit.
constexpr int64_t kCatchUp = int64_t{5'000'000} << kTickBits;

Deadline RoundUp(absl::int128 ticks) {
  return internal::DeadlineAt(static_cast<int64_t>(
      (ticks + ((int64_t{1} << kTickBits) - 1)) >> kTickBits));
}

}  // namespace

Pacer::Pacer(double per_second, int burst, int64_t max_queued,
             absl::Status when_full)
    : slot_length_(std::ldexp(1e9 / per_second, kTickBits)),
      burst_age_(slot_length_ * (burst - 1)),
      max_queued_(max_queued),
      when_full_(std::move(when_full)),
      turnstile_(
          {.permits = 1, .max_waiting = std::numeric_limits<int64_t>::max()}) {}

// Under the lock, time never seems to go back unless the clock has changed: as
// it does when a limiter outlives a simulation.
void Pacer::ReadClock() {
  const Ticks now =
      Ticks(internal::NanosOf(Deadline::After(std::chrono::nanoseconds(0))))
      << kTickBits;
  if (now < now_) next_slot_ = std::min(next_slot_, now + slot_length_);
  now_ = now;
}

bool Pacer::HasRoom(Ticks max_age) {
  ReadClock();
  next_slot_ = std::max(next_slot_, now_ - max_age);
  return FirstFreeSlot() <= now_;
}

// Time alone does not help if too many calls have yet to start.
Deadline Pacer::WakeTime() const {
  return slot_length_ * booked_ > burst_age_ + kCatchUp
             ? Deadline::Never()
             : RoundUp(FirstFreeSlot());
}

bool Pacer::TryStart() {
  if (!CheckDeadline().ok() || !CurrentCancelReason().ok()) return false;
  const std::lock_guard lock(lock_);
  if (queued_ != 0 || !HasRoom(burst_age_)) return false;
  next_slot_ += slot_length_;
  return true;
}

std::optional<Pacer::Slot> Pacer::TryBook() {
  const std::lock_guard lock(lock_);
  if (queued_ != 0 || !HasRoom(burst_age_)) return std::nullopt;
  ++booked_;
  return Slot(*this, /*booked=*/true);
}

Future<Pacer::Turn> Pacer::Queue(std::source_location site) {
  std::unique_lock lock(lock_);
  const bool full = queued_ >= max_queued_;
  ++(full ? refused_ : queued_);
  lock.unlock();
  if (full) return Failed<Turn>(ErrorAt(site, when_full_));
  auto enter = [slot = Slot(*this, /*booked=*/false),
                site](Result<Permit> turnstile) mutable {
    if (!turnstile.ok()) return Failed<Turn>(AsShed(turnstile.status()));
    return BookWhenDue({*std::move(turnstile), std::move(slot)}, site);
  };
  return turnstile_.Acquire(site).Handle(Inline(), std::move(enter), {});
}

Future<Pacer::Turn> Pacer::BookWhenDue(Turn turn, std::source_location site) {
  Pacer& self = *turn.slot.pacer_;
  std::optional<Alarm> earlier;
  const Alarm alarm(CurrentDeadline());
  std::unique_lock lock(self.lock_);
  earlier.swap(self.alarm_);
  if (self.HasRoom(self.burst_age_ + kCatchUp)) {
    --self.queued_;
    ++self.booked_;
    turn.slot.booked_ = true;
    lock.unlock();
    return Ready(std::move(turn));
  }
  self.alarm_ = alarm;
  const Deadline earliest = RoundUp(std::max(self.next_slot_, self.now_));
  const Deadline wake_time = self.WakeTime();
  lock.unlock();
  if (earliest >= CurrentDeadline()) {
    return Failed<Turn>(AsShed(
        ErrorAt(site, absl::DeadlineExceededError(
                          "the RateLimiter has no room before the deadline"))));
  }
  alarm.BringForward(wake_time);
  return alarm.Wait(site).Then(Inline(),
                               [turn = std::move(turn), site]() mutable {
                                 return BookWhenDue(std::move(turn), site);
                               },
                               {});
}

void Pacer::End(bool booked, bool started) {
  std::unique_lock lock(lock_);
  --(booked ? booked_ : queued_);
  if (started) {
    ReadClock();
    // After a stall, nothing is made up for.
    if (next_slot_ < now_ - burst_age_ - 2 * kCatchUp) {
      next_slot_ = now_ - burst_age_;
    }
    next_slot_ += slot_length_;
  }
  if (!booked || !alarm_) return;
  const Alarm alarm = *alarm_;
  const Deadline wake_time = WakeTime();
  lock.unlock();
  alarm.BringForward(wake_time);
}

int64_t Pacer::queued() {
  const std::lock_guard lock(lock_);
  return queued_;
}

int64_t Pacer::refused() {
  const std::lock_guard lock(lock_);
  return refused_;
}

}  // namespace erelong::policy_internal
