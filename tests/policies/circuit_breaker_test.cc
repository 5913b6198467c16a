#include "erelong/futures/circuit_breaker.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/limit.h"
#include "erelong/futures/scope.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/policies/fixture.h"

namespace erelong {
namespace {

using ::testing::HasSubstr;
using enum CircuitState;

constexpr absl::Duration kOpenFor = absl::Seconds(5);

class BreakerTest : public PolicyTest {
 protected:
  static void Answer(CircuitBreaker& breaker, absl::StatusCode code,
                     int times = 1) {
    for (int i = 0; i < times; ++i) {
      absl::Status status(code, "backend");
      EXPECT_EQ(breaker.Run(Inline(), [&] { return status; }).BlockingGet(),
                status);
    }
  }

  void HalfOpen(CircuitBreaker& breaker) {
    Answer(breaker, kUnavailable);
    simulation_.Advance(kOpenFor);
    ASSERT_EQ(breaker.state(), kHalfOpen);
  }

  CircuitBreaker touchy_{{.min_calls = 1}};
};

TEST_F(BreakerTest, OpensAtTheRateOnceThereAreEnoughCalls) {
  CircuitBreaker breaker;
  Answer(breaker, kOk, 6);
  Answer(breaker, kNotFound, 5);
  Answer(breaker, kUnavailable, 10);
  EXPECT_EQ(breaker.state(), kClosed);
  Answer(breaker, kInternal);
  EXPECT_EQ(breaker.state(), kOpen);
  const absl::Status refusal =
      breaker.Run(queue_, Backend()).BlockingGet().status();
  EXPECT_TRUE(absl::IsUnavailable(refusal) && IsShed(refusal));
  EXPECT_THAT(refusal.message(),
              testing::HasSubstr("circuit_breaker_test.cc:"));
  EXPECT_TRUE(calls_.empty());
  EXPECT_THAT(breaker.stats(), testing::FieldsAre(11, 11, 0, 1, 1));
}

TEST_F(BreakerTest, ForgetsWhatIsOlderThanTheWindow) {
  CircuitBreaker breaker({.min_calls = 3, .window = Ms(1000)});
  for (int i = 0; i < 10; ++i) {
    Answer(breaker, kUnavailable);
    simulation_.Advance(Ms(500));
  }
  Answer(breaker, kUnavailable, 2);
  EXPECT_EQ(breaker.state(), kOpen);
}

TEST_F(BreakerTest, OnlyTheProbesPassOfAThousandCallsAndAllMustSucceed) {
  CircuitBreaker breaker({.min_calls = 1, .probes = 3});
  HalfOpen(breaker);
  for (int i = 0; i < 1000; ++i) {
    breaker.Run(queue_, Backend()).Finally(Inline(), [](const Result<int>&) {});
  }
  simulation_.RunUntilIdle();
  EXPECT_EQ(breaker.stats().refused, 997);
  for (const Call& probe : calls_) {
    EXPECT_EQ(breaker.state(), kHalfOpen);
    probe.promise.Set(1);
  }
  EXPECT_EQ(breaker.state(), kClosed);
}

TEST_F(BreakerTest, AProbeThatFailsOpensItAgain) {
  HalfOpen(touchy_);
  Answer(touchy_, kUnavailable);
  simulation_.Advance(kOpenFor - Ms(1));
  EXPECT_EQ(touchy_.state(), kOpen);
  EXPECT_EQ(touchy_.stats().opened, 2);
}

TEST_F(BreakerTest, ACancelledProbeFreesItsPlaceAtOnce) {
  HalfOpen(touchy_);
  Future<int> probe = touchy_.Run(Inline(), Backend());
  probe.Cancel();
  EXPECT_THAT(probe, FailsWith(kCancelled));
  Answer(touchy_, kOk);
  EXPECT_EQ(touchy_.state(), kClosed);
}

TEST_F(BreakerTest, AProbeThatNeverEndsFailsAtItsLimit) {
  CircuitBreaker breaker({.min_calls = 1,
                          .probe_timeout = Ms(100),
                          .failure_if = absl::IsUnavailable});
  HalfOpen(breaker);
  EXPECT_THAT(breaker.Run(queue_, Backend()), FailsWith(kDeadlineExceeded));
  EXPECT_EQ(simulation_.elapsed(), kOpenFor + Ms(100));
  EXPECT_EQ(breaker.state(), kOpen);
}

TEST_F(BreakerTest, ACallFromBeforeItOpenedIsNoProbe) {
  const Future<int> old = touchy_.Run(Inline(), Backend());
  HalfOpen(touchy_);
  calls_[0].promise.Set(1);
  EXPECT_EQ(touchy_.state(), kHalfOpen);
}

TEST_F(BreakerTest, ACallerThatGivesUpIsNotTheBackendsFailure) {
  const auto run = [&] { return touchy_.Run(Inline(), Backend()); };
  Future<int> cancelled = run();
  cancelled.Cancel();
  EXPECT_THAT(Within(run(), Ms(1)), FailsWith(kDeadlineExceeded));
  EXPECT_THAT(WithDeadline(Ms(1), run), FailsWith(kDeadlineExceeded));
  for (const Call& call : calls_) call.promise.Set(Boom());
  EXPECT_THAT(cancelled, FailsWith(kDataLoss));
  EXPECT_EQ(touchy_.stats().ignored, 3);
  EXPECT_EQ(touchy_.state(), kClosed);
}

TEST_F(BreakerTest, ATimeoutInsideIsTheBackendsFailure) {
  EXPECT_THAT(touchy_.Run(queue_, [&] { return Within(Backend()(), Ms(1)); }),
              FailsWith(kDeadlineExceeded));
  EXPECT_EQ(touchy_.state(), kOpen);
}

TEST_F(BreakerTest, ACallThatIsShedOrRefusedIsNotTheBackendsFailure) {
  CircuitBreaker breaker(
      {.min_calls = 1, .failure_if = [](const absl::Status&) { return true; }});
  const auto expect_ignored = [&](auto&& limiter, absl::StatusCode code) {
    const auto limited = [&] { return limiter.Run(Inline(), Backend()); };
    limited().Detach();
    EXPECT_THAT(
        breaker.Run(queue_, [&] { return WithDeadline(Ms(5), limited); }),
        FailsWith(code));
  };
  expect_ignored(ConcurrencyLimiter({1, 0}), kResourceExhausted);
  expect_ignored(ConcurrencyLimiter({1}), kDeadlineExceeded);
  expect_ignored(RateLimiter({1, 1, 0}), kResourceExhausted);
  expect_ignored(RateLimiter({1}), kDeadlineExceeded);
  ThreadPool pool({.name = "gone", .threads = 1});
  pool.Shutdown();
  EXPECT_THAT(breaker.Run(pool, Backend()), FailsWith(kUnavailable));
  EXPECT_THAT(breaker.stats(), testing::FieldsAre(0, 0, 5, 0, 0));
}

TEST_F(BreakerTest, AWatcherSeesEachState) {
  const Future<CircuitState> opened = touchy_.WaitForChange(kClosed);
  Future<CircuitState> leaves = touchy_.WaitForChange(kClosed);
  leaves.Cancel();
  EXPECT_THAT(leaves, FailsWith(kCancelled));
  Answer(touchy_, kUnavailable);
  EXPECT_THAT(opened, SucceedsWith(kOpen));
  EXPECT_THAT(touchy_.WaitForChange(kClosed), SucceedsWith(kOpen));
  EXPECT_THAT(touchy_.WaitForChange(kOpen), SucceedsWith(kHalfOpen));
  EXPECT_EQ(simulation_.elapsed(), kOpenFor);
  const Future<CircuitState> closed = touchy_.WaitForChange(kHalfOpen);
  Answer(touchy_, kOk);
  EXPECT_THAT(closed, SucceedsWith(kClosed));
}

TEST_F(BreakerTest, OneWatchersScopeDoesNotConcernAnother) {
  Scope scope;
  scope.Run([&] { return touchy_.WaitForChange(kClosed); }).Detach();
  const Future<CircuitState> other = touchy_.WaitForChange(kClosed);
  EXPECT_THAT(scope.Shutdown(Ms(0)), Succeeds());
  Answer(touchy_, kUnavailable);
  EXPECT_THAT(other, SucceedsWith(kOpen));
}

TEST_F(BreakerTest, MayBeDestroyedWithCallsAndWatchersInFlight) {
  auto breaker = std::make_unique<CircuitBreaker>();
  const Future<int> call = breaker->Run(
      queue_, [value = std::make_unique<int>(3)] { return *value; });
  const Future<CircuitState> watcher = breaker->WaitForChange(kClosed);
  breaker.reset();
  EXPECT_THAT(call, SucceedsWith(3));
  EXPECT_THAT(watcher, FailsWith(kAborted));
}

TEST_F(BreakerTest, NonsenseOptionsNameTheField) {
  const std::vector<std::pair<CircuitBreakerOptions, std::string>> cases = {
      {{.failure_rate = 0}, ".failure_rate"},
      {{.failure_rate = 50}, ".failure_rate"},
      {{.min_calls = 0}, ".min_calls"},
      {{.window = Ms(0)}, ".window"},
      {{.open_for = Ms(-1)}, ".open_for"},
      {{.probes = 0}, ".probes"},
      {{.probe_timeout = absl::InfiniteDuration()}, ".probe_timeout"}};
  for (const auto& [options, field] : cases) {
    EXPECT_THAT(CircuitBreaker(options).Run(Inline(), Backend()),
                FailsWith(kInvalidArgument, HasSubstr(field)));
  }
}

}  // namespace
}  // namespace erelong
