// Behind RateLimiter. Time is cut into slots, and each call uses up the next
// one when it really starts. Until then it has only booked one, so few calls
// gather on an executor that stalls, and one that never starts costs nothing.
//
// Waiters pass a turnstile in order, and only the one in it watches the clock.
// Thread-safe.

#ifndef ERELONG_FUTURES_POLICIES_PACER_H_
#define ERELONG_FUTURES_POLICIES_PACER_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <utility>

#include "absl/numeric/int128.h"
#include "absl/status/status.h"
#include "erelong/futures/alarm.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/primitives.h"
#include "erelong/futures/sync/semaphore.h"

namespace erelong::policy_internal {

class Pacer : public std::enable_shared_from_this<Pacer> {
 public:
  // Calls a second. It keeps the arithmetic in range.
  static constexpr double kLowestRate = 1e-9;

  // A call's place in the queue, and later its booking.
  class Slot {
   public:
    Slot(Slot&&) noexcept = default;
    ~Slot() {
      if (pacer_) pacer_->End(booked_, /*started=*/false);
    }

    void Start() { std::exchange(pacer_, {})->End(booked_, /*started=*/true); }

   private:
    friend class Pacer;

    Slot(Pacer& pacer, bool booked)
        : pacer_(pacer.shared_from_this()), booked_(booked) {}

    std::shared_ptr<Pacer> pacer_;
    bool booked_;
  };

  struct Turn {
    Permit turnstile;
    Slot slot;
  };

  Pacer(double per_second, int burst, int64_t max_queued,
        absl::Status when_full);

  // Neither overtakes a waiter. The first is for a call that starts at once.
  bool TryStart();
  std::optional<Slot> TryBook();

  // Waits for a booking.
  Future<Turn> Queue(std::source_location site);

  int64_t queued();
  int64_t refused();

 private:
  // Fractions of a nanosecond, so that rounding does not skew a high rate.
  using Ticks = absl::int128;

  static Future<Turn> BookWhenDue(Turn turn, std::source_location site);
  void End(bool booked, bool started);

  // These need the lock.
  void ReadClock();
  // Slots that began more than `max_age` ago are lost.
  bool HasRoom(Ticks max_age);
  Ticks FirstFreeSlot() const { return next_slot_ + slot_length_ * booked_; }
  Deadline WakeTime() const;

  const Ticks slot_length_;
  const Ticks burst_age_;
  const int64_t max_queued_;
  const absl::Status when_full_;
  Semaphore turnstile_;

  SpinLock lock_;  // Guards what follows.
  Ticks now_ = 0;
  Ticks next_slot_ = absl::Int128Min();  // The first that is not used up.
  int64_t booked_ = 0;
  int64_t queued_ = 0;
  int64_t refused_ = 0;
  std::optional<Alarm> alarm_;  // That of the waiter in the turnstile.
};

}  // namespace erelong::policy_internal

#endif  // ERELONG_FUTURES_POLICIES_PACER_H_
