#ifndef ERELONG_FUTURES_INTERNAL_POLICIES_OCCUPANCY_H_
#define ERELONG_FUTURES_INTERNAL_POLICIES_OCCUPANCY_H_

#include "erelong/futures/future.h"
#include "erelong/futures/internal/policies/opaque.h"
#include "erelong/futures/internal/policies/permit_queue.h"

namespace erelong::internal {

// Starts `job`, and holds `permit` until its future is complete and all that it
// abandoned on the way, as by a timeout, has ended. Work that it detached or
// shielded does not count, since that may be meant to run for ever; nor does
// work in a scope that it opened.
Future<Opaque> Occupy(Permit&& permit, Job&& job);

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_POLICIES_OCCUPANCY_H_
