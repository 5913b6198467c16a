#include "erelong/futures/limit.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <random>
#include <stdexcept>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/serial.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/call.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/hedge.h"
#include "erelong/futures/retry.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/manual_clock.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/policies/fixture.h"

namespace erelong {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

using ConcurrencyTest = PolicyTest;
using RateTest = PolicyTest;

TEST_F(ConcurrencyTest, RunsUpToTheLimitAndTheRestInOrder) {
  ConcurrencyLimiter limiter({.max_running = 2});
  std::vector<int> started;
  for (int i = 0; i < 5; ++i) {
    limiter
        .Run(Inline(),
             [&, i] {
               started.push_back(i);
               return Sleep(Ms(10));
             })
        .Detach();
  }
  EXPECT_EQ(limiter.running(), 2);
  EXPECT_EQ(limiter.queued(), 3);
  simulation_.Advance(Ms(10));
  EXPECT_THAT(started, ElementsAre(0, 1, 2, 3));
  simulation_.Advance(Ms(20));
  EXPECT_EQ(started.size(), 5);
  EXPECT_EQ(limiter.running(), 0);
}

TEST_F(ConcurrencyTest, TheQueueIsBoundedByDefault) {
  ConcurrencyLimiter limiter({.max_running = 1});
  for (int i = 0; i < 1001; ++i) limiter.Run(queue_, [] {}).Detach();
  const Future<int> shed = limiter.Run(queue_, Backend());
  EXPECT_TRUE(shed.ready());
  EXPECT_THAT(shed,
              FailsWith(kResourceExhausted,
                        testing::ContainsRegex("max_queued.*limit_test.cc:")));
  EXPECT_EQ(limiter.refused(), 1);
}

TEST_F(ConcurrencyTest, ThePermitIsFreeBeforeTheCallerHears) {
  ConcurrencyLimiter limiter({.max_running = 1, .max_queued = 0});
  const auto run = [&] {
    return limiter.Run(queue_, [] { return Sleep(Ms(1)); });
  };
  EXPECT_THAT(run().Then(Inline(), run), Succeeds());
}

TEST_F(ConcurrencyTest, AWaiterThatIsCancelledOrLateLeavesAtOnce) {
  ConcurrencyLimiter limiter({.max_running = 1});
  const Future<int> holder = limiter.Run(Inline(), Backend());
  const auto capture = std::make_shared<int>();
  Future<void> cancelled = limiter.Run(queue_, [capture] {});
  Future<void> late;
  EXPECT_THAT(
      WithDeadline(Ms(5), [&] { late = limiter.Run(queue_, [capture] {}); }),
      Succeeds());
  EXPECT_EQ(limiter.queued(), 2);
  cancelled.Cancel();
  EXPECT_EQ(limiter.queued(), 1);
  EXPECT_THAT(cancelled, FailsWith(kCancelled));
  EXPECT_THAT(late, FailsWith(kDeadlineExceeded, HasSubstr("limit_test.cc")));
  EXPECT_EQ(simulation_.elapsed(), Ms(5));
  EXPECT_EQ(limiter.queued(), 0);
  EXPECT_EQ(capture.use_count(), 1);
}

TEST_F(ConcurrencyTest, APermitGivenToACancelledWaiterGoesToTheNext) {
  ConcurrencyLimiter limiter({.max_running = 1});
  const Future<int> holder = limiter.Run(Inline(), Backend());
  Future<int> unlucky = limiter.Run(queue_, Backend());
  const Future<int> next = limiter.Run(queue_, [] { return 3; });
  calls_[0].promise.Set(1);
  EXPECT_EQ(limiter.queued(), 1);
  unlucky.Cancel();
  EXPECT_THAT(next, SucceedsWith(3));
  EXPECT_THAT(unlucky, FailsWith(kCancelled));
  EXPECT_EQ(calls_.size(), 1);
  EXPECT_EQ(limiter.running(), 0);
}

TEST_F(ConcurrencyTest, ATimedOutCallKeepsItsPermitWhileItRuns) {
  ConcurrencyLimiter limiter({.max_running = 1});
  ConcurrencyLimiter other({.max_running = 1});
  const auto timed = [&] { return Within(Backend()(), Ms(5)); };
  const std::function<Future<int>()> orders[] = {
      [&] { return Within(limiter.Run(queue_, Backend()), Ms(5)); },
      [&] { return limiter.Run(queue_, timed); },
      [&] {
        return limiter.Run(Inline(),
                           [&] { return other.Run(Inline(), timed); });
      }};
  for (const auto& order : orders) {
    EXPECT_THAT(order(), FailsWith(kDeadlineExceeded));
    const Future<void> next = limiter.Run(queue_, [] {});
    simulation_.Advance(absl::Hours(1));
    EXPECT_THAT(next, IsPending());
    EXPECT_TRUE(calls_.back().promise.cancelled());
    calls_.back().promise.Set(1);
    EXPECT_THAT(next, Succeeds());
  }
  EXPECT_EQ(limiter.running() + other.running(), 0);
}

TEST_F(ConcurrencyTest, AbandonedWorkCountsWithWhatItGoesOnToAwait) {
  ConcurrencyLimiter limiter({.max_running = 1});
  const auto two_calls = [&] {
    const auto second = [&](const Result<int>&) { return Backend()(); };
    return Within(Backend()().Handle(queue_, second), Ms(5));
  };
  EXPECT_THAT(limiter.Run(queue_, two_calls), FailsWith(kDeadlineExceeded));
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(limiter.running(), 1);
    calls_.at(i).promise.Set(0);
    simulation_.RunUntilIdle();
  }
  EXPECT_EQ(limiter.running(), 0);
}

