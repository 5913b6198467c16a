// The engine of a Simulation: a queue of tasks, a manual clock, and the seeded
// generator that chooses among the tasks.

#ifndef ERELONG_FUTURES_INTERNAL_TESTING_SIMULATOR_H_
#define ERELONG_FUTURES_INTERNAL_TESTING_SIMULATOR_H_

#include <cstdint>
#include <memory>
#include <random>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/executor.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/timers/manual_clock.h"

namespace erelong::internal {

class Simulator final : public SimulationHooks {
 public:
  // Makes a simulation the calling thread's. The newest installation that is
  // alive counts, so they may end in any order.
  class Installation {
   public:
    explicit Installation(Simulator& simulation);
    Installation(const Installation&) = delete;
    Installation& operator=(const Installation&) = delete;
    ~Installation();

   private:
    friend class Simulator;

    static constinit thread_local Installation* newest_;

    Simulator& simulator_;
    Installation* older_;
  };

  Simulator(uint64_t seed, int64_t max_steps);
  ~Simulator();

  // Null outside a simulation.
  static Simulator* Current();

  ExecutorBackend& executor() override { return *BackendOf(executor_); }
  TimerCore& timer() override { return *CoreOf(clocks_.back()->timer()); }
  uint64_t RandomBits() override { return random_(); }

  // Both fail with kFailedPrecondition, which says what is pending, when the
  // goal is out of reach.
  absl::Status RunUntil(absl::FunctionRef<bool()> done) override;
  absl::Status RunUntil(Nanos time);

 private:
  class Queue;

  Queue& queue();
  TaskNode* TakeTask();
  // Runs one task or, with none ready, the next timers that are due by `limit`.
  bool StepBy(Nanos limit);
  absl::Status Diagnose(std::string_view problem);

  const uint64_t seed_;
  const int64_t max_steps_;
  // Unlike the standard distributions, it is the same in every library.
  std::mt19937_64 random_;
  const Executor executor_;
  // One, until the destructor needs more.
  std::vector<std::unique_ptr<ManualClock>> clocks_;
  const Installation installation_{*this};
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_TESTING_SIMULATOR_H_
