// Conversions to Nanos that round up and saturate, so that no limit ends early
// or wraps around.

#ifndef ERELONG_TIMERS_INTERNAL_NANOS_H_
#define ERELONG_TIMERS_INTERNAL_NANOS_H_

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <ratio>

#include "absl/numeric/int128.h"
#include "absl/time/time.h"
#include "erelong/base/platform.h"

namespace erelong::internal {

inline constexpr Nanos kLongAgo = std::numeric_limits<Nanos>::min();

constexpr Nanos SaturatingAdd(Nanos a, Nanos b) {
  Nanos sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return b > 0 ? kNever : kLongAgo;
  return sum;
}

inline Nanos CeilNanos(absl::Duration duration) {
  // This saturates, and drops quarters of a nanosecond.
  const Nanos whole = absl::ToInt64Nanoseconds(duration);
  return whole != kNever && absl::Nanoseconds(whole) < duration ? whole + 1
                                                                : whole;
}

// NaN gives kLongAgo: a wait that fails is noticed, and one that hangs is not.
template <typename Rep, typename Period>
Nanos CeilNanos(std::chrono::duration<Rep, Period> duration) {
  if constexpr (std::chrono::treat_as_floating_point_v<Rep>) {
    const double nanos =
        std::ceil(std::chrono::duration<double, std::nano>(duration).count());
    if (nanos >= static_cast<double>(kNever)) return kNever;
    return nanos > static_cast<double>(kLongAgo) ? static_cast<Nanos>(nanos)
                                                 : kLongAgo;
  } else {
    using Scale = std::ratio_divide<Period, std::nano>;
    absl::int128 nanos = absl::int128(duration.count()) * Scale::num;
    if constexpr (Scale::den != 1) {
      nanos = (nanos > 0 ? nanos + (Scale::den - 1) : nanos) / Scale::den;
    }
    return static_cast<Nanos>(
        std::clamp<absl::int128>(nanos, kLongAgo, kNever));
  }
}

}  // namespace erelong::internal

#endif  // ERELONG_TIMERS_INTERNAL_NANOS_H_