TEST_F(ConcurrencyTest, CallsThatStartEachOtherStayInTheirScope) {
  ConcurrencyLimiter limiter({.max_running = 1});
  Scope scope;
  int polls = 0;
  const std::function<void()> poll = [&] {
    if (++polls == 1000) return Backend()().Detach();
    limiter.Run(queue_, poll).Detach();
  };
  scope.Run(poll).Detach();
  simulation_.RunUntilIdle();
  EXPECT_EQ(limiter.running(), 0);
  scope.Cancel();
  EXPECT_TRUE(calls_.at(0).promise.cancelled());
}

TEST_F(ConcurrencyTest, WorkAbandonedInsideAScopeKeepsItsPermit) {
  ConcurrencyLimiter limiter({.max_running = 1});
  Scope scope;
  const auto timed = [&] { return Within(Backend()(), Ms(5)); };
  EXPECT_THAT(limiter.Run(queue_, [&] { return scope.Run(timed); }),
              FailsWith(kDeadlineExceeded));
  EXPECT_EQ(limiter.running(), 1);
  calls_.at(0).promise.Set(0);
  EXPECT_EQ(limiter.running(), 0);
}

TEST_F(ConcurrencyTest, RoundsUnderAScopeTakeConstantMemory) {
  constexpr int kRounds = kMany / 20;
  for (const int max_running : {1, 2}) {
    ConcurrencyLimiter limiter({.max_running = max_running});
    Scope scope;
    int rounds = 0;
    int64_t growth = 0;
    const std::function<void()> round = [&] {
      if (++rounds == 1000) growth -= ResidentBytes();
      if (rounds == kRounds) {
        growth += ResidentBytes();
      } else {
        scope.Run([&] { return limiter.Run(queue_, round); }).Detach();
      }
    };
    round();
    simulation_.RunUntilIdle();
    EXPECT_EQ(rounds, kRounds);
    EXPECT_TRUE(kSanitized || growth < kRounds * 32) << growth;
  }
}

TEST_F(ConcurrencyTest, BackgroundWorkHoldsNoPermit) {
  ConcurrencyLimiter limiter({.max_running = 1});
  const auto start_background_work = [&] {
    Backend()().Detach();
    return Within(Shield(Backend()), Ms(1));
  };
  EXPECT_THAT(limiter.Run(queue_, start_background_work),
              FailsWith(kDeadlineExceeded));
  EXPECT_EQ(limiter.running(), 0);
}

