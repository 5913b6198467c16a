// The contexts behind WithDeadline(), Shield() and WithTimer(). Each is a child
// of the calling thread's, with one reference.

#ifndef ERELONG_FUTURES_INTERNAL_TIME_CONTEXT_H_
#define ERELONG_FUTURES_INTERNAL_TIME_CONTEXT_H_

#include "erelong/base/context.h"
#include "erelong/base/platform.h"
#include "erelong/base/thread_state.h"
#include "erelong/timers/timer.h"

namespace erelong::internal {

inline Nanos CurrentDeadlineNanos() {
  const Context* context = thread_state.context;
  return context != nullptr ? context->settings.deadline : kNever;
}

const Context* NewDeadlineContext(Nanos deadline);
const Context* NewShieldContext();
const Context* NewTimerContext(const Timer& timer);

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_TIME_CONTEXT_H_
