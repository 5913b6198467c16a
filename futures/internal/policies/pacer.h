// Behind RateLimiter. Time is cut into slots, and each call takes the next one.
// Waiters pass a turnstile in order, and only the one in it watches the clock:
// so a waiter that leaves has booked nothing, and those behind move up.
// Thread-safe.

#ifndef ERELONG_FUTURES_INTERNAL_POLICIES_PACER_H_
#define ERELONG_FUTURES_INTERNAL_POLICIES_PACER_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/numeric/int128.h"
#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/policies/opaque.h"
#include "erelong/futures/internal/policies/permit_queue.h"

namespace erelong::internal {

class Pacer {
 public:
  using Self = std::shared_ptr<Pacer>;

  // Calls a second. It keeps the arithmetic in range.
  static constexpr double kLowestRate = 1e-9;

  Pacer(double per_second, int burst, int64_t max_queued,
        absl::Status when_full);

  static Future<Opaque> Admit(const Self& self, Job&& job);

  int64_t queued() const;
  int64_t refused() const { return turnstile_->counts().refused; }

 private:
  // Fractions of a nanosecond, so that rounding does not skew a high rate.
  using Ticks = absl::int128;
  static constexpr int kTickBits = 32;

  class Slot;

  // Takes the next slot if it has begun, and returns its end. Slots that began
  // more than `max_age` ago are lost.
  std::optional<Ticks> TryTake(Ticks max_age);
  void GiveBack(Ticks end);
  // When the next slot begins. `moved` is set if that becomes earlier.
  Nanos WatchNextSlot(Promise<void> moved);

  static Future<Opaque> Start(const Self& self, Ticks end, Job&& job);
  static Future<Opaque> StartWhenDue(const Self& self, Permit turn, Job&& job);

  const Ticks slot_length_;
  const Ticks burst_age_;
  const std::shared_ptr<PermitQueue> turnstile_;
  SpinLock lock_;
  Ticks next_slot_ = absl::Int128Min();
  std::optional<Promise<void>> watcher_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_POLICIES_PACER_H_
