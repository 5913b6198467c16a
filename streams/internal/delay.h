#ifndef ERELONG_STREAMS_INTERNAL_DELAY_H_
#define ERELONG_STREAMS_INTERNAL_DELAY_H_

#include "erelong/streams/internal/awaited.h"
#include "erelong/streams/internal/node.h"
#include "erelong/timers/deadline.h"

namespace erelong::streams_internal {

// Lets a node wait for a time. The times must never move back: then a timer
// that is armed can stay, and a busy stream does not arm one for each item.
class Delay {
 public:
  // kItem once `due` has passed, and kEnd if the timer fails or is cancelled.
  Step Poll(Deadline due, Poller& poller);

  void Close(Poller& poller) { sleep_.Close(/*borrows=*/false, poller); }

 private:
  Awaited<void> sleep_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_DELAY_H_
