#ifndef ERELONG_FUTURES_INTERNAL_INTEROP_POLLING_H_
#define ERELONG_FUTURES_INTERNAL_INTEROP_POLLING_H_

#include <source_location>

#include "absl/functional/any_invocable.h"
#include "erelong/futures/future.h"

namespace erelong::internal {

// Succeeds once `ready()`, which is asked here and then on the default timer's
// thread, ever less often. A cancellation fails the future at once, but `ready`
// is kept and asked until it is true.
Future<void> PollUntil(absl::AnyInvocable<bool()> ready,
                       std::source_location site);

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_INTEROP_POLLING_H_
