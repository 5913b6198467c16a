// Runs a program under every schedule up to a bound.
//
//   const Report report = Explore(+[] { ... }, /*bound=*/2);
//   EXPECT_EQ(report.failure, "") << report.trace;
//
// The program must be deterministic, synchronize only through platform.h, and
// check its results with Require(). Call these on the main thread.

#ifndef ERELONG_TESTS_EXPLORE_ENGINE_EXPLORE_H_
#define ERELONG_TESTS_EXPLORE_ENGINE_EXPLORE_H_

#include <cstdint>
#include <string>
#include <string_view>

namespace erelong::explore {

struct Report {
  int64_t executions = 0;
  // The first thing that went wrong. If nothing did, these three are empty.
  std::string failure;
  std::string schedule;
  std::string trace;
};

// `bound` limits the surprises in one execution. A surprise is a preemption, a
// sleeper's time running out while another thread could run, a load of a stale
// value, a spurious wake-up, or a spurious failure of a weak exchange.
Report Explore(void (*program)(), int bound);

// Runs the one execution that a report's `schedule` names.
Report Replay(void (*program)(), std::string_view schedule);

}  // namespace erelong::explore

#endif  // ERELONG_TESTS_EXPLORE_ENGINE_EXPLORE_H_
