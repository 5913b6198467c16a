#ifndef ERELONG_TESTS_POLICIES_FIXTURE_H_
#define ERELONG_TESTS_POLICIES_FIXTURE_H_

#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "absl/base/config.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/future.h"
#include "erelong/futures/matchers.h"
#include "erelong/futures/simulation.h"
#include "erelong/futures/timeout.h"
#include "gmock/gmock.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace erelong {

using enum absl::StatusCode;

// Enough rounds to overflow the stack if each took a frame.
inline constexpr int kMany = Scaled(1'000'000);

class PolicyTest : public SimulatedTest {
 protected:
  // A call that the test answers, and that ignores cancellation.
  struct Call {
    Promise<int> promise;
    absl::Duration started;
    absl::Duration budget;
  };

  ~PolicyTest() override {
    for (const Call& call : calls_) call.promise.Set(0);
    simulation_.RunUntilIdle();
  }

  // A function that adds to `calls_`.
  auto Backend() {
    return [this] {
      auto [promise, future] = MakePromise<int>();
      calls_.push_back(
          {promise, simulation_.elapsed(), CurrentDeadline().remaining()});
      return std::move(future);
    };
  }

  std::vector<absl::Duration> StartTimes() const {
    std::vector<absl::Duration> times;
    times.reserve(calls_.size());
    for (const Call& call : calls_) times.push_back(call.started);
    return times;
  }

  std::deque<Call> calls_;
};

}  // namespace erelong

#endif  // ERELONG_TESTS_POLICIES_FIXTURE_H_
