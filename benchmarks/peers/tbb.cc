// oneTBB's arenas as pools.

#include "benchmarks/drivers/harness.h"
#include "benchmarks/drivers/tasks.h"
#include "benchmarks/peers/tbb_workers.h"

namespace erelong::bench {

void RegisterWorkloads() {
  AllowTwoTbbWorkers();
  RegisterPool<TbbWorkers>(100'000);
}

}  // namespace erelong::bench
