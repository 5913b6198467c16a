// Races a chain against the current timer. `work` may be empty, and then only
// the timer runs.

#ifndef ERELONG_FUTURES_INTERNAL_TIMEOUT_SOURCE_H_
#define ERELONG_FUTURES_INTERNAL_TIMEOUT_SOURCE_H_

#include <source_location>

#include "erelong/base/platform.h"
#include "erelong/futures/internal/any_future.h"
#include "erelong/futures/internal/outcome.h"
#include "erelong/timers/deadline.h"

namespace erelong::internal {

// A limit, fixed on the current timer's clock.
struct Span {
  Nanos start;
  Nanos end;
};

Span SpanWithinCurrentDeadline(TimeLimit limit);

Chain StartTimeout(Chain work, TimeLimit limit, std::source_location site);

// For a span that began before `work` did.
Chain StartTimeout(Chain work, Span span, std::source_location site);

Chain StartTimeoutOr(Chain work, TimeLimit limit, Outcome fallback,
                     std::source_location site);

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_TIMEOUT_SOURCE_H_
