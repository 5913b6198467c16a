#include "erelong/base/quick_clock.h"

#include <cstdint>

namespace erelong::internal {
namespace {

// All in cycles. Whatever the counter does, the error stays within a window.
constexpr uint64_t kWindow = 1 << 15;
// A reading that took longer was interrupted.
constexpr uint64_t kMaxReading = 1 << 9;
// A rate is measured over a millisecond or so, and follows the kernel's
// adjustments. A long gap may have been a suspension of the machine.
constexpr uint64_t kMinBaseline = 1 << 22;
constexpr uint64_t kMaxBaseline = 1 << 28;

}  // namespace

constinit thread_local QuickClock quick_clock;

Nanos QuickClock::Renew() noexcept {
  if (!HasSteadyCycleCount()) return MonotonicNow();
  anchor_ = {CycleCount(), MonotonicNow(), CycleCount()};
  window_ = 0;
  if (anchor_.after - anchor_.before > kMaxReading) {
    return NoEarlier(anchor_.time);
  }
  const uint64_t cycles = anchor_.before - baseline_.after;
  if (cycles >= kMinBaseline) {
    const auto nanos = static_cast<uint64_t>(anchor_.time - baseline_.time);
    // A thousandth too fast, which is twice what NTP slews the clock by.
    rate_ = cycles > kMaxBaseline
                ? 0
                : ((nanos + nanos / 1024) << kRateBits) / cycles;
    baseline_ = anchor_;
  }
  if (rate_ != 0) window_ = kWindow;
  return NoEarlier(anchor_.time);
}

}  // namespace erelong::internal
