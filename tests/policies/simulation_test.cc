#include "erelong/futures/simulation.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/default.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/matchers.h"
#include "erelong/futures/timeout.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/policies/fixture.h"

namespace erelong {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

using SimulationTest = PolicyTest;
using MatchersTest = PolicyTest;

Future<void> Tick(std::shared_ptr<int> ticks) {
  while (true) {
    co_await Try(Sleep(absl::Seconds(1)));
    ++*ticks;
  }
}

// The order in which ten sleepers that wake together run.
std::vector<int> WakeOrder(uint64_t seed) {
  Simulation simulation({.seed = seed});
  std::vector<int> order;
  for (int i = 0; i < 10; ++i) {
    Sleep(absl::Hours(1))
        .Then(DefaultExecutor(), [&order, i] { order.push_back(i); })
        .Detach();
  }
  simulation.Advance(absl::InfiniteDuration());
  EXPECT_EQ(simulation.elapsed(), absl::Hours(1));
  return order;
}

TEST_F(SimulationTest, UnchangedCodeRunsOnThisThreadInVirtualTime) {
  Future<std::thread::id> where =
      Sleep(absl::Hours(1)).Then(DefaultExecutor(), [] {
        return std::this_thread::get_id();
      });
  EXPECT_EQ(*where.BlockingGet(), std::this_thread::get_id());
  EXPECT_EQ(simulation_.elapsed(), absl::Hours(1));
  EXPECT_EQ(&DefaultTimer(), &simulation_.timer());
}

TEST_F(SimulationTest, AdvanceStopsExactlyAtItsLimit) {
  const Future<void> sleep = Sleep(Ms(5)).Then(queue_, [] {});
  simulation_.Advance(Ms(5) - absl::Nanoseconds(1));
  EXPECT_THAT(sleep, IsPending());
  simulation_.Advance(absl::Nanoseconds(1));
  EXPECT_TRUE(sleep.ready());
}

TEST_F(SimulationTest, ReadyTasksRunBeforeTimeMoves) {
  EXPECT_THAT(Within(Async(queue_, [] { return 1; }), absl::Nanoseconds(1)),
              SucceedsWith(1));
  EXPECT_EQ(simulation_.elapsed(), absl::ZeroDuration());
}

TEST_F(SimulationTest, BlockingInATaskOrATimerFailsAsItWouldForReal) {
  const auto block = [] { return Sleep(Ms(1)).BlockingGet(); };
  EXPECT_THAT(Async(queue_, block),
              FailsWith(kFailedPrecondition, HasSubstr("\"simulation\"")));
  EXPECT_THAT(Sleep(Ms(1)).Then(Inline(), block),
              FailsWith(kFailedPrecondition, HasSubstr("the timer")));
  EXPECT_EQ(unhandled_.Take().size(), 2);
}

TEST(Simulation, TheSeedPicksTheOrderAndReplaysIt) {
  std::set<std::vector<int>> orders;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    EXPECT_EQ(WakeOrder(seed), WakeOrder(seed));
    orders.insert(WakeOrder(seed));
  }
  EXPECT_EQ(orders.size(), 20);
}

TEST(Simulation, TwoRunSideBySideOnTwoThreads) {
  const auto replay = [](uint64_t seed, const std::vector<int>& expected) {
    for (int i = 0; i < 100; ++i) EXPECT_EQ(WakeOrder(seed), expected);
  };
  const std::jthread first(replay, 1, WakeOrder(1));
  const std::jthread second(replay, 2, WakeOrder(2));
}

TEST(Simulation, TwoInterleaveOnOneThreadAndEndInAnyOrder) {
  const Timer* real_timer = &DefaultTimer();
  std::optional<Simulation> older(std::in_place);
  std::optional<Simulation> newer(std::in_place);
  const auto older_ticks = std::make_shared<int>();
  const auto newer_ticks = std::make_shared<int>();
  {
    const Future<void> a = older->Enter([&] { return Tick(older_ticks); });
    const Future<void> b = Tick(newer_ticks);
    for (int i = 0; i < 3; ++i) {
      older->Advance(absl::Seconds(10));
      newer->Advance(absl::Seconds(1));
    }
  }
  EXPECT_EQ(*older_ticks, 30);
  EXPECT_EQ(*newer_ticks, 3);
  older.reset();
  EXPECT_EQ(&DefaultTimer(), &newer->timer());
  newer.reset();
  EXPECT_EQ(&DefaultTimer(), real_timer);
}

TEST(Simulation, AFutureThatCanNeverFinishIsReportedAndCancelled) {
  Simulation simulation({.seed = 42});
  auto [promise, future] = MakePromise<void>();
  const Future<void> endless = Sleep(absl::InfiniteDuration());
  const absl::Status status = simulation.Await(std::move(future));
  EXPECT_EQ(status.code(), kFailedPrecondition);
  EXPECT_THAT(status.message(),
              AllOf(HasSubstr("can never finish"), HasSubstr("seed 42"),
                    HasSubstr("simulation_test.cc:")));
  EXPECT_TRUE(promise.cancelled());
}

