// IsRefusal(): tells an executor or timer that has stopped from a backend that
// is unavailable. Both give kUnavailable, but only the backend is worth another
// attempt.
//
//   if (absl::IsUnavailable(status) && !erelong::IsRefusal(status)) TryAgain();

#ifndef ERELONG_EXECUTORS_REFUSAL_H_
#define ERELONG_EXECUTORS_REFUSAL_H_

#include "absl/status/status.h"

namespace erelong {

// True if an executor or a timer made `status` because it has shut down, could
// not start, or dropped the task. False for a full queue, which may soon have
// room. The mark is a payload, so it survives copies of the status.
bool IsRefusal(const absl::Status& status);

namespace internal {

// `status`, marked so that IsRefusal() is true of it, unless it is OK.
absl::Status AsRefusal(absl::Status status);

}  // namespace internal
}  // namespace erelong

#endif  // ERELONG_EXECUTORS_REFUSAL_H_
