// Retry(), Hedge() and the budget that they share.

#include "erelong/futures/retry.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/refusal.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/call.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/hedge.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/policies/fixture.h"

namespace erelong {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::Le;
using ::testing::Pointee;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr ContextKey<int> kRequest;

absl::Status Down() { return absl::UnavailableError("down"); }

class AttemptsTest : public PolicyTest {
 protected:
  // Backend(), failing at once with the number of the call.
  auto Failing(absl::StatusCode code = kUnavailable) {
    return [this, code] {
      Future<int> future = Backend()();
      calls_.back().promise.Set(
          absl::Status(code, std::to_string(calls_.size())));
      return future;
    };
  }
};

using RetryTest = AttemptsTest;
using HedgeTest = AttemptsTest;
using BudgetTest = AttemptsTest;

TEST_F(RetryTest, GivesTheFirstSuccess) {
  const auto third_time_lucky =
      [calls = 0]() mutable -> Result<std::unique_ptr<int>> {
    if (++calls < 3) return Down();
    return std::make_unique<int>(calls);
  };
  EXPECT_THAT(Retry(queue_, {.max_attempts = 9}, third_time_lucky),
              SucceedsWith(Pointee(3)));
  EXPECT_THAT(Retry(Inline(), {}, [] {}), Succeeds());
}

TEST_F(RetryTest, BacksOffUpToTheCapAndGivesTheLastError) {
  EXPECT_THAT(
      Retry(queue_, {.max_attempts = 5, .max_backoff = Ms(300), .jitter = 0},
            Failing()),
      FailsWith(kUnavailable, "5"));
  EXPECT_THAT(StartTimes(),
              ElementsAre(Ms(0), Ms(100), Ms(300), Ms(600), Ms(900)));
  EXPECT_EQ(simulation_.elapsed(), Ms(900));
}

TEST_F(RetryTest, AttemptTenThousandWaitsTheCap) {
  EXPECT_THAT(
      Retry(queue_, {.max_attempts = 10'000, .multiplier = 1e300, .jitter = 0},
            Failing()),
      FailsWith(kUnavailable, "10000"));
  EXPECT_EQ(simulation_.elapsed(), Ms(100) + 9'998 * absl::Seconds(10));
}

TEST(Retry, JitterFillsItsRangeAndFollowsTheSeed) {
  const auto pause = [](uint64_t seed) {
    Simulation simulation({.seed = seed});
    EXPECT_EQ(simulation.Await(Retry(Inline(), {.max_attempts = 2}, Down)),
              Down());
    return simulation.elapsed();
  };
  std::vector<absl::Duration> pauses;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    pauses.push_back(pause(seed));
    EXPECT_EQ(pauses.back(), pause(seed));
  }
  EXPECT_THAT(std::ranges::min(pauses), AllOf(Ge(Ms(50)), Le(Ms(53))));
  EXPECT_THAT(std::ranges::max(pauses), AllOf(Ge(Ms(97)), Le(Ms(100))));
}

TEST_F(RetryTest, RetriesOnlyWhatThePredicateAllows) {
  for (const absl::StatusCode code :
       {kInternal, kAborted, kDeadlineExceeded, kResourceExhausted}) {
    calls_.clear();
    EXPECT_THAT(Retry(queue_, {}, Failing(code)), FailsWith(code, "1"));
  }
  const RetryOptions aborted = {.retry_if = absl::IsAborted};
  calls_.clear();
  EXPECT_THAT(Retry(queue_, aborted, Failing(kAborted)),
              FailsWith(kAborted, "3"));
  EXPECT_THAT(Retry(queue_, aborted, Failing()), FailsWith(kUnavailable, "4"));
}

TEST_F(RetryTest, FailsNowIfTheNextBackoffWouldPassTheDeadline) {
  const auto retry = [&] {
    return Retry(queue_, {.max_attempts = 9, .jitter = 0}, Failing());
  };
  EXPECT_THAT(WithDeadline(Ms(250), retry), FailsWith(kUnavailable, "2"));
  EXPECT_EQ(simulation_.elapsed(), Ms(100));
}

TEST_F(RetryTest, StartsNothingAfterTheDeadline) {
  EXPECT_THAT(
      WithDeadline(Ms(0), [&] { return Retry(Inline(), {}, Backend()); }),
      FailsWith(kDeadlineExceeded));
  EXPECT_TRUE(calls_.empty());
}

TEST_F(RetryTest, EachAttemptSeesItsLimitAndIsCancelledAtIt) {
  const auto retry = [&] {
    return Retry(queue_, {.jitter = 0, .attempt_timeout = Ms(50)}, Backend());
  };
  EXPECT_THAT(WithDeadline(Ms(420), retry), FailsWith(kDeadlineExceeded));
  ASSERT_THAT(StartTimes(), ElementsAre(Ms(0), Ms(150), Ms(400)));
  EXPECT_EQ(calls_[1].budget, Ms(50));
  EXPECT_EQ(calls_[2].budget, Ms(20));
  for (const Call& call : calls_) EXPECT_TRUE(call.promise.cancelled());
}

TEST_F(RetryTest, CancelEndsABackoffAtOnce) {
  Future<int> result = Retry(Inline(), {}, Failing());
  EXPECT_EQ(simulation_.timer().pending(), 1);
  result.Cancel(absl::CancelledError("enough"));
  EXPECT_EQ(simulation_.timer().pending(), 0);
  EXPECT_THAT(result, FailsWith(kCancelled, "enough"));
  EXPECT_EQ(calls_.size(), 1);
}

TEST_F(RetryTest, CancelReachesALaterAttemptAndStartsNoOther) {
  Future<int> result = Retry(Inline(), {.initial_backoff = Ms(0)}, Backend());
  calls_[0].promise.Set(Down());
  result.Cancel();
  EXPECT_TRUE(calls_.at(1).promise.cancelled());
  calls_[1].promise.Set(Down());
  EXPECT_THAT(result, FailsWith(kCancelled));
  EXPECT_EQ(calls_.size(), 2);
}

TEST_F(RetryTest, AnExecutorThatIsShutDownIsNotRetried) {
  ThreadPool pool({.name = "gone", .threads = 1});
  pool.Shutdown();
  EXPECT_THAT(Retry(pool, {}, Backend()),
              FailsWith(kUnavailable, HasSubstr("gone")));
  EXPECT_EQ(simulation_.elapsed(), Ms(0));
}

TEST_F(AttemptsTest, ALaterStagesStoppedPoolDoesNotRepeatASend) {
  ThreadPool pool({.name = "gone", .threads = 1});
  pool.Shutdown();
  int sends = 0;
  const auto send = [&] { return ++sends, Ready().Then(pool, [] {}); };
  const auto always = [](const absl::Status&) { return true; };
  EXPECT_TRUE(IsRefusal(Retry(queue_, {}, send).BlockingGet()));
  EXPECT_TRUE(
      IsRefusal(Retry(queue_, {.retry_if = always}, send).BlockingGet()));
  EXPECT_TRUE(IsRefusal(Hedge(queue_, {.delay = Ms(1)}, send).BlockingGet()));
  EXPECT_EQ(sends, 3);
}

TEST_F(RetryTest, ATimeoutMentionsTheErrorBeforeIt) {
  const auto slowly = [] {
    return Sleep(Ms(40)).Then(
        Inline(), [] { return absl::UnavailableError("no quorum"); });
  };
  for (const absl::Duration limit : {absl::InfiniteDuration(), Ms(50)}) {
    const auto retry = [&] {
      return Retry(queue_, {.jitter = 0, .attempt_timeout = limit}, slowly);
    };
    EXPECT_THAT(WithDeadline(Ms(160), retry),
                FailsWith(kDeadlineExceeded, HasSubstr("no quorum")));
  }
  const Future<int> timed =
      Retry(Inline(), {.attempt_timeout = Ms(1)}, Backend());
  calls_[0].promise.Set(absl::UnavailableError("no quorum"));
  EXPECT_THAT(timed, FailsWith(kDeadlineExceeded, HasSubstr("no quorum")));
}

TEST_F(RetryTest, WaitsAsLongAsTheServerAsksOrNotAtAll) {
  const auto retry = [&] {
    return Retry(queue_,
                 {.max_attempts = 2,
                  .max_backoff = Ms(100),
                  .retry_after = [](const absl::Status&) { return Ms(5000); }},
                 Failing(kResourceExhausted));
  };
  EXPECT_THAT(retry(), FailsWith(kResourceExhausted, "2"));
  EXPECT_THAT(WithDeadline(Ms(4999), retry),
              FailsWith(kResourceExhausted, "3"));
  EXPECT_THAT(StartTimes(), ElementsAre(Ms(0), Ms(5000), Ms(5000)));
  EXPECT_EQ(simulation_.elapsed(), Ms(5000));
}

TEST_F(RetryTest, TheHookHearsOfEachAttempt) {
  using Heard = std::tuple<int, bool, std::optional<absl::Duration>>;
  std::vector<Heard> heard;
  RetryOptions options = {.jitter = 0};
  options.on_attempt = [&](const RetryAttempt& attempt) {
    heard.emplace_back(attempt.number, attempt.status.ok(), attempt.pause);
  };
  int calls = 0;
  EXPECT_THAT(Retry(queue_, options,
                    [&] { return ++calls < 2 ? Down() : absl::OkStatus(); }),
              Succeeds());
  EXPECT_THAT(Retry(queue_, options, Boom), FailsWith(kDataLoss));
  EXPECT_THAT(heard, ElementsAre(Heard(1, false, Ms(100)), Heard(2, true, {}),
                                 Heard(1, false, {})));
}

TEST_F(AttemptsTest, ThePredicateMayHaveState) {
  const auto is_first = [text = std::string("1")](const absl::Status& error) {
    return error.message() == text;
  };
  EXPECT_THAT(Retry(queue_, {.retry_if = is_first}, Failing()),
              FailsWith(kUnavailable, "2"));
  calls_.clear();
  EXPECT_THAT(
      Hedge(queue_, {.delay = Ms(1), .max_attempts = 9, .retry_if = is_first},
            Failing()),
      FailsWith(kUnavailable, "2"));
}

TEST_F(AttemptsTest, ACoroutineWaitsForAbandonedAttemptsThatBorrow) {
  const auto serve = [this](bool hedged) -> Future<int> {
    int ended = 0;
    const auto attempt = [&]() -> Future<void> {
      (co_await Backend()()).IgnoreError();
      ++ended;
    };
    Future<void> call =
        hedged ? Hedge(queue_, {.delay = Ms(1)}, attempt)
               : Retry(queue_, {.attempt_timeout = Ms(150)}, attempt);
    co_await Try(std::move(call));
    co_return ended;
  };
  for (const bool hedged : {true, false}) {
    calls_.clear();
    const Future<int> result = serve(hedged);
    simulation_.Advance(Ms(260));
    calls_.at(1).promise.Set(0);
    simulation_.RunUntilIdle();
    EXPECT_THAT(result, IsPending());
    calls_[0].promise.Set(0);
    EXPECT_THAT(result, SucceedsWith(2));
  }
}

TEST_F(RetryTest, ALaterInlineAttemptKeepsItsCallersExecutor) {
  std::vector<Executor> homes;
  const auto attempt = [&] {
    return homes.push_back(CurrentExecutor()), Down();
  };
  EXPECT_THAT(Async(queue_, [&] { return Retry(Inline(), {}, attempt); }),
              FailsWith(kUnavailable));
  EXPECT_THAT(homes, ElementsAre(queue_, queue_, queue_));
}

TEST_F(RetryTest, InlineAttemptsTakeConstantStack) {
  int calls = 0;
  EXPECT_THAT(
      Retry(Inline(), {.max_attempts = kMany / 10, .initial_backoff = Ms(0)},
            [&] { return ++calls, Down(); }),
      FailsWith(kUnavailable));
  EXPECT_EQ(calls, kMany / 10);
}

TEST_F(RetryTest, AnAbandonedCoroutineKeepsItsCaptures) {
  auto capture = std::make_shared<int>();
  const std::weak_ptr<int> alive = capture;
  auto count = [this, capture = std::move(capture)]() -> Future<int> {
    Future<int> call = Backend()();
    (co_await std::move(call)).IgnoreError();
    co_return ++*capture;
  };
  EXPECT_THAT(Retry(queue_, {.max_attempts = 2, .attempt_timeout = Ms(1)},
                    std::move(count)),
              FailsWith(kDeadlineExceeded));
  for (const Call& call : calls_) {
    EXPECT_FALSE(alive.expired());
    call.promise.Set(1);
    simulation_.RunUntilIdle();
  }
  EXPECT_TRUE(alive.expired());
}

TEST_F(RetryTest, TheLastAttemptKeepsTheCapturesThroughATailCall) {
  auto capture = std::make_shared<int>();
  const std::weak_ptr<int> alive = capture;
  Retry(queue_, {.max_attempts = 1}, [this, capture = std::move(capture)] {
    return Backend()().Then(Inline(), [this](int) { return Backend()(); });
  }).Detach();
  simulation_.RunUntilIdle();
  calls_.at(0).promise.Set(1);
  EXPECT_FALSE(alive.expired());
  calls_.at(1).promise.Set(2);
  EXPECT_TRUE(alive.expired());
}

TEST_F(RetryTest, CanBeAwaitedWithOptionsInBraces) {
  const auto serve = [&]() -> Future<void> {
    co_await Try(Retry(queue_, {.max_attempts = 2}, Down));
  };
  EXPECT_THAT(serve(), FailsWith(kUnavailable));
}

TEST_F(RetryTest, NonsenseOptionsNameTheField) {
  RetryBudget empty({.max_tokens = 0});
  RetryBudget unearning({.tokens_per_success = kNan});
  const std::vector<std::pair<RetryOptions, std::string>> cases = {
      {{.max_attempts = 0}, ".max_attempts"},
      {{.initial_backoff = Ms(-1)}, ".initial_backoff"},
      {{.initial_backoff = absl::InfiniteDuration()}, ".initial_backoff"},
      {{.max_backoff = Ms(1)}, ".max_backoff"},
      {{.multiplier = 0.5}, ".multiplier"},
      {{.multiplier = kNan}, ".multiplier"},
      {{.jitter = 1.5}, ".jitter"},
      {{.jitter = kNan}, ".jitter"},
      {{.attempt_timeout = Ms(0)}, ".attempt_timeout"},
      {{.budget = &empty}, ".max_tokens"},
      {{.budget = &unearning}, ".tokens_per_success"}};
  for (const auto& [options, field] : cases) {
    EXPECT_THAT(Retry(Inline(), options, Backend()),
                FailsWith(kInvalidArgument, HasSubstr(field)));
  }
  EXPECT_TRUE(calls_.empty());
}

TEST_F(HedgeTest, AFastCallGetsNoBackupAndLeavesNoTimer) {
  const Future<int> result = Hedge(queue_, {.delay = Ms(20)}, Backend());
  simulation_.Advance(Ms(19));
  calls_.at(0).promise.Set(1);
  EXPECT_EQ(simulation_.timer().pending(), 0);
  EXPECT_THAT(result, SucceedsWith(1));
  EXPECT_EQ(calls_.size(), 1);
}

TEST_F(HedgeTest, TheFirstSuccessWinsAndCancelsTheRest) {
  const Future<int> result =
      Hedge(queue_, {.delay = Ms(20), .max_attempts = 3}, Backend());
  simulation_.Advance(absl::Hours(1));
  ASSERT_THAT(StartTimes(), ElementsAre(Ms(0), Ms(20), Ms(40)));
  calls_[1].promise.Set(2);
  EXPECT_THAT(result, SucceedsWith(2));
  EXPECT_TRUE(calls_[0].promise.cancelled());
  EXPECT_TRUE(calls_[2].promise.cancelled());
  calls_[0].promise.Set(Down());
}

TEST_F(HedgeTest, NoDelayStartsAllAndAnEndlessOneOnlyTheFirst) {
  const Future<int> all =
      Hedge(Inline(), {.delay = Ms(0), .max_attempts = 100}, Backend());
  EXPECT_EQ(calls_.size(), 100);
  const Future<int> one =
      Hedge(Inline(), {.delay = absl::InfiniteDuration()}, Backend());
  simulation_.Advance(absl::InfiniteDuration());
  EXPECT_EQ(calls_.size(), 101);
}

TEST_F(HedgeTest, ARetriableErrorStartsTheNextAtOnceAndRestartsTheDelay) {
  const Future<int> result =
      Hedge(queue_, {.delay = Ms(20), .max_attempts = 3}, Backend());
  simulation_.Advance(Ms(5));
  calls_.at(0).promise.Set(Down());
  simulation_.Advance(absl::Hours(1));
  EXPECT_THAT(StartTimes(), ElementsAre(Ms(0), Ms(5), Ms(25)));
}

TEST_F(HedgeTest, IfAllFailItGivesTheLastError) {
  for (const Executor& executor : {queue_, Inline()}) {
    calls_.clear();
    EXPECT_THAT(
        Hedge(executor, {.delay = Ms(20), .max_attempts = 3}, Failing()),
        FailsWith(kUnavailable, "3"));
  }
}

TEST_F(HedgeTest, AnotherErrorStartsNoBackupButOneUnderWayMayWin) {
  EXPECT_THAT(Hedge(Inline(), {.delay = Ms(0)}, Failing(kNotFound)),
              FailsWith(kNotFound, "1"));
  calls_.clear();
  const Future<int> result =
      Hedge(queue_, {.delay = Ms(20), .max_attempts = 3}, Backend());
  simulation_.Advance(Ms(20));
  calls_.at(1).promise.Set(absl::ResourceExhaustedError("busy"));
  simulation_.Advance(absl::Hours(1));
  EXPECT_EQ(calls_.size(), 2);
  calls_[0].promise.Set(1);
  EXPECT_THAT(result, SucceedsWith(1));
}

TEST_F(HedgeTest, ThePredicateChoosesWhatStartsABackup) {
  EXPECT_THAT(Hedge(queue_, {.delay = Ms(20), .retry_if = absl::IsAborted},
                    Failing(kAborted)),
              FailsWith(kAborted, "2"));
}

TEST_F(HedgeTest, ADeadlineCancelsEveryAttemptAndFreesAll) {
  const auto capture = std::make_shared<int>();
  const auto hedge = [&] {
    return Hedge(queue_, {.delay = Ms(20), .max_attempts = 9},
                 [call = Backend(), capture] { return call(); });
  };
  EXPECT_THAT(WithDeadline(Ms(30), hedge), FailsWith(kDeadlineExceeded));
  EXPECT_EQ(simulation_.timer().pending(), 0);
  EXPECT_EQ(calls_.at(1).budget, Ms(10));
  for (const Call& call : calls_) {
    EXPECT_TRUE(call.promise.cancelled());
    call.promise.Set(Down());
  }
  EXPECT_EQ(calls_.size(), 2);
  EXPECT_EQ(capture.use_count(), 1);
}

TEST_F(HedgeTest, ALosingCoroutineKeepsItsCaptures) {
  auto capture = std::make_shared<int>();
  const std::weak_ptr<int> alive = capture;
  auto count = [this, capture = std::move(capture)]() -> Future<int> {
    Future<int> call = Backend()();
    (co_await std::move(call)).IgnoreError();
    co_return ++*capture;
  };
  const Future<int> result =
      Hedge(Inline(), {.delay = Ms(0)}, std::move(count));
  calls_.at(1).promise.Set(0);
  EXPECT_THAT(result, SucceedsWith(1));
  EXPECT_FALSE(alive.expired());
  calls_[0].promise.Set(0);
  simulation_.RunUntilIdle();
  EXPECT_TRUE(alive.expired());
}

TEST_F(HedgeTest, NonsenseOptionsNameTheField) {
  RetryBudget empty({.max_tokens = 0});
  const std::vector<std::pair<HedgeOptions, std::string>> cases = {
      {{}, ".delay"},
      {{.delay = Ms(-1)}, ".delay"},
      {{.delay = Ms(1), .max_attempts = 0}, ".max_attempts"},
      {{.delay = Ms(1), .max_attempts = 101}, ".max_attempts"},
      {{.delay = Ms(1), .budget = &empty}, ".max_tokens"}};
  for (const auto& [options, field] : cases) {
    EXPECT_THAT(Hedge(Inline(), options, Backend()),
                FailsWith(kInvalidArgument, HasSubstr(field)));
  }
  EXPECT_TRUE(calls_.empty());
}

TEST_F(AttemptsTest, EveryAttemptSeesTheCallersContextAndScope) {
  std::vector<int> seen;
  const auto call = [&] {
    seen.push_back(*kRequest.Get());
    return Backend()();
  };
  const auto hedged = [&] { return Hedge(queue_, {.delay = Ms(1)}, call); };
  const auto retried = [&] {
    return Retry(queue_, {.max_attempts = 2, .attempt_timeout = Ms(5)}, hedged);
  };
  Scope scope;
  EXPECT_THAT(scope.Run([&] { return WithValue(kRequest, 7, retried); }),
              FailsWith(kDeadlineExceeded));
  EXPECT_THAT(seen, AllOf(testing::SizeIs(4), Each(7)));
  const Future<void> joined = scope.Join();
  for (const Call& abandoned : calls_) {
    EXPECT_THAT(joined, IsPending());
    abandoned.promise.Set(0);
  }
  EXPECT_THAT(joined, Succeeds());
}

#ifdef __cpp_exceptions
TEST_F(AttemptsTest, ExceptionsBecomeErrors) {
  const auto throws = []() -> int { throw std::runtime_error("call"); };
  const auto undecided = [](const absl::Status&) -> bool {
    throw std::runtime_error("predicate");
  };
  EXPECT_THAT(Retry(queue_, {}, throws), FailsWith(kUnknown, "call"));
  EXPECT_THAT(Hedge(queue_, {.delay = Ms(1)}, throws),
              FailsWith(kUnknown, "call"));
  EXPECT_THAT(Retry(queue_, {.retry_if = undecided}, Down),
              FailsWith(kUnavailable, "down"));
  EXPECT_THAT(unhandled_.Take(), ElementsAre(IsThrown("predicate")));
  EXPECT_THAT(Hedge(queue_, {.delay = Ms(1), .retry_if = undecided}, Down),
              FailsWith(kUnavailable));
  EXPECT_THAT(unhandled_.Take(), ElementsAre(IsThrown("predicate")));
}
#endif

TEST_F(BudgetTest, AnOutageDoesNotMultiplyTheLoad) {
  RetryBudget budget;
  for (int i = 0; i < 100; ++i) {
    EXPECT_THAT(Retry(queue_, {.budget = &budget}, Failing()),
                FailsWith(kUnavailable));
    EXPECT_THAT(Hedge(queue_, {.delay = Ms(1), .budget = &budget}, Failing()),
                FailsWith(kUnavailable));
  }
  EXPECT_EQ(calls_.size(), 200 + 10);
}

TEST_F(BudgetTest, SuccessesEarnTokensUpToTheMost) {
  RetryBudget budget({.max_tokens = 1});
  EXPECT_THAT(Retry(Inline(), {.budget = &budget}, Failing()),
              FailsWith(kUnavailable, "2"));
  for (int i = 0; i < 10; ++i) {
    EXPECT_DOUBLE_EQ(budget.tokens(), std::min(1.0, i * 0.2));
    EXPECT_THAT(Retry(Inline(), {.budget = &budget}, [] {}), Succeeds());
    EXPECT_THAT(Hedge(queue_, {.delay = Ms(1), .budget = &budget}, [] {}),
                Succeeds());
  }
}

TEST_F(BudgetTest, AHedgeWithNoTokenWaitsForItsFirstAttempt) {
  RetryBudget budget({.max_tokens = 1});
  const HedgeOptions options = {.delay = Ms(1), .budget = &budget};
  const Future<int> paid = Hedge(Inline(), options, Backend());
  const Future<int> unpaid = Hedge(Inline(), options, Backend());
  simulation_.Advance(absl::Hours(1));
  EXPECT_EQ(calls_.size(), 3);
  calls_[1].promise.Set(Down());
  EXPECT_THAT(unpaid, FailsWith(kUnavailable, "down"));
}

TEST_F(BudgetTest, APolicyOfYourOwnCanSpendAndEarn) {
  const RetryBudget budget({.max_tokens = 1, .tokens_per_success = 1});
  EXPECT_TRUE(RetryBudget(budget).TrySpend());
  EXPECT_FALSE(budget.TrySpend());
  budget.Earn();
  EXPECT_TRUE(budget.TrySpend());
  EXPECT_EQ(budget.refused(), 1);
}

TEST_F(BudgetTest, MayBeDestroyedWithCallsInFlight) {
  auto budget = std::make_unique<RetryBudget>(RetryBudgetOptions{2});
  const Future<int> result =
      Retry(queue_, {.max_attempts = 9, .budget = budget.get()}, Failing());
  budget.reset();
  EXPECT_THAT(result, FailsWith(kUnavailable, "3"));
}

}  // namespace
}  // namespace erelong
