#include "erelong/futures/simulation.h"

#include <algorithm>

#include "absl/log/absl_check.h"
#include "erelong/base/platform.h"

namespace erelong {

void Simulation::Advance(TimeLimit limit) {
  const internal::Nanos now = simulator_.timer().Now();
  ABSL_CHECK_OK(
      simulator_.RunUntil(std::max(now, internal::EndOf(limit, now))));
}

}  // namespace erelong
