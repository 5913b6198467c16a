// Points and limits in monotonic time, which steps of the wall clock leave
// alone.
//
//   const auto deadline = erelong::Deadline::After(absl::Seconds(1));
//   ...
//   if (!deadline.expired()) client.set_timeout(deadline.remaining());
//
// A function that takes a TimeLimit accepts a Deadline or any duration.
//
// The present is read from the calling code's timer, so it is virtual in a
// simulation. Both classes are small values, thread-compatible like an int.

#ifndef ERELONG_TIMERS_DEADLINE_H_
#define ERELONG_TIMERS_DEADLINE_H_

#include <algorithm>
#include <chrono>
#include <compare>
#include <cstdint>

#include "absl/time/time.h"
#include "erelong/base/platform.h"
#include "erelong/timers/internal/nanos.h"
#include "erelong/timers/internal/timer_core.h"

namespace erelong {

class Deadline;
class TimeLimit;

namespace internal {
// From nanoseconds on the timer's clock to a deadline, and back.
constexpr Deadline DeadlineAt(Nanos nanos);
constexpr Nanos NanosOf(Deadline deadline);
// When `limit` ends if it starts at `now`; kNever for never.
constexpr Nanos EndOf(TimeLimit limit, Nanos now);
constexpr bool NeverEnds(TimeLimit limit);

// A limit, fixed on a timer's clock. It is empty if it has passed.
struct Span {
  bool empty() const { return start == end; }

  Nanos start;
  Nanos end;
  // The end was given, so that others may share it.
  bool fixed = false;
};
inline Span BeginLimit(TimeLimit limit, const TimerCore& timer);
}  // namespace internal

class Deadline {
 public:
  // The same as Never().
  constexpr Deadline() = default;

  template <typename Duration>
  // NOLINTNEXTLINE(google-explicit-constructor): the same point in time.
  Deadline(std::chrono::time_point<std::chrono::steady_clock, Duration> time)
      : nanos_(internal::CeilNanos(time.time_since_epoch())) {}

  static constexpr Deadline Never() { return {}; }

  // When `limit` ends, if it starts now.
  static Deadline After(TimeLimit limit);

  // Zero once expired, and infinite for Never().
  absl::Duration remaining() const {
    if (nanos_ == internal::kNever) return absl::InfiniteDuration();
    const internal::Nanos now = internal::CurrentTimer().Now();
    return absl::Nanoseconds(std::max(nanos_, now) - now);
  }

  bool expired() const {
    return nanos_ != internal::kNever &&
           nanos_ <= internal::CurrentTimer().Now();
  }

  friend constexpr auto operator<=>(Deadline, Deadline) = default;

  // Saturates. Never() stays as it is.
  friend Deadline operator+(Deadline deadline, absl::Duration duration) {
    const internal::Nanos nanos = internal::CeilNanos(duration);
    if (deadline == Never() || nanos == internal::kNever) return Never();
    return internal::DeadlineAt(
        internal::SaturatingAdd(deadline.nanos_, nanos));
  }
  friend Deadline operator-(Deadline deadline, absl::Duration duration) {
    return deadline + -duration;
  }

  // Never() counts as infinitely late.
  friend absl::Duration operator-(Deadline later, Deadline earlier) {
    return later.SinceZero() - earlier.SinceZero();
  }

 private:
  friend constexpr Deadline internal::DeadlineAt(internal::Nanos);
  friend constexpr internal::Nanos internal::NanosOf(Deadline);

  absl::Duration SinceZero() const {
    return *this == Never() ? absl::InfiniteDuration()
                            : absl::Nanoseconds(nanos_);
  }

  internal::Nanos nanos_ = internal::kNever;
};

constexpr Deadline internal::DeadlineAt(Nanos nanos) {
  Deadline deadline;
  deadline.nanos_ = nanos;
  return deadline;
}

constexpr internal::Nanos internal::NanosOf(Deadline deadline) {
  return deadline.nanos_;
}

// A duration from now, or a deadline. A duration is rounded up to a whole
// nanosecond. One that is zero, negative or NaN ends at once, and one that is
// infinite or over 292 years never ends.
class TimeLimit {
 public:
  // NOLINTBEGIN(google-explicit-constructor): it exists to convert arguments.
  TimeLimit(absl::Duration duration)
      : nanos_(std::max<internal::Nanos>(internal::CeilNanos(duration), 0)) {}

  template <typename Rep, typename Period>
  TimeLimit(std::chrono::duration<Rep, Period> duration)
      : nanos_(std::max<internal::Nanos>(internal::CeilNanos(duration), 0)) {}

  constexpr TimeLimit(Deadline deadline)
      : nanos_(internal::NanosOf(deadline)), is_deadline_(true) {}

  template <typename Duration>
  TimeLimit(std::chrono::time_point<std::chrono::steady_clock, Duration> time)
      : TimeLimit(Deadline(time)) {}
  // NOLINTEND(google-explicit-constructor)

  // The compiler quotes these lines, so each carries its reason.
  // clang-format off
  TimeLimit(absl::Time) = delete;  // The wall clock can jump: pass `time - absl::Now()`.
  template <typename Duration>
  TimeLimit(std::chrono::sys_time<Duration>) = delete;  // The wall clock can jump: use steady_clock.
  // clang-format on

 private:
  friend constexpr internal::Nanos internal::EndOf(TimeLimit, internal::Nanos);
  friend constexpr bool internal::NeverEnds(TimeLimit);
  friend internal::Span internal::BeginLimit(TimeLimit,
                                             const internal::TimerCore&);

  internal::Nanos nanos_;
  bool is_deadline_ = false;
};

constexpr internal::Nanos internal::EndOf(TimeLimit limit, Nanos now) {
  if (limit.is_deadline_) return limit.nanos_;
  // Neither is negative, so the sum fits.
  return static_cast<Nanos>(std::min<uint64_t>(
      static_cast<uint64_t>(now) + static_cast<uint64_t>(limit.nanos_),
      kNever));
}

constexpr bool internal::NeverEnds(TimeLimit limit) {
  return limit.nanos_ == kNever;
}

[[gnu::always_inline]] inline internal::Span internal::BeginLimit(
    TimeLimit limit, const TimerCore& timer) {
  // A start that is a moment late would take a deadline for past.
  if (limit.is_deadline_) [[unlikely]] {
    const Nanos now = timer.Now();
    return {now, std::max(now, limit.nanos_), /*fixed=*/true};
  }
  const Nanos start = timer.StartOfLimit();
  return {start, EndOf(limit, start)};
}

inline Deadline Deadline::After(TimeLimit limit) {
  return internal::DeadlineAt(
      internal::EndOf(limit, internal::CurrentTimer().Now()));
}

}  // namespace erelong

#endif  // ERELONG_TIMERS_DEADLINE_H_
