#ifndef ERELONG_TESTS_FAULTS_ONE_CORE_H_
#define ERELONG_TESTS_FAULTS_ONE_CORE_H_

#include <sched.h>

#include "absl/log/absl_check.h"

namespace erelong {

// Keeps this thread, and those that it starts from now on, on one core.
inline void PinToOneCore() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  ABSL_PCHECK(sched_setaffinity(0, sizeof cores, &cores) == 0);
}

}  // namespace erelong

#endif  // ERELONG_TESTS_FAULTS_ONE_CORE_H_
