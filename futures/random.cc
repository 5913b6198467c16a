#include "erelong/futures/random.h"

#include <cmath>

#include "absl/hash/hash.h"
#include "erelong/base/platform.h"
#include "erelong/base/thread_state.h"

namespace erelong {

uint64_t RandomBits() {
  if (internal::SimulationHooks* simulation =
          internal::thread_state.simulation) {
    return simulation->RandomBits();
  }
  // The clock keeps forked processes out of step, and the count covers for a
  // clock that is coarse.
  static constinit thread_local uint64_t draws = 0;
  return absl::HashOf(internal::MonotonicNow(), internal::ThreadNumber(),
                      ++draws);
}

double RandomFraction() {
  return std::ldexp(static_cast<double>(RandomBits() >> 11), -53);
}

}  // namespace erelong
