// RunLoop: an executor with no thread of its own. A thread lends it one.
//
//   int main() {
//     erelong::RunLoop loop;
//     absl::StatusOr<Page> page = loop.Run([] { return Serve(); });
//     ...
//   }
//
// Tasks run one at a time, in order, and only inside a call of the methods
// below. Until then they wait, in a queue with no bound.
//
// All methods are thread-safe, but only one call drives the loop at a time.

#ifndef ERELONG_EXECUTORS_RUN_LOOP_H_
#define ERELONG_EXECUTORS_RUN_LOOP_H_

#include <concepts>
#include <source_location>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "erelong/executors/executor.h"
#include "erelong/executors/internal/owner.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/executors/stats.h"

namespace erelong {

// Has Execute(), and converts to Executor.
class RunLoop : public internal::ExecutorOwner {
 public:
  // `name` appears in errors and traces.
  explicit RunLoop(std::string name = "run_loop");

  // Calls Shutdown().
  ~RunLoop();

  // Each way to run fails with kFailedPrecondition if the loop is being run
  // already, or if it would sleep where BlockingGet() may not. A future is then
  // cancelled. So it is, with kUnavailable, if the loop shuts down first.

  // Runs tasks until `future` is ready, and gives its result.
  template <internal::FutureLike F>
  auto Run(F future,
           std::source_location site = std::source_location::current()) {
    return Run([&] { return std::move(future); }, site);
  }

  // The same for the future of `fn()`, which is called as if it were a task. So
  // the coroutines that it starts resume on this loop.
  template <std::invocable Fn>
    requires internal::FutureLike<std::invoke_result_t<Fn>>
  auto Run(Fn&& fn, std::source_location site = std::source_location::current())
      -> decltype(std::forward<Fn>(fn)().BlockingGet()) {
    std::invoke_result_t<Fn> future;
    absl::Status status = Drive(
        [&] {
          future = std::forward<Fn>(fn)();
          if (future.ready()) return;
          // The stage only wakes the loop.
          future = std::move(future).Observe(*this, [](const auto&) {}, site);
        },
        [&] { return future.ready(); });
    if (!status.ok()) return status;
    return future.BlockingGet();
  }

  // Runs tasks until Shutdown() is called, and none is left.
  absl::Status RunUntilShutdown();

  // Runs as many tasks as are queued now, and never sleeps. That suits a
  // program with a loop of its own, such as one that draws frames.
  absl::Status RunQueued();

  // Refuses new tasks with kUnavailable, and returns once the accepted ones
  // have run: here, unless another thread is running the loop. Called by one of
  // its tasks, it returns at once and the others run afterwards.
  void Shutdown();

  ExecutorStats stats() const;

 private:
  class Backend;

  // Calls `start`, and runs tasks until `done()`.
  absl::Status Drive(absl::FunctionRef<void()> start,
                     absl::FunctionRef<bool()> done);
};

}  // namespace erelong

#endif  // ERELONG_EXECUTORS_RUN_LOOP_H_
