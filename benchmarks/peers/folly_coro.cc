// Folly's coroutines. Each file of folly_coro/ adds a Family of workloads.

#include "benchmarks/drivers/harness.h"

namespace erelong::bench {

void RegisterWorkloads() { Family::RegisterAll(); }

}  // namespace erelong::bench
