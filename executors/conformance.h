// The tests that every executor should pass, for use on your own:
//
//   INSTANTIATE_TEST_SUITE_P(
//       Loop, ExecutorConformance,
//       testing::Values(erelong::ExecutorKind{.name = "loop", .start = [] {
//         auto loop = std::make_shared<EventLoop>();
//         return erelong::RunningExecutor{
//             .executor = MakeLoopExecutor(*loop),
//             .shutdown = [loop] { loop->StopAndJoin(); }};
//       }}),
//       testing::PrintToStringParamName());
//
// Put this in `namespace erelong`, or after `using
// erelong::ExecutorConformance`, in a cc_test that depends on
// @erelong//executors:conformance.

#ifndef ERELONG_EXECUTORS_CONFORMANCE_H_
#define ERELONG_EXECUTORS_CONFORMANCE_H_

#include <functional>
#include <ostream>
#include <string>

#include "erelong/executors/executor.h"
#include "gtest/gtest.h"

namespace erelong {

struct RunningExecutor {
  Executor executor;

  // Makes the executor refuse new tasks with kUnavailable, and returns once
  // each accepted one has run or been dropped. It is called once and then
  // destroyed, so it may own what the executor needs. Null if it never stops.
  std::function<void()> shutdown = nullptr;
};

struct ExecutorKind {
  // Letters, digits and underscores, for the names of the tests.
  std::string name;

  // Makes a new executor for each test. It must run tasks with no help from the
  // test's thread.
  std::function<RunningExecutor()> start;

  // It runs one task at a time, and each thread's tasks in order.
  bool serial = false;

  // It refuses tasks while too many wait: at most 100,000.
  bool bounded = false;

  // Its shutdown may destroy accepted tasks in place of running them.
  bool drops_on_shutdown = false;

  friend void PrintTo(const ExecutorKind& kind, std::ostream* out) {
    *out << kind.name;
  }
};

class ExecutorConformance : public testing::TestWithParam<ExecutorKind> {
 protected:
  ExecutorConformance() : running_(GetParam().start()) {}
  ~ExecutorConformance() override { Shutdown(); }

  const Executor& executor() const { return running_.executor; }
  bool can_shut_down() const { return running_.shutdown != nullptr; }
  void Shutdown();

 private:
  RunningExecutor running_;
};

}  // namespace erelong

#endif  // ERELONG_EXECUTORS_CONFORMANCE_H_