TEST_F(ConcurrencyTest, AScopeCancelsAndAwaitsWhatRunsInsideIt) {
  ConcurrencyLimiter limiter({.max_running = 1});
  Scope scope;
  const auto detach = [&] { Backend()().Detach(); };
  EXPECT_THAT(scope.Run([&] { return limiter.Run(queue_, detach); }),
              Succeeds());
  scope.Cancel();
  EXPECT_TRUE(calls_.at(0).promise.cancelled());
  const Future<void> joined = scope.Join();
  EXPECT_THAT(joined, IsPending());
  calls_[0].promise.Set(0);
  EXPECT_THAT(joined, Succeeds());
}

TEST_F(ConcurrencyTest, AMillionInlineWaitersTakeConstantStack) {
  ConcurrencyLimiter limiter({.max_running = 1, .max_queued = kMany});
  const Future<int> holder = limiter.Run(Inline(), Backend());
  int in_order = 0;
  for (int i = 0; i < kMany; ++i) {
    limiter.Run(Inline(), [&, i] { in_order += in_order == i; }).Detach();
  }
  calls_[0].promise.Set(0);
  EXPECT_EQ(in_order, kMany);
  EXPECT_EQ(limiter.running(), 0);
}

TEST_F(RateTest, SpacesCallsAfterABurst) {
  RateLimiter limiter({.per_second = 10, .burst = 2});
  for (int i = 0; i < 4; ++i) limiter.Run(queue_, Backend()).Detach();
  EXPECT_EQ(limiter.queued(), 2);
  simulation_.Advance(Ms(9000));
  for (int i = 0; i < 3; ++i) limiter.Run(queue_, Backend()).Detach();
  simulation_.Advance(Ms(9000));
  EXPECT_THAT(StartTimes(), ElementsAre(Ms(0), Ms(0), Ms(100), Ms(200),
                                        Ms(9000), Ms(9000), Ms(9100)));
}

TEST_F(RateTest, RoundingDoesNotSkewTheRate) {
  RateLimiter limiter({.per_second = 3e8});
  for (int i = 0; i < 901; ++i) limiter.Run(Inline(), Backend()).Detach();
  simulation_.Advance(Ms(1));
  EXPECT_NEAR(absl::ToInt64Nanoseconds(calls_.at(900).started), 3000, 1);
}

TEST_F(RateTest, ExtremeRatesDoNotOverflow) {
  RateLimiter slowest(
      {.per_second = 1e-9, .burst = std::numeric_limits<int>::max()});
  RateLimiter fastest(
      {.per_second = std::numeric_limits<double>::infinity(), .max_queued = 0});
  for (int i = 0; i < 10; ++i) {
    EXPECT_THAT(slowest.Run(Inline(), [] {}), Succeeds());
    EXPECT_THAT(fastest.Run(Inline(), [] {}), Succeeds());
  }
  EXPECT_EQ(simulation_.elapsed(), Ms(0));
}

TEST_F(RateTest, ShedsWhatTheQueueCannotHold) {
  for (const int max_queued : {0, 1, 3}) {
    RateLimiter limiter({.per_second = 1, .max_queued = max_queued});
    for (int i = 0; i <= max_queued; ++i) limiter.Run(Inline(), [] {}).Detach();
    const Future<int> shed = limiter.Run(Inline(), Backend());
    EXPECT_TRUE(shed.ready());
    EXPECT_EQ(limiter.queued(), max_queued);
    EXPECT_EQ(limiter.refused(), 1);
    EXPECT_THAT(
        shed, FailsWith(kResourceExhausted,
                        testing::ContainsRegex("max_queued.*limit_test.cc:")));
    simulation_.Advance(absl::InfiniteDuration());
  }
}

TEST_F(RateTest, WaitersMoveUpWhenOthersLeave) {
  RateLimiter limiter({.per_second = 10});
  std::array<Future<int>, 4> futures;
  for (Future<int>& future : futures) future = limiter.Run(Inline(), Backend());
  simulation_.Advance(Ms(50));
  futures[2] = {};
  futures[1] = {};
  EXPECT_EQ(limiter.queued(), 1);
  simulation_.Advance(absl::Hours(1));
  EXPECT_THAT(StartTimes(), ElementsAre(Ms(0), Ms(100)));
}

