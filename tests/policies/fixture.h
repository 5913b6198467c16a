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

namespace erelong {

using enum absl::StatusCode;

// Enough rounds to overflow the stack if each took a frame.
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
inline constexpr int kMany = 50'000;
#else
inline constexpr int kMany = 1'000'000;
#endif

inline absl::Duration Ms(int64_t count) { return absl::Milliseconds(count); }

// Runs in virtual time, and fails if a timer or an unhandled error is left.
class SimulatedTest : public testing::Test {
 protected:
  // A call that the test answers, and that ignores cancellation.
  struct Call {
    Promise<int> promise;
    absl::Duration started;
    absl::Duration budget;
  };

  ~SimulatedTest() override {
    for (const Call& call : calls_) call.promise.Set(0);
    simulation_.RunUntilIdle();
    EXPECT_EQ(simulation_.timer().DumpPending(), "");
    EXPECT_THAT(unhandled_, testing::IsEmpty());
    SetUnhandledErrorHandler(std::move(outer_handler_));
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

  Simulation simulation_;
  const Executor executor_ = simulation_.executor();
  std::deque<Call> calls_;
  std::vector<absl::Status> unhandled_;

 private:
  UnhandledErrorHandler outer_handler_ = SetUnhandledErrorHandler(
      [this](const absl::Status& error) { unhandled_.push_back(error); });
};

}  // namespace erelong

#endif  // ERELONG_TESTS_POLICIES_FIXTURE_H_
