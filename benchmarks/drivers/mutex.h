// Tasks on a pool that each lock a fair mutex, add one and unlock, in a loop.
// They all queue before the first gets the lock. So with several tasks, every
// unlock hands over to a waiter, and every lock waits.

#ifndef ERELONG_BENCHMARKS_DRIVERS_MUTEX_H_
#define ERELONG_BENCHMARKS_DRIVERS_MUTEX_H_

#include <atomic>
#include <cstdint>
#include <thread>

#include "benchmarks/drivers/harness.h"

namespace erelong::bench {

struct Tally {
  std::atomic<int> started = 0;
  alignas(64) int64_t count = 0;  // The mutex guards it.
};

// It starts with its mutex locked. Finish() unlocks it and joins the tasks.
template <typename T>
concept Contest = requires(T contest, Tally tally) {
  T(/*threads=*/1);
  contest.Start(tally, /*rounds=*/int64_t{1});
  contest.Finish();
};

template <Contest C>
Workload Locking(int64_t locks, int tasks, int threads) {
  return [=](Meter& meter) {
    TimeWarm(meter, locks, [=](int64_t count) {
      Tally tally;
      C contest(threads);
      for (int i = 0; i < tasks; ++i) contest.Start(tally, count / tasks);
      while (tally.started < tasks) std::this_thread::yield();
      contest.Finish();
      Require(tally.count == count, "every task would get the lock");
    });
  };
}

template <Contest C>
void RegisterMutex() {
  Register("mutex/uncontended", Locking<C>(10'000'000, 1, 1));
  Register("mutex/contended", Locking<C>(1'000'000, 100, 1));
  Register("mutex/contended_on_2_threads", Locking<C>(1'000'000, 100, 2));
}

}  // namespace erelong::bench

#endif  // ERELONG_BENCHMARKS_DRIVERS_MUTEX_H_