TEST_F(RateTest, ASlotGivenToACancelledCallGoesToTheNext) {
  RateLimiter limiter({.per_second = 10});
  Future<int> unlucky = limiter.Run(queue_, Backend());
  const Future<int> second = limiter.Run(queue_, Backend());
  const Future<int> third = limiter.Run(queue_, Backend());
  unlucky.Cancel();
  EXPECT_THAT(unlucky, FailsWith(kCancelled));
  simulation_.Advance(absl::Hours(1));
  EXPECT_THAT(StartTimes(), ElementsAre(Ms(0), Ms(100)));
}

TEST_F(RateTest, CallsStartApartAfterTheirExecutorStalls) {
  RateLimiter limiter({.per_second = 10});
  ManualClock clock;
  std::vector<absl::Duration> starts;
  const Deadline zero = clock.Now();
  const auto run = [&] {
    return limiter.Run(queue_, [&] { starts.push_back(clock.Now() - zero); });
  };
  for (int i = 0; i < 4; ++i) WithTimer(clock.timer(), run).Detach();
  for (int now = 1; now <= 2000; ++now) {
    clock.Advance(Ms(1));
    if (now >= 1000) simulation_.RunUntilIdle();
  }
  EXPECT_THAT(starts, ElementsAre(Ms(1000), Ms(1100), Ms(1200), Ms(1300)));
}

TEST_F(RateTest, AWaiterBehindAStalledCallLeavesAtItsDeadline) {
  RateLimiter limiter({.per_second = 10});
  ManualClock clock;
  Future<void> stalled;
  Future<void> late;
  WithTimer(clock.timer(), [&] {
    stalled = limiter.Run(queue_, [] {});
    WithDeadline(Ms(500), [&] { late = limiter.Run(queue_, [] {}); }).Detach();
  }).Detach();
  clock.Advance(Ms(500));
  ASSERT_TRUE(late.ready());
  EXPECT_TRUE(IsShed(late.BlockingGet()));
  EXPECT_THAT(stalled, Succeeds());
}

TEST_F(RateTest, FailsNowIfTheNextSlotIsPastTheDeadline) {
  RateLimiter limiter({.per_second = 1});
  const auto run = [&] { return limiter.Run(queue_, [] {}); };
  EXPECT_THAT(run(), Succeeds());
  EXPECT_THAT(WithDeadline(Ms(999), run), FailsWith(kDeadlineExceeded));
  EXPECT_EQ(simulation_.elapsed(), Ms(0));
  EXPECT_THAT(WithDeadline(Ms(1001), run), Succeeds());
}

TEST_F(RateTest, MayOutliveASimulation) {
  RateLimiter limiter({.per_second = 1});
  simulation_.Advance(absl::Hours(1));
  EXPECT_THAT(limiter.Run(Inline(), [] {}), Succeeds());
  Simulation next;
  EXPECT_THAT(limiter.Run(Inline(), [] {}), Succeeds());
  EXPECT_EQ(next.elapsed(), absl::Seconds(1));
}

TEST_F(RateTest, InlineWaitersThatAreDueTogetherTakeConstantStack) {
  RateLimiter limiter({.per_second = 1e15, .max_queued = kMany});
  int in_order = 0;
  for (int i = 0; i < kMany / 10; ++i) {
    limiter.Run(Inline(), [&, i] { in_order += in_order == i; }).Detach();
  }
  EXPECT_EQ(in_order, 1);
  simulation_.Advance(absl::Nanoseconds(1));
  EXPECT_EQ(in_order, kMany / 10);
}

TEST_F(PolicyTest, NonsenseLimitsNameTheField) {
  const auto expect_invalid = [&](auto&& limiter, const char* field) {
    EXPECT_EQ(limiter.status().code(), kInvalidArgument);
    EXPECT_THAT(limiter.Run(Inline(), Backend()),
                FailsWith(kInvalidArgument, HasSubstr(field)));
    EXPECT_EQ(limiter.queued() + limiter.refused(), 0);
  };
  expect_invalid(ConcurrencyLimiter({.max_running = 0}), ".max_running");
  expect_invalid(ConcurrencyLimiter({.max_running = 1, .max_queued = -1}),
                 ".max_queued");
  for (const double rate :
       {0.0, -1.0, std::numeric_limits<double>::quiet_NaN()}) {
    expect_invalid(RateLimiter({.per_second = rate}), ".per_second");
  }
  expect_invalid(RateLimiter({.per_second = 1, .burst = 0}), ".burst");
  expect_invalid(RateLimiter({.per_second = 1, .max_queued = -1}),
                 ".max_queued");
}

