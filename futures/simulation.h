// Simulation: runs unchanged code on one thread, in virtual time. For tests.
//
//   TEST(Client, GivesUpAfterAnHour) {
//     erelong::Simulation simulation({.seed = 7});
//     absl::StatusOr<Reply> reply = simulation.Await(CallWithRetries());
//     EXPECT_TRUE(absl::IsDeadlineExceeded(reply.status()));
//     EXPECT_EQ(simulation.elapsed(), absl::Hours(1));
//   }
//
// While a simulation lives, it stands in for DefaultExecutor() and
// DefaultTimer() on the thread that made it, and BlockingGet() and the matchers
// of matchers.h run it. Time moves only when no task is ready. The seed picks
// the order of ready tasks and the jitter of Retry(), so a run replays exactly.
//
// Each thread may have its own. Of several on one thread the newest counts, and
// Enter() chooses another. Use and destroy one on the thread that made it. It
// does not wait for real threads, so give the code executor() for its pools.

#ifndef ERELONG_FUTURES_SIMULATION_H_
#define ERELONG_FUTURES_SIMULATION_H_

#include <concepts>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/testing/simulator.h"
#include "erelong/timers/deadline.h"
#include "erelong/timers/timer.h"

namespace erelong {

struct SimulationOptions {
  uint64_t seed = 0;
  // How many steps one wait may take before it counts as an endless loop. A
  // step is one task, or the timers of one instant.
  int64_t max_steps = 1'000'000;
};

// Its destructor fails the pending tasks and timers with kUnavailable.
class Simulation {
 public:
  explicit Simulation(SimulationOptions options = {})
      : simulator_(options.seed, options.max_steps) {}

  // Runs until `future` is ready, and gives its result. If it can never finish,
  // or takes over `max_steps`, this cancels it and fails with
  // kFailedPrecondition, naming the seed and the sites of pending timers.
  template <FutureValue T>
  Result<T> Await(Future<T> future) {
    return Enter([&]() -> Result<T> {
      Future<T> awaited = std::move(future);
      absl::Status stuck = simulator_.RunUntil([&] { return awaited.ready(); });
      if (!stuck.ok()) return stuck;
      return awaited.BlockingGet();
    });
  }

  // Runs all that is ready or falls due until the end of `limit`, and moves the
  // clock there. An endless limit runs until nothing is left. Stops the program
  // if `max_steps` steps in a row bring the end no nearer.
  void Advance(TimeLimit limit);

  // Runs all that is ready, without moving the clock.
  void RunUntilIdle() { Advance(absl::ZeroDuration()); }

  // Calls `fn` with this as the thread's simulation.
  template <std::invocable Fn>
  decltype(auto) Enter(Fn&& fn) {
    const internal::Simulator::Installation installed(simulator_);
    return std::forward<Fn>(fn)();
  }

  // What DefaultExecutor() and DefaultTimer() give. The executor may outlive
  // the simulation, and then refuses work.
  Executor executor() { return internal::HandleTo(&simulator_.executor()); }
  Timer& timer() { return *simulator_.timer().owner; }

  // The virtual time since construction.
  absl::Duration elapsed() {
    return absl::Nanoseconds(simulator_.timer().Now());
  }

 private:
  internal::Simulator simulator_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_SIMULATION_H_
