#include "erelong/streams/internal/delay.h"

#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/timeout.h"

namespace erelong::streams_internal {

Step Delay::Poll(Deadline due, Poller& poller) {
  while (!due.expired()) {
    if (!sleep_.started()) sleep_.Start(Sleep(due));
    if (!sleep_.Poll(poller)) return Step::kPending;
    absl::Status slept = sleep_.Take();
    if (!slept.ok()) return poller.End(std::move(slept));
  }
  return Step::kItem;
}

}  // namespace erelong::streams_internal