// What both limiters promise. Each admits one call at first.
template <typename Limiter>
class LimiterTest : public PolicyTest {
 protected:
  LimiterTest() : limiter_(new Limiter({1})) {}

  std::unique_ptr<Limiter> limiter_;
};

using Limiters = testing::Types<ConcurrencyLimiter, RateLimiter>;
TYPED_TEST_SUITE(LimiterTest, Limiters);

TYPED_TEST(LimiterTest, MayBeDestroyedWithWorkInFlight) {
  const auto second = [] { return Sleep(absl::Seconds(1)); };
  std::array<Future<void>, 3> futures;
  for (Future<void>& future : futures) {
    future = this->limiter_->Run(this->queue_, second);
  }
  this->limiter_.reset();
  EXPECT_THAT(futures.back(), Succeeds());
  EXPECT_EQ(this->simulation_.elapsed(), absl::Seconds(3));
}

TYPED_TEST(LimiterTest, MayBeDestroyedByItsOwnCall) {
  EXPECT_THAT(this->limiter_->Run(Inline(), [&] { this->limiter_.reset(); }),
              Succeeds());
}

TYPED_TEST(LimiterTest, ACoroutineKeepsItsMoveOnlyCaptures) {
  for (int i = 0; i < 2; ++i) {
    auto fn = [value = std::make_unique<int>(i)]() -> Future<int> {
      co_await Try(Sleep(Ms(1)));
      co_return *value;
    };
    EXPECT_THAT(this->limiter_->Run(this->queue_, std::move(fn)),
                SucceedsWith(i));
  }
}

TYPED_TEST(LimiterTest, AQueuedInlineCoroutineKeepsItsCallersExecutor) {
  const Future<void> holder =
      this->limiter_->Run(Inline(), [] { return Sleep(Ms(1)); });
  const Executor caller = Serial(this->queue_);
  const auto resumes_at_home = [&]() -> Future<bool> {
    co_await Try(Sleep(Ms(1)));
    co_return CurrentExecutor() == caller;
  };
  EXPECT_THAT(
      Async(caller,
            [&] { return this->limiter_->Run(Inline(), resumes_at_home); }),
      SucceedsWith(true));
}

TYPED_TEST(LimiterTest, ACoroutineWaitsForAnAbandonedCallThatBorrows) {
  const auto serve = [this]() -> Future<bool> {
    bool ended = false;
    const auto call = [&]() -> Future<void> {
      (co_await this->Backend()()).IgnoreError();
      ended = true;
    };
    const Future<void> holder = this->limiter_->Run(this->queue_, [] {});
    co_await Try(WithinOr(this->limiter_->Run(this->queue_, call), Ms(2000)));
    co_return ended;
  };
  const Future<bool> result = serve();
  this->simulation_.Advance(absl::Hours(1));
  EXPECT_THAT(result, IsPending());
  this->calls_.at(0).promise.Set(0);
  EXPECT_THAT(result, SucceedsWith(true));
}

TYPED_TEST(LimiterTest, ACallThatNeverStartsCostsNothing) {
  ThreadPool pool({.name = "gone", .threads = 1});
  pool.Shutdown();
  const auto run = [&] { return this->limiter_->Run(Inline(), [] {}); };
  EXPECT_THAT(this->limiter_->Run(pool, [] {}), FailsWith(kUnavailable));
  EXPECT_THAT(WithDeadline(Ms(0), run), FailsWith(kDeadlineExceeded));
  EXPECT_THAT(run(), Succeeds());
  EXPECT_EQ(this->simulation_.elapsed(), Ms(0));
}

