#ifndef ERELONG_TIMERS_INTERNAL_TIMER_CONTEXT_H_
#define ERELONG_TIMERS_INTERNAL_TIMER_CONTEXT_H_

#include "erelong/base/context.h"

namespace erelong::internal {

class TimerCore;

// What timers know of the running code. Every context is one of these.
struct TimerContext : Context {
  // Null stands for the default timer. Borrowed.
  TimerCore* timer = nullptr;
};

}  // namespace erelong::internal

#endif  // ERELONG_TIMERS_INTERNAL_TIMER_CONTEXT_H_
