#include "erelong/timers/manual_clock.h"

#include <algorithm>
#include <memory>

#include "erelong/base/platform.h"
#include "erelong/timers/internal/timer_core.h"

namespace erelong {

using internal::TimerCore;

ManualClock::ManualClock()
    : timer_(std::make_shared<TimerCore>(TimerCore::Manual{})) {}

void ManualClock::Advance(TimeLimit limit) {
  // A copy, since a callback may destroy this clock.
  const std::shared_ptr<TimerCore> core = internal::CoreOf(timer_);
  const internal::Nanos now = core->Now();
  const internal::Nanos end = std::max(now, internal::EndOf(limit, now));
  while (core->FireNext(end)) {
  }
  if (end != internal::kNever) core->MoveClockTo(end);
}

bool ManualClock::AdvanceToNext() {
  const std::shared_ptr<TimerCore> core = internal::CoreOf(timer_);
  if (!core->FireNext(internal::kNever)) return false;
  while (core->FireNext(core->Now())) {
  }
  return true;
}

}  // namespace erelong
