// What running code knows of where it stands. A frame lives as long as one run
// of a stage, a call or a coroutine, and borrows all that it points to.

#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_FRAME_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_FRAME_H_

#include <source_location>

#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/base/thread_state.h"
#include "erelong/timers/internal/timer_context.h"

namespace erelong {
class Executor;
}  // namespace erelong

namespace erelong::internal {

class Lender;
class Request;
class Source;

struct Frame : TimerContext {
  // What work that starts here belongs to. Either may be null.
  Request* request = nullptr;
  Lender* lender = nullptr;
  // Points to the source whose cancellation is this code's, which may be null.
  Source* const* source = nullptr;
  // The frame that called this one, and has not been given its future yet.
  const Frame* caller = nullptr;
  // Where coroutines that start here resume, if not where they start.
  const Executor* home = nullptr;
  // That of the stage, call or coroutine. A stage with no dispatch has none.
  std::source_location site = {};
  // The caller's cancellation does not concern this code.
  bool shielded = false;
  // The request's deadline will cancel this code, once it has returned.
  bool timed = false;
  // This code is a coroutine, or a function that borrows from one.
  bool sees_locals = false;
  // What it starts is shielded or detached, and outlives a lender that fails.
  bool spared = false;
  // Only an executor's loop lies beneath this frame on the stack.
  bool whole_task = false;
};

inline const Frame* CurrentFrame() {
  return static_cast<const Frame*>(thread_state.context);
}

inline Request* CurrentRequest() {
  const Frame* frame = CurrentFrame();
  return frame != nullptr ? frame->request : nullptr;
}

inline Lender* CurrentLender() {
  const Frame* frame = CurrentFrame();
  return frame != nullptr ? frame->lender : nullptr;
}

// These four are defined with Request.

Nanos CurrentDeadlineNanos();

// The nearest line of the user's that led to the running code, if any is known.
std::source_location RunningSite();

// kDeadlineExceeded if the running code is past its deadline. The error names
// `site`, or else RunningSite().
absl::Status CheckDeadline(std::source_location site = {});

// Why the running code's result is no longer wanted, or OK.
absl::Status CurrentCancelReason();

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_FRAME_H_
