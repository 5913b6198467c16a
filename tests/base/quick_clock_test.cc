#include "erelong/base/quick_clock.h"

#include "erelong/base/platform.h"
#include "gtest/gtest.h"

namespace erelong::internal {
namespace {

// Long enough for it to learn the processor's pace, and to renew that often.
TEST(QuickClockTest, StaysWithTheKernelAndNeverGoesBack) {
  constexpr Nanos kMaxError = 20'000;
  const Nanos end = MonotonicNow() + 50'000'000;
  Nanos previous = 0;
  for (Nanos before = 0; before < end;) {
    before = MonotonicNow();
    const Nanos quick = quick_clock.Now();
    ASSERT_GE(quick, before - kMaxError);
    ASSERT_LE(quick, MonotonicNow() + kMaxError);
    ASSERT_GE(quick, previous);
    previous = quick;
  }
}

}  // namespace
}  // namespace erelong::internal
