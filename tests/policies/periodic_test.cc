#include "erelong/futures/periodic.h"

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/scope.h"
#include "erelong/timers/manual_clock.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/policies/fixture.h"

namespace erelong {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr ContextKey<int> kUser;

class EveryTest : public PolicyTest {
 protected:
  auto RoundOf(absl::Duration length) {
    return [this, length] {
      starts_.push_back(simulation_.elapsed());
      return Sleep(length);
    };
  }

  std::vector<absl::Duration> starts_;
};

TEST_F(EveryTest, AScopeWaitsForTheWorkThatARoundGaveUpOn) {
  const auto round = [] {
    return WithinOr(Shield([] { return Sleep(Ms(50)); }), Ms(1));
  };
  Scope scope;
  scope.Run([&] { return Every(queue_, Ms(100), round); }).Detach();
  simulation_.Advance(Ms(110));
  EXPECT_THAT(scope.Shutdown(Ms(1)), Succeeds());
  EXPECT_EQ(simulation_.elapsed(), Ms(150));
}

TEST_F(EveryTest, AScopesDestructorWaitsForTheRoundUnderWay) {
  {
    Scope scope;
    const auto round = [] { return Shield([] { return Sleep(Ms(50)); }); };
    scope.Run([&] { return Every(queue_, Ms(100), round); }).Detach();
    simulation_.Advance(Ms(110));
  }
  EXPECT_EQ(simulation_.elapsed(), Ms(150));
}

TEST_F(EveryTest, KeepsTheBeatUntilItIsCancelled) {
  Future<void> every = Every(queue_, Ms(100), RoundOf(Ms(30)));
  simulation_.Advance(Ms(350));
  every.Cancel();
  EXPECT_THAT(every, FailsWith(kCancelled));
  EXPECT_THAT(starts_, ElementsAre(Ms(100), Ms(200), Ms(300)));
}

TEST_F(EveryTest, ARoundThatOutlastsThePeriodIsNotOverlapped) {
  EveryStats last;
  const Future<void> every =
      Every(queue_,
            {.period = Ms(100),
             .first_after = Ms(0),
             .on_round = [&](const absl::Status&,
                             const EveryStats& stats) { last = stats; }},
            RoundOf(Ms(250)));
  simulation_.Advance(Ms(600));
  EXPECT_THAT(starts_, ElementsAre(Ms(0), Ms(300), Ms(600)));
  EXPECT_THAT(last, testing::FieldsAre(2, 0, 4));
}

TEST_F(EveryTest, APauseOfTenPeriodsBringsNoBurst) {
  ManualClock clock;
  const Deadline zero = clock.Now();
  const Future<void> every =
      Every(queue_, {.period = Ms(100), .timer = &clock.timer()},
            [&] { starts_.push_back(clock.Now() - zero); });
  clock.Advance(Ms(1190));
  for (int i = 0; i <= 20; ++i) {
    simulation_.RunUntilIdle();
    clock.Advance(Ms(10));
  }
  EXPECT_THAT(starts_, ElementsAre(Ms(1190), Ms(1290), Ms(1390)));
}

TEST_F(EveryTest, ARoundThatFailsIsReportedAndTheNextComes) {
  const Future<void> every = Every(queue_, Ms(100), Boom);
  simulation_.Advance(Ms(200));
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Boom(), Boom()));
}

#ifdef __cpp_exceptions
TEST_F(EveryTest, ARoundThatThrowsIsReportedAndTheNextComes) {
  const Future<void> every =
      Every(queue_, Ms(100), [] { throw std::runtime_error("round"); });
  simulation_.Advance(Ms(200));
  EXPECT_THAT(unhandled_.Take(), testing::SizeIs(2));
}
#endif

TEST_F(EveryTest, RoundsAreFreeOfTheCallersDeadlineAndValues) {
  int rounds = 0;
  Future<void> every;
  const auto round = [&] {
    rounds += !kUser.Get() && CurrentDeadline() == Deadline::Never();
  };
  EXPECT_THAT(NewRequest().With(kUser, 1).Within(Ms(1)).Run(
                  [&] { every = Every(queue_, Ms(100), round); }),
              Succeeds());
  simulation_.Advance(Ms(300));
  EXPECT_EQ(rounds, 3);
}

TEST_F(EveryTest, AScopeCancelsItAndWaitsForTheRoundUnderWay) {
  Scope scope;
  const auto capture = std::make_shared<int>();
  const auto round = [this, &capture] {
    return Every(queue_, Ms(100), [this, capture] {
      return Backend()().Then(Inline(), [](int) {});
    });
  };
  scope.Run(round).Detach();
  simulation_.Advance(Ms(100));
  calls_.at(0).promise.Set(0);
  simulation_.Advance(Ms(100));
  const Future<void> stopped = scope.Shutdown(Ms(0));
  simulation_.RunUntilIdle();
  EXPECT_TRUE(calls_.at(1).promise.cancelled());
  EXPECT_THAT(stopped, IsPending());
  calls_[1].promise.Set(0);
  EXPECT_THAT(stopped, Succeeds());
  EXPECT_EQ(capture.use_count(), 1);
}

TEST_F(EveryTest, ACoroutineWaitsForARoundThatBorrows) {
  const auto serve = [this]() -> Future<int> {
    int ended = 0;
    const auto round = [&] {
      return Backend()().Handle(Inline(), [&](const Result<int>&) { ++ended; });
    };
    co_await Try(WithinOr(Every(queue_, Ms(100), round), Ms(150)));
    co_return ended;
  };
  const Future<int> result = serve();
  simulation_.Advance(absl::Hours(1));
  EXPECT_THAT(result, IsPending());
  calls_.at(0).promise.Set(0);
  EXPECT_THAT(result, SucceedsWith(1));
}

TEST_F(EveryTest, EndsWhenItsExecutorShutsDown) {
  ThreadPool pool({.name = "gone", .threads = 1});
  pool.Shutdown();
  EXPECT_THAT(Every(pool, Ms(1), [] {}),
              FailsWith(kUnavailable, HasSubstr("gone")));
}

TEST_F(EveryTest, RoundsTakeConstantMemory) {
  constexpr int kRounds = kMany / 10;
  int rounds = 0;
  const Future<void> every = Every(Inline(), Ms(1), [&] { ++rounds; });
  simulation_.Advance(Ms(1000));
  const int64_t before = ResidentBytes();
  simulation_.Advance(Ms(kRounds));
  EXPECT_EQ(rounds, 1000 + kRounds);
  EXPECT_TRUE(kSanitized || ResidentBytes() - before < kRounds * 16);
}

TEST_F(EveryTest, NonsenseOptionsNameTheField) {
  for (const absl::Duration period : {Ms(0), absl::InfiniteDuration()}) {
    EXPECT_THAT(Every(queue_, period, [] {}),
                FailsWith(kInvalidArgument, HasSubstr(".period")));
  }
  EXPECT_THAT(Every(queue_, {.period = Ms(1), .first_after = Ms(-1)}, [] {}),
              FailsWith(kInvalidArgument, HasSubstr(".first_after")));
}

}  // namespace
}  // namespace erelong