TYPED_TEST(LimiterTest, CallsAndDestructorsMayUseTheLimiter) {
  int runs = 0;
  const auto again = [&](void* /*unused*/) {
    this->limiter_->Run(Inline(), [&] { ++runs; }).Detach();
  };
  Future<void> dropped;
  const auto outer = [&] {
    again(nullptr);
    dropped = this->limiter_->Run(
        Inline(), [guard = std::shared_ptr<void>(nullptr, again)] {});
    dropped = {};
  };
  EXPECT_THAT(this->limiter_->Run(this->queue_, outer), Succeeds());
  this->simulation_.Advance(absl::InfiniteDuration());
  EXPECT_EQ(runs, 2);
}

TYPED_TEST(LimiterTest, AScopeCancelsItsWaiters) {
  const Future<int> holder = this->limiter_->Run(Inline(), this->Backend());
  Scope scope;
  for (int i = 0; i < 100; ++i) {
    scope.Run([&] { return this->limiter_->Run(Inline(), this->Backend()); })
        .Detach();
  }
  scope.Cancel();
  EXPECT_EQ(this->limiter_->queued(), 0);
  EXPECT_THAT(scope.Join(), Succeeds());
  EXPECT_EQ(this->calls_.size(), 1);
}

#ifdef __cpp_exceptions
TYPED_TEST(LimiterTest, AnExceptionBecomesAnErrorAndBlocksNobody) {
  const auto throws = [] { throw std::runtime_error("call"); };
  for (int i = 0; i < 2; ++i) {
    EXPECT_THAT(this->limiter_->Run(this->queue_, throws),
                FailsWith(kUnknown, "call"));
  }
}
#endif

// Thirty requests through all four policies and a deadline, in each of the 120
// orders, to a backend that is slow, fails and ignores cancellation.
TEST_F(PolicyTest, PoliciesNestInAnyOrder) {
  using Fn = std::function<Future<int>()>;
  enum Layer : uint8_t { kRetry, kHedge, kDeadline, kRate, kConcurrency };
  std::array order = {kRetry, kHedge, kDeadline, kRate, kConcurrency};
  uint64_t seed = 0;
  int successes = 0;
  do {
    SCOPED_TRACE(++seed);
    Simulation simulation({.seed = seed});
    std::mt19937_64 random(seed);
    const Executor executor = seed % 3 == 0 ? Inline() : simulation.executor();
    ConcurrencyLimiter concurrency({.max_running = 3, .max_queued = 10});
    RateLimiter rate({.per_second = 100, .max_queued = 10});
    const auto capture = std::make_shared<int>();
    int in_backend = 0;
    Fn fn = [&, capture] {
      auto [promise, future] = MakePromise<int>();
      ++in_backend;
      const auto answer = [&, promise = promise] {
        // Each call that is still running is covered by a permit.
        EXPECT_GT(concurrency.running(), 0);
        EXPECT_TRUE(order.front() != kConcurrency || in_backend <= 3);
        --in_backend;
        promise.Set(random() % 3 ? Result<int>(1) : absl::UnavailableError(""));
      };
      EXPECT_TRUE(simulation.timer().Schedule(Ms(random() % 99), answer).ok());
      return std::move(future);
    };
    for (const Layer layer : order) {
      fn = [&, layer, inner = std::move(fn)] {
        if (layer == kRetry) {
          return Retry(executor, {.attempt_timeout = Ms(80)}, inner);
        }
        if (layer == kHedge) return Hedge(executor, {.delay = Ms(30)}, inner);
        if (layer == kDeadline) return WithDeadline(Ms(200), inner);
        if (layer == kRate) return rate.Run(executor, inner);
        return concurrency.Run(executor, inner);
      };
    }
    int answers = 0;
    for (int i = 0; i < 30; ++i) {
      Within(fn(), Ms(random() % 500))
          .Finally(Inline(), [&](const Result<int>& result) {
            ++answers;
            successes += result.ok();
          });
      simulation.Advance(Ms(random() % 40));
    }
    simulation.Advance(absl::InfiniteDuration());
    fn = nullptr;
    EXPECT_EQ(answers, 30);
    EXPECT_EQ(concurrency.running() + concurrency.queued() + rate.queued(), 0);
    EXPECT_EQ(capture.use_count(), 1);
  } while (std::ranges::next_permutation(order).found);
  EXPECT_GT(successes, 120 * 5);
}

}  // namespace
}  // namespace erelong
