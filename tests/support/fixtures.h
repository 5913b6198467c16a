#ifndef ERELONG_TESTS_SUPPORT_FIXTURES_H_
#define ERELONG_TESTS_SUPPORT_FIXTURES_H_

#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/simulation.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/unhandled_errors.h"

namespace erelong {

// Fails on any unhandled error that the test does not take.
class CheckedTest : public testing::Test {
 protected:
  ~CheckedTest() override {
    EXPECT_THAT(unhandled_.Take(), testing::IsEmpty());
  }

  UnhandledErrors unhandled_;
};

// In virtual time. Also fails if a timer entry is left behind.
class SimulatedTest : public CheckedTest {
 protected:
  ~SimulatedTest() override {
    EXPECT_EQ(simulation_.timer().DumpPending(), "");
  }

  Simulation simulation_;
  // Its tasks wait until the simulation is run.
  const Executor queue_ = simulation_.executor();
};

}  // namespace erelong

#endif  // ERELONG_TESTS_SUPPORT_FIXTURES_H_
