// The monotonic clock at less than half its cost, for the start of a limit.
//
// A thread that reads it often takes the time from the kernel about every ten
// microseconds, and adds the processor's cycles in between. It is made to err
// forwards, by a fraction of a microsecond, so that no limit ends early. Cores
// whose counters disagree could put it off by those ten microseconds at most,
// which is less than the timer takes to wake. On one thread each reading is
// later than the last.

#ifndef ERELONG_BASE_QUICK_CLOCK_H_
#define ERELONG_BASE_QUICK_CLOCK_H_

#include <algorithm>
#include <cstdint>

#include "erelong/base/platform.h"

namespace erelong::internal {

class QuickClock {
 public:
  Nanos Now() {
    const uint64_t cycles = CycleCount() - anchor_.before;
    if (cycles >= window_) [[unlikely]] {
      return Renew();
    }
    return NoEarlier(anchor_.time +
                     static_cast<Nanos>(cycles * rate_ >> kRateBits));
  }

 private:
  // The kernel's time, between two counts of cycles.
  struct Reading {
    uint64_t before = 0;
    Nanos time = 0;
    uint64_t after = 0;
  };

  static constexpr int kRateBits = 24;

  Nanos NoEarlier(Nanos time) { return latest_ = std::max(latest_ + 1, time); }
  Nanos Renew() noexcept;

  uint64_t window_ = 0;  // For how many cycles the anchor serves.
  uint64_t rate_ = 0;    // Nanoseconds a cycle, or zero if that is not known.
  Nanos latest_ = 0;
  Reading anchor_;
  Reading baseline_;  // From which the next rate is measured.
};

extern constinit thread_local QuickClock quick_clock;

}  // namespace erelong::internal

#endif  // ERELONG_BASE_QUICK_CLOCK_H_
