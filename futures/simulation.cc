#include "erelong/futures/simulation.h"

#include <algorithm>

#include "absl/log/absl_check.h"
#include "erelong/base/platform.h"

namespace erelong {

void Simulation::Advance(TimeLimit limit) {
  const internal::Nanos now = world_.timer().Now();
  ABSL_CHECK_OK(world_.RunUntil(std::max(now, limit.DeadlineFrom(now))));
}

}  // namespace erelong
