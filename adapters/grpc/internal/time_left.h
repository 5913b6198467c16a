#ifndef ERELONG_ADAPTERS_GRPC_INTERNAL_TIME_LEFT_H_
#define ERELONG_ADAPTERS_GRPC_INTERNAL_TIME_LEFT_H_

#include "absl/time/time.h"
#include "grpc/support/time.h"

namespace erelong::internal {

// The time until `deadline`, whichever of gRPC's clocks that is on.
inline absl::Duration TimeLeft(gpr_timespec deadline) {
  const gpr_timespec left = gpr_convert_clock_type(deadline, GPR_TIMESPAN);
  if (gpr_time_cmp(left, gpr_inf_future(GPR_TIMESPAN)) == 0) {
    return absl::InfiniteDuration();
  }
  return absl::Seconds(left.tv_sec) + absl::Nanoseconds(left.tv_nsec);
}

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_GRPC_INTERNAL_TIME_LEFT_H_
