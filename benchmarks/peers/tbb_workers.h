// A bare oneTBB arena: a peer, and the yardstick of erelong's TbbArena.

#ifndef ERELONG_BENCHMARKS_PEERS_TBB_WORKERS_H_
#define ERELONG_BENCHMARKS_PEERS_TBB_WORKERS_H_

#include "oneapi/tbb/global_control.h"
#include "oneapi/tbb/task_arena.h"

namespace erelong::bench {

// On two cores oneTBB would otherwise start only one worker.
inline void AllowTwoTbbWorkers() {
  static const tbb::global_control kTwoWorkersAndTheCaller(
      tbb::global_control::max_allowed_parallelism, 3);
}

class TbbWorkers {
 public:
  explicit TbbWorkers(int threads)
      : arena_(threads, /*reserved_for_masters=*/0) {}

  void Submit(auto task) { arena_.enqueue(task); }

 private:
  tbb::task_arena arena_;
};

}  // namespace erelong::bench

#endif  // ERELONG_BENCHMARKS_PEERS_TBB_WORKERS_H_