TEST(Simulation, AnEndlessPeriodicLoopIsReported) {
  Simulation simulation({.max_steps = 100});
  const auto ticks = std::make_shared<int>();
  EXPECT_THAT(
      simulation.Await(Tick(ticks)).message(),
      AllOf(HasSubstr("after 100 steps"), HasSubstr("simulation_test.cc:")));
  EXPECT_THAT(Tick(ticks).BlockingGet().message(),
              HasSubstr("after 100 steps"));
  EXPECT_THAT(Sleep(Ms(1)), Succeeds());
}

TEST(Simulation, AdvanceOutlastsMaxStepsWhileTheClockMoves) {
  Simulation simulation({.max_steps = 100});
  const auto ticks = std::make_shared<int>();
  const Future<void> loop = Tick(ticks);
  simulation.Advance(absl::Hours(1));
  EXPECT_EQ(*ticks, 3600);
}

TEST(SimulationDeathTest, AdvanceThatCannotEndStopsTheProgram) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Simulation simulation({.max_steps = 100});
  const Future<void> loop = Tick(std::make_shared<int>());
  EXPECT_DEATH(simulation.Advance(absl::InfiniteDuration()),
               "no nearer after 100 steps");
  EXPECT_DEATH(Simulation({.max_steps = 0}), "max_steps must be positive");
}

TEST_F(SimulationTest, DestructionFailsWhatIsPendingAndFreesIt) {
  const auto capture = std::make_shared<int>();
  std::vector<absl::StatusCode> codes;
  const auto record = [&](const absl::Status& s) { codes.push_back(s.code()); };
  Executor survivor = Inline();
  {
    Simulation inner;
    survivor = inner.executor();
    Tick(capture).Finally(survivor, record);
    Async(survivor, [capture] { ADD_FAILURE(); }).Finally(Inline(), record);
  }
  EXPECT_THAT(codes, ElementsAre(kUnavailable, kUnavailable));
  EXPECT_EQ(capture.use_count(), 1);
  EXPECT_EQ(survivor.Execute([] {}).code(), kUnavailable);
}

TEST_F(SimulationTest, DestructionReportsALoopThatIgnoresErrors) {
  {
    const Simulation inner;
    Async(Inline(), []() -> Future<void> {
      while (true) (co_await Sleep(Ms(1))).IgnoreError();
    }).Detach();
  }
  const std::vector<absl::Status> errors = unhandled_.Take();
  ASSERT_EQ(errors.size(), 1);
  EXPECT_THAT(errors[0].message(), HasSubstr("never ends"));
}

TEST_F(MatchersTest, EachMatchesOnlyItsOwnState) {
  const Future<int> value = Ready(1);
  const Future<int> error = Failed<int>(absl::NotFoundError("no row"));
  const Future<int> stuck = Backend()();
  const Future<int> consumed;
  EXPECT_THAT(value, AllOf(Succeeds(), SucceedsWith(1), Not(SucceedsWith(2)),
                           Not(IsPending()), Not(FailsWith(kOk))));
  EXPECT_THAT(error, AllOf(FailsWith(kNotFound, "no row"), Not(Succeeds()),
                           Not(SucceedsWith(1)), Not(FailsWith(kAborted)),
                           Not(FailsWith(kNotFound, "other"))));
  EXPECT_THAT(stuck, AllOf(IsPending(), Not(Succeeds()),
                           Not(FailsWith(kFailedPrecondition))));
  EXPECT_THAT(consumed, AllOf(Not(IsPending()), Not(Succeeds())));
}

TEST_F(MatchersTest, TheyWaitAndLeaveTheValueInTheFuture) {
  Future<std::unique_ptr<int>> future =
      Sleep(Ms(1)).Then(queue_, [] { return std::make_unique<int>(7); });
  EXPECT_THAT(future, SucceedsWith(testing::Pointee(7)));
  EXPECT_EQ(**future.BlockingGet(), 7);
  EXPECT_THAT(Ready(std::string("text")), SucceedsWith("text"));
}

TEST_F(MatchersTest, TheyExplainAMismatch) {
  const Future<int> stuck = Backend()();
  testing::StringMatchResultListener listener;
  EXPECT_FALSE(testing::ExplainMatchResult(Succeeds(), stuck, &listener));
  EXPECT_THAT(listener.str(), HasSubstr("can never finish"));
  EXPECT_EQ(testing::PrintToString(stuck), "a pending future");
  EXPECT_EQ(testing::PrintToString(Ready(3)), "a future that succeeded with 3");
  EXPECT_EQ(testing::DescribeMatcher<const Future<int>&>(SucceedsWith(3)),
            "succeeds with a value that is equal to 3");
}

TEST(Matchers, WithoutASimulationTheyWaitForRealThreads) {
  EXPECT_THAT(Sleep(Ms(1)).Then(DefaultExecutor(), [] { return 5; }),
              SucceedsWith(5));
}

}  // namespace
}  // namespace erelong
