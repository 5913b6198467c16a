#include "erelong/futures/internal/testing/simulator.h"

#include <cstddef>
#include <mutex>
#include <string>
#include <utility>

#include "absl/debugging/leak_check.h"
#include "absl/log/absl_check.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "erelong/base/spin_lock.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/executors/internal/refusals.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/timers/internal/timer_core.h"

namespace erelong::internal {

// Thread-safe, since a real thread may complete a simulated chain.
class Simulator::Queue final : public ExecutorBackend {
 public:
  // While it closes, it takes only the tasks that must run.
  enum class State : uint8_t { kOpen, kClosing, kClosed };

  absl::Status Enqueue(TaskNode* task, Admission admission) noexcept override {
    const std::lock_guard lock(lock_);
    if (state_ == State::kClosed ||
        (state_ == State::kClosing && admission == Admission::kBounded)) {
      return ShutDownError(name());
    }
    tasks_.push_back(task);
    return absl::OkStatus();
  }

  std::string_view name() const override { return "simulation"; }

  size_t size() {
    const std::lock_guard lock(lock_);
    return tasks_.size();
  }

  // The queue must not be empty.
  TaskNode* Take(uint64_t choice) {
    const std::lock_guard lock(lock_);
    TaskNode* task =
        std::exchange(tasks_[choice % tasks_.size()], tasks_.back());
    tasks_.pop_back();
    return task;
  }

  void Become(State state) {
    const std::lock_guard lock(lock_);
    state_ = state;
  }

 private:
  SpinLock lock_;
  std::vector<TaskNode*> tasks_;
  State state_ = State::kOpen;
};

constinit thread_local Simulator::Installation*
    Simulator::Installation::newest_ = nullptr;

Simulator::Installation::Installation(Simulator& simulation)
    : simulator_(simulation), older_(std::exchange(newest_, this)) {
  thread_state.simulation = &simulation;
}

Simulator::Installation::~Installation() {
  Installation** link = &newest_;
  for (; *link != this; link = &(*link)->older_) {
    ABSL_CHECK(*link != nullptr) << "erelong: a Simulation must be destroyed "
                                    "on the thread that created it";
  }
  *link = older_;
  thread_state.simulation = Current();
}

Simulator* Simulator::Current() {
  const Installation* newest = Installation::newest_;
  return newest != nullptr ? &newest->simulator_ : nullptr;
}

Simulator::Simulator(uint64_t seed, int64_t max_steps)
    : seed_(seed),
      max_steps_(max_steps),
      random_(seed),
      executor_(HandleTo(new Queue)) {
  ABSL_CHECK_GT(max_steps, 0) << "SimulationOptions.max_steps must be positive";
  clocks_.push_back(std::make_unique<ManualClock>());
}

// A closed timer or executor fails each wait at once, so a loop that ignores
// errors would spin here for ever. Instead each round fails only what is
// pending, and what that starts waits for the next round, on a new clock.
Simulator::~Simulator() {
  constexpr int kMaxRounds = 100;
  const Installation installed(*this);
  queue().Become(Queue::State::kClosing);
  for (int round = 0; queue().size() + timer().shard_counts().pending > 0;
       ++round) {
    if (round == kMaxRounds) {
      ReportUnhandledError(
          Diagnose("work that ignores kUnavailable never ends, and is leaked"));
      absl::IgnoreLeak(clocks_.back().release());
      queue().Become(Queue::State::kClosed);
      return;
    }
    TimerCore& old_timer = timer();
    clocks_.push_back(std::make_unique<ManualClock>());
    timer().MoveClockTo(old_timer.Now());
    std::vector<TaskNode*> tasks(queue().size());
    for (TaskNode*& task : tasks) task = TakeTask();
    old_timer.Close();
    const ScopedExecutor scope(&executor());
    for (TaskNode* task : tasks) {
      // Later tasks only handle the failures of the first round.
      round == 0 ? task->Abandon(ShutDownError(queue().name())) : task->Run();
    }
  }
  queue().Become(Queue::State::kClosed);
  // Another thread may have queued these since the last round.
  while (TaskNode* task = TakeTask())
    task->Abandon(ShutDownError(queue().name()));
}

Simulator::Queue& Simulator::queue() { return static_cast<Queue&>(executor()); }

TaskNode* Simulator::TakeTask() {
  return queue().size() > 0 ? queue().Take(random_()) : nullptr;
}

bool Simulator::StepBy(Nanos limit) {
  if (TaskNode* task = TakeTask()) {
    const ScopedExecutor scope(&executor());
    task->Run();
    return true;
  }
  // As on a real timer's thread, a callback may not block.
  const bool served = std::exchange(thread_state.serves_timer, true);
  // Timers that are due together fire together, so that the seed orders the
  // tasks that they queue. The count bounds those that schedule themselves.
  int64_t left = timer().shard_counts().pending;
  const bool fired = timer().FireNext(limit);
  while (fired && --left > 0 && timer().FireNext(timer().Now())) {
  }
  thread_state.serves_timer = served;
  return fired;
}

absl::Status Simulator::RunUntil(absl::FunctionRef<bool()> done) {
  const Installation installed(*this);
  for (int64_t steps = 0;; ++steps) {
    RunDeferred();
    if (done()) return absl::OkStatus();
    if (steps == max_steps_) {
      return Diagnose(absl::StrCat(
          "the future has not finished after ", steps,
          " steps: a loop never ends, or SimulationOptions.max_steps is too "
          "low"));
    }
    if (!StepBy(kNever)) {
      return Diagnose(
          "the future can never finish: no task is ready and no timer will "
          "fire, so it waits for a promise that nothing sets, or for a real "
          "thread");
    }
  }
}

absl::Status Simulator::RunUntil(Nanos time) {
  const Installation installed(*this);
  Nanos now = timer().Now();
  for (int64_t steps = 1; StepBy(time); ++steps) {
    // Steps that move the clock bring a finite goal nearer.
    if (std::exchange(now, timer().Now()) != timer().Now() && time != kNever) {
      steps = 0;
    }
    if (steps > max_steps_) {
      return Diagnose(absl::StrCat(
          "the time to advance to is no nearer after ", max_steps_,
          " steps: a loop never ends, or SimulationOptions.max_steps is too "
          "low"));
    }
  }
  if (time != kNever) timer().MoveClockTo(time);
  return absl::OkStatus();
}

absl::Status Simulator::Diagnose(std::string_view problem) {
  const std::string timers = clocks_.back()->timer().DumpPending();
  return absl::FailedPreconditionError(
      absl::StrCat(problem, " (simulation with seed ", seed_, ", after ",
                   absl::FormatDuration(absl::Nanoseconds(timer().Now())),
                   ", with ", queue().size(), " tasks ready)",
                   timers.empty() ? "" : "; pending timers:\n", timers));
}

}  // namespace erelong::internal
