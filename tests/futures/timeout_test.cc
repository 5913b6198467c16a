#include "erelong/futures/timeout.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/status_matchers.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "erelong/executors/default.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/matchers.h"
#include "erelong/timers/manual_clock.h"
#include "erelong/timers/timer.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace erelong {
namespace {

using ::absl::Hours;
using ::absl::Milliseconds;
using ::absl::Nanoseconds;
using ::absl::Seconds;
using ::absl_testing::StatusIs;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pointee;
using enum absl::StatusCode;

absl::Duration Remaining() { return CurrentDeadline().remaining(); }

// One of the functions that wait for a time.
struct Kind {
  const char* name;
  // Those that take no work leave `work` alone.
  Future<void> (*start)(Future<void>& work, TimeLimit limit);
  absl::StatusCode on_expiry;
};

constexpr Kind kWithin = {
    "Within",
    [](Future<void>& work, TimeLimit t) { return Within(std::move(work), t); },
    kDeadlineExceeded};
constexpr Kind kWithinOr = {"WithinOr",
                            [](Future<void>& work, TimeLimit t) {
                              return WithinOr(std::move(work), t);
                            },
                            kOk};
constexpr Kind kWithDeadline = {"WithDeadline",
                                [](Future<void>& work, TimeLimit t) {
                                  return WithDeadline(
                                      t, [&] { return std::move(work); });
                                },
                                kDeadlineExceeded};
constexpr Kind kFailAfter = {
    "FailAfter", [](Future<void>&, TimeLimit t) { return FailAfter(t); },
    kDeadlineExceeded};
constexpr Kind kSleep = {
    "Sleep", [](Future<void>&, TimeLimit t) { return Sleep(t); }, kOk};

template <typename Base>
class KindTest : public Base, public testing::WithParamInterface<Kind> {
 protected:
  Future<void> Start(Future<void> work, TimeLimit limit) {
    return GetParam().start(work, limit);
  }

  // Around new work, which is then works_.back().
  Future<void> Start(TimeLimit limit) {
    return GetParam().start(works_.emplace_back().future, limit);
  }

  testing::Matcher<absl::Status> Expired() {
    return StatusIs(GetParam().on_expiry);
  }

  std::deque<Work<void>> works_;
};

std::string NameOf(const testing::TestParamInfo<Kind>& info) {
  return info.param.name;
}

using WaitTest = KindTest<SimulatedTest>;
INSTANTIATE_TEST_SUITE_P(, WaitTest,
                         testing::Values(kWithin, kWithinOr, kWithDeadline,
                                         kFailAfter, kSleep),
                         NameOf);

TEST_P(WaitTest, EndsAtItsLimitAndNotANanosecondBefore) {
  constexpr absl::Duration kLimit = absl::Microseconds(300);
  std::array futures = {Start(kLimit), Start(std::chrono::microseconds(300)),
                        Start(Deadline::After(kLimit))};
  simulation_.Advance(kLimit - Nanoseconds(1));
  for (const Future<void>& future : futures) EXPECT_THAT(future, IsPending());
  simulation_.Advance(Nanoseconds(1));
  for (Future<void>& future : futures) {
    EXPECT_TRUE(future.ready());
    EXPECT_THAT(future.BlockingGet(), Expired());
  }
}

TEST_P(WaitTest, ALimitThatHasPassedEndsAtOnce) {
  simulation_.Advance(Hours(1));
  for (const TimeLimit limit : std::initializer_list<TimeLimit>{
           absl::ZeroDuration(), Seconds(-1), -absl::InfiniteDuration(),
           std::chrono::hours::min(), simulation_.timer().Now() - Seconds(1)}) {
    Future<void> future = Start(limit);
    EXPECT_TRUE(future.ready());
    EXPECT_THAT(future.BlockingGet(), Expired());
  }
}

TEST_P(WaitTest, AnEndlessLimitNeverEnds) {
  simulation_.Advance(Hours(1));
  const std::array futures = {Start(absl::InfiniteDuration()),
                              Start(std::chrono::hours::max()),
                              Start(Deadline::Never())};
  simulation_.Advance(Hours(24 * 365 * 250));
  for (const Future<void>& future : futures) EXPECT_THAT(future, IsPending());
}

TEST_P(WaitTest, CancelEndsItAtOnceWithTheReason) {
  Future<void> future = Start(Hours(1));
  future.Cancel(Boom());
  EXPECT_TRUE(future.ready());
  EXPECT_EQ(simulation_.timer().pending(), 0);
  EXPECT_EQ(future.BlockingGet(), Boom());
}

TEST_P(WaitTest, DroppingItFreesItsEntryAndItsStagesAtOnce) {
  const auto capture = std::make_shared<int>();
  std::vector<Future<void>> futures(Scaled(10'000));
  for (Future<void>& future : futures) {
    future = Start(Hours(1)).Then(Inline(), [capture] { ADD_FAILURE(); });
  }
  EXPECT_EQ(simulation_.timer().pending(), Scaled(10'000));
  futures.clear();
  EXPECT_EQ(simulation_.timer().pending(), 0);
  EXPECT_EQ(capture.use_count(), 1);
}

TEST_P(WaitTest, FailsWhenItsTimerIsDestroyedAndEverAfter) {
  std::optional<ManualClock> clock(std::in_place);
  absl::Status first;
  const Future<void> second = WithTimer(clock->timer(), [&] {
    return Start(Hours(1)).Handle(Inline(), [&](absl::Status status) {
      first = std::move(status);
      return Start(Hours(1));
    });
  });
  clock.reset();
  EXPECT_THAT(first, StatusIs(kUnavailable, HasSubstr("was destroyed")));
  EXPECT_THAT(second, FailsWith(kUnavailable, HasSubstr("was destroyed")));
}

TEST_P(WaitTest, MayRepeatItselfInConstantSpace) {
  constexpr int kRounds = Scaled(20'000);
  const auto capture = std::make_shared<int>(0);
  int64_t most_captures = 0;
  const std::function<Future<void>()> round = [&] {
    works_.clear();
    return Start(Seconds(1)).Handle(Inline(), [&, capture](auto) {
      most_captures = std::max(most_captures, capture.use_count());
      return ++*capture < kRounds ? round() : Ready();
    });
  };
  EXPECT_THAT(round(), Succeeds());
  EXPECT_EQ(simulation_.elapsed(), Seconds(kRounds));
  EXPECT_LT(most_captures, 10);
}

using LimitTest = KindTest<SimulatedTest>;
INSTANTIATE_TEST_SUITE_P(, LimitTest,
                         testing::Values(kWithin, kWithinOr, kWithDeadline),
                         NameOf);

TEST_P(LimitTest, WorkThatEndsFirstFreesTheEntryAndTheCapturesAtOnce) {
  constexpr int kEach = Scaled(10'000);
  const auto codes = std::make_shared<std::vector<absl::StatusCode>>();
  for (int i = 0; i < 3 * kEach; ++i) {
    Start(Hours(1)).Finally(Inline(), [codes](const absl::Status& status) {
      codes->push_back(status.code());
    });
  }
  EXPECT_EQ(simulation_.timer().pending(), 3 * kEach);
  for (int i = 0; i < 3 * kEach; i += 3) {
    works_[i].promise.Set();
    works_[i + 1].promise.Set(Boom());
    works_[i + 2].promise = {};
  }
  EXPECT_EQ(simulation_.timer().pending(), 0);
  EXPECT_EQ(codes.use_count(), 1);
  for (const absl::StatusCode code : {kOk, kDataLoss, kAborted}) {
    EXPECT_EQ(std::ranges::count(*codes, code), kEach);
  }
}

TEST_P(LimitTest, AFailureArrivesAtOnceAndUnchanged) {
  EXPECT_EQ(Start(Sleep(Milliseconds(1)).Then(Inline(), Boom), Hours(1))
                .BlockingGet(),
            Boom());
  EXPECT_EQ(simulation_.elapsed(), Milliseconds(1));
}

TEST_P(LimitTest, AResultThatIsThereWinsOverALimitOfZero) {
  EXPECT_THAT(Start(Ready(), absl::ZeroDuration()), Succeeds());
  EXPECT_THAT(Start(Failed(Boom()), Seconds(-1)), FailsWith(kDataLoss));
}

TEST_P(LimitTest, TheWorkIsCancelledOnceAndBeforeTheConsumerHears) {
  for (const absl::Duration limit : {absl::ZeroDuration(), Seconds(1)}) {
    EXPECT_THAT(
        Start(limit).Handle(
            Inline(), [&](auto) { return works_.back().promise.cancelled(); }),
        SucceedsWith(true));
    EXPECT_THAT(*works_.back().reasons,
                ElementsAre(StatusIs(kDeadlineExceeded)));
  }
}

TEST_P(LimitTest, DoesNotWaitForWorkThatIgnoresCancellation) {
  Future<void> future = Start(Seconds(1));
  Sleep(Seconds(10))
      .Then(Inline(), [&] { return works_.back().promise.Set(Boom()); })
      .Detach();
  EXPECT_THAT(future.BlockingGet(), Expired());
  EXPECT_EQ(simulation_.elapsed(), Seconds(1));
  simulation_.Advance(Seconds(9));
}

TEST_P(LimitTest, AnAnswerFromTheCancelHookIsTooLate) {
  Future<void> future = Start(Seconds(1));
  const Promise<void>& promise = works_.back().promise;
  promise.OnCancel([promise] { EXPECT_TRUE(promise.Set(Boom())); });
  EXPECT_THAT(future.BlockingGet(), Expired());
}

TEST_P(LimitTest, WorkThatIsStillQueuedNeverRuns) {
  ManualClock clock;
  Future<void> future = WithTimer(clock.timer(), [&] {
    return Start(Async(queue_, [] { ADD_FAILURE(); }), Milliseconds(10));
  });
  clock.Advance(Milliseconds(10));
  EXPECT_TRUE(future.ready());
  simulation_.RunUntilIdle();
  EXPECT_THAT(future.BlockingGet(), Expired());
}

TEST_P(LimitTest, StagesAfterItRunThoughTheWorkIsCancelled) {
  EXPECT_THAT(Start(Seconds(1))
                  .Recover(queue_, [](auto) {})
                  .Then(queue_, [] { return Sleep(Seconds(1)); }),
              Succeeds());
}

TEST_P(LimitTest, AnInnerTimeoutPassesByAsAnError) {
  EXPECT_THAT(Start(FailAfter(Seconds(1)), Seconds(2)),
              FailsWith(kDeadlineExceeded, HasSubstr("after 1s")));
}

TEST_P(LimitTest, TheEarliestOfADeepNestEndsThemAllInConstantStack) {
  Future<void> future = Start(Hours(1));
  for (int i = 0; i < Scaled(100'000); ++i) {
    future = Start(std::move(future), Hours(1));
  }
  EXPECT_THAT(Start(std::move(future), Seconds(1)).BlockingGet(), Expired());
  EXPECT_EQ(simulation_.timer().pending(), 0);
  EXPECT_THAT(*works_.back().reasons,
              ElementsAre(StatusIs(kDeadlineExceeded, HasSubstr("after 1s"))));
}

TEST_P(LimitTest, CancellationPassesThroughToTheWork) {
  Start(Hours(1)).Cancel(Boom());
  EXPECT_THAT(*works_.back().reasons, ElementsAre(Boom()));
}

TEST_P(LimitTest, AFailureThatBeatsTheLimitIsReportedIfNobodyTakesIt) {
  Start(Hours(1)).Detach();
  works_.back().promise.Set(Boom());
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Boom()));
}

using WithinTest = SimulatedTest;

TEST_F(WithinTest, TheErrorNamesTheLimitAndTheCallersLine) {
  const auto names = [](int line) {
    return FailsWith(
        kDeadlineExceeded,
        testing::AllOf(HasSubstr("1.5s"),
                       HasSubstr(absl::StrCat("timeout_test.cc:", line))));
  };
  const auto slow = [] { return Sleep(Hours(1)); };
  EXPECT_THAT(Within(slow(), Milliseconds(1500)), names(__LINE__));
  EXPECT_THAT(FailAfter<int>(Milliseconds(1500)), names(__LINE__));
  EXPECT_THAT(WithDeadline(Milliseconds(1500), slow), names(__LINE__));
}

TEST_F(WithinTest, AValueInTimePassesAndALateOneIsDestroyed) {
  const auto value = std::make_shared<int>(7);
  std::array<Work<std::shared_ptr<int>>, 2> work;
  const auto in_time = Within(work[0].Take(), Seconds(1));
  const auto late = Within(work[1].Take(), Seconds(1));
  work[0].promise.Set(value);
  simulation_.Advance(Seconds(1));
  EXPECT_TRUE(work[1].promise.Set(value));
  EXPECT_EQ(value.use_count(), 2);
  EXPECT_THAT(in_time, SucceedsWith(Pointee(7)));
  EXPECT_THAT(late, FailsWith(kDeadlineExceeded));
}

TEST_F(WithinTest, ATimeoutThatNobodyTakesIsReportedOnce) {
  Within(FailAfter(Seconds(2)), Seconds(1)).Detach();
  simulation_.Advance(Seconds(2));
  EXPECT_THAT(unhandled_.Take(),
              ElementsAre(StatusIs(kDeadlineExceeded, HasSubstr("after 1s"))));
}

TEST_F(WithinTest, ReachesTheRoundThatIsWaiting) {
  int rounds = 0;
  const std::function<Future<void>()> round = [&] {
    ++rounds;
    return Sleep(Seconds(2)).Then(queue_, round);
  };
  EXPECT_THAT(Within(round(), Seconds(199)), FailsWith(kDeadlineExceeded));
  EXPECT_EQ(simulation_.timer().pending(), 0);
  EXPECT_EQ(rounds, 100);
}

TEST_F(WithinTest, AFallbackMayBeMoveOnly) {
  Work<std::unique_ptr<int>> work;
  EXPECT_THAT(WithinOr(work.Take(), Seconds(1), std::make_unique<int>(7)),
              SucceedsWith(Pointee(7)));
}

TEST_F(WithinTest, AnUnusedFallbackIsDestroyedAtOnce) {
  const auto fallback = std::make_shared<int>();
  std::array<Work<std::shared_ptr<int>>, 3> work;
  work[0].promise.Set(nullptr);
  std::array futures = {WithinOr(work[0].Take(), Hours(1), fallback),
                        WithinOr(work[1].Take(), Hours(1), fallback),
                        WithinOr(work[2].Take(), Hours(1), fallback)};
  EXPECT_EQ(fallback.use_count(), 3);
  work[1].promise.Set(nullptr);
  futures[2].Cancel();
  EXPECT_EQ(fallback.use_count(), 1);
}

TEST_F(WithinTest, AHookOrAHandlerMayDropTheTimeoutAndStartAnother) {
  Work work;
  Future<void> future;
  bool handled = false;
  work.promise.OnCancel([&] { future = Sleep(Seconds(1)); });
  future = Within(work.Take(), Seconds(1)).Handle(Inline(), [&](auto) {
    handled = true;
    future = Within(std::move(future), Hours(1));
  });
  simulation_.Advance(Seconds(2));
  EXPECT_TRUE(handled);
  EXPECT_THAT(future, Succeeds());
}

using DeadlineTest = SimulatedTest;

TEST_F(DeadlineTest, IsSeenByTheFunctionAndAllTheStagesThatItAttaches) {
  std::vector<absl::Duration> seen;
  const auto note = [&] { seen.push_back(Remaining()); };
  Future<void> future = WithDeadline(Seconds(10), [&] {
    note();
    return Sleep(Seconds(1)).Then(Inline(), note).Then(queue_, [&] {
      return Sleep(Seconds(2)).Then(queue_, note);
    });
  });
  EXPECT_EQ(CurrentDeadline(), Deadline::Never());
  EXPECT_THAT(std::move(future).Then(Inline(), note), Succeeds());
  EXPECT_THAT(seen, ElementsAre(Seconds(10), Seconds(9), Seconds(7),
                                absl::InfiniteDuration()));
}

TEST_F(DeadlineTest, NestedOnesKeepTheEarliest) {
  const auto nested = [](TimeLimit outer, TimeLimit inner) {
    return WithDeadline(outer, [&] { return WithDeadline(inner, Remaining); });
  };
  EXPECT_THAT(nested(Seconds(1), Seconds(5)), SucceedsWith(Seconds(1)));
  EXPECT_THAT(nested(Seconds(5), Seconds(1)), SucceedsWith(Seconds(1)));
  EXPECT_THAT(nested(Seconds(1), Deadline::Never()), SucceedsWith(Seconds(1)));
}

TEST_F(DeadlineTest, IsNeverTakenFromWhoeverCompletesAStage) {
  std::array<Work<void>, 2> work;
  const auto without = work[0].Take().Then(Inline(), Remaining);
  const auto own = WithDeadline(
      Seconds(5), [&] { return work[1].Take().Then(Inline(), Remaining); });
  EXPECT_THAT(WithDeadline(Seconds(1),
                           [&] {
                             for (const auto& each : work) each.promise.Set();
                             return Remaining();
                           }),
              SucceedsWith(Seconds(1)));
  EXPECT_THAT(without, SucceedsWith(absl::InfiniteDuration()));
  EXPECT_THAT(own, SucceedsWith(Seconds(5)));
}

TEST_F(DeadlineTest, AsyncDoesNotStartLateThoughNothingCancelledIt) {
  ManualClock clock;
  Future<void> escaped;
  WithTimer(clock.timer(), [&] {
    return WithDeadline(
        Seconds(1), [&] { escaped = Async(queue_, [] { ADD_FAILURE(); }); });
  }).Detach();
  clock.Advance(Seconds(1));
  EXPECT_THAT(escaped, FailsWith(kDeadlineExceeded, HasSubstr("could start")));
  EXPECT_THAT(
      WithDeadline(Seconds(0),
                   [] { return Async(Inline(), [] { ADD_FAILURE(); }); }),
      FailsWith(kDeadlineExceeded));
}

TEST_F(DeadlineTest, CountsTheTimeThatTheFunctionItselfTakes) {
  EXPECT_THAT(WithDeadline(Seconds(3),
                           [&] {
                             simulation_.Advance(Seconds(2));
                             return Sleep(Hours(1));
                           }),
              FailsWith(kDeadlineExceeded, HasSubstr("after 3s")));
  EXPECT_EQ(simulation_.elapsed(), Seconds(3));
}

TEST_F(DeadlineTest, AFallbackOutsideItMayStartNewWork) {
  EXPECT_THAT(
      WithDeadline(Seconds(1), [] { return Sleep(Hours(1)); })
          .Handle(Inline(), [&](auto) { return Async(queue_, Remaining); }),
      SucceedsWith(absl::InfiniteDuration()));
}

TEST_F(DeadlineTest, ACoroutineLambdaKeepsItsCapturesUntilItEnds) {
  bool destroyed = false;
  const auto make = [&] {
    destroyed = false;
    return [&destroyed,
            guard = OnDestroy([&] { destroyed = true; })]() -> Future<bool> {
      const bool& gone = destroyed;
      co_await Try(Sleep(Seconds(1)));
      co_return gone;
    };
  };
  const std::vector<std::function<Future<bool>()>> callers = {
      [&] { return Ready().Then(queue_, make()); },
      [&] { return Async(Inline(), make()); },
      [&] { return WithDeadline(Hours(1), make()); },
      [&] { return Shield(make()); },
      [&] { return WithTimer(simulation_.timer(), make()); }};
  for (const auto& caller : callers) {
    EXPECT_THAT(Async(queue_, caller).Then(queue_, std::identity()),
                SucceedsWith(false));
    EXPECT_TRUE(destroyed);
  }
}

using ShieldTest = SimulatedTest;

TEST_F(ShieldTest, FreesWorkFromTheCallersDeadlineAndCancellation) {
  std::optional<absl::Duration> seen;
  EXPECT_THAT(WithDeadline(Seconds(1),
                           [&] {
                             return Shield([&] {
                               return Sleep(Seconds(5)).Then(Inline(), [&] {
                                 return Async(queue_,
                                              [&] { seen = Remaining(); });
                               });
                             });
                           }),
              FailsWith(kDeadlineExceeded));
  EXPECT_EQ(simulation_.elapsed(), Seconds(1));
  simulation_.Advance(Seconds(4));
  EXPECT_EQ(seen, absl::InfiniteDuration());
}

TEST_F(ShieldTest, ACancelledFutureWaitsForTheResult) {
  Work work;
  Future<int> future = Shield([&] { return work.Take(); });
  future.Cancel();
  EXPECT_FALSE(work.promise.cancelled());
  EXPECT_THAT(future, IsPending());
  work.promise.Set(1);
  EXPECT_THAT(future, SucceedsWith(1));
}

TEST_F(ShieldTest, AnErrorThatNobodyWaitsForIsReported) {
  std::array<Work<>, 2> work;
  static_cast<void>(Shield([&] { return work[0].Take(); }));
  EXPECT_THAT(Within(Shield([&] { return work[1].Take(); }), Seconds(1)),
              FailsWith(kDeadlineExceeded));
  for (const Work<>& each : work) each.promise.Set(Boom());
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Boom(), Boom()));
}

TEST_F(ShieldTest, MayHoldALongerDeadlineOfItsOwn) {
  const auto longer = [] { return WithDeadline(Seconds(5), Remaining); };
  EXPECT_THAT(WithDeadline(Seconds(1), [&] { return Shield(longer); }),
              SucceedsWith(Seconds(5)));
}

using WithTimerTest = SimulatedTest;

TEST_F(WithTimerTest, ServesLaterStagesAndShieldedWorkButNothingOutside) {
  ManualClock clock;
  const auto sleep = [] { return Sleep(Seconds(1)); };
  const Future<void> future =
      WithTimer(clock.timer(), [&] {
        return sleep().Then(Inline(), [&] { return Shield(sleep); });
      }).Then(Inline(), sleep);
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(clock.timer().pending(), 1);
    EXPECT_EQ(simulation_.timer().pending(), 0);
    clock.Advance(Seconds(1));
  }
  EXPECT_EQ(clock.timer().pending(), 0);
  EXPECT_THAT(future, Succeeds());
  EXPECT_EQ(simulation_.elapsed(), Seconds(1));
}

TEST_F(WithTimerTest, ATimerWithAnInvalidOptionFailsTheTimeoutAndItsWork) {
  const Timer timer({.standby_threads = -1});
  Work work;
  EXPECT_THAT(
      WithTimer(timer, [&] { return WithinOr(work.Take(), Hours(1), 0); }),
      FailsWith(kInvalidArgument, HasSubstr("standby_threads")));
  EXPECT_THAT(*work.reasons, ElementsAre(StatusIs(kInvalidArgument)));
}

// The timer's own threads are the subject from here on. A test that blocks one
// lets it go only after another timeout has fired.

using RealWaitTest = KindTest<CheckedTest>;
INSTANTIATE_TEST_SUITE_P(, RealWaitTest,
                         testing::Values(kWithin, kWithinOr, kWithDeadline,
                                         kFailAfter, kSleep),
                         NameOf);

TEST_P(RealWaitTest, NeverEndsEarly) {
  constexpr std::chrono::microseconds kLimit(300);
  for (int i = 0; i < 20; ++i) {
    const auto start = std::chrono::steady_clock::now();
    const auto end = Start(kLimit).Handle(
        Inline(), [](auto) { return std::chrono::steady_clock::now(); });
    EXPECT_THAT(end, SucceedsWith(testing::Ge(start + kLimit)));
  }
}

TEST_P(RealWaitTest, EndsWhileEveryThreadOfTheDefaultExecutorIsBusy) {
  const auto release = std::make_shared<absl::Notification>();
  if (DefaultExecutor() == Inline()) GTEST_SKIP() << "it has no threads";
  std::vector<Future<void>> busy(std::thread::hardware_concurrency() + 2);
  for (Future<void>& task : busy) {
    task =
        Async(DefaultExecutor(), [release] { release->WaitForNotification(); });
  }
  EXPECT_THAT(Start(Milliseconds(20)).BlockingGet(), Expired());
  release->Notify();
  for (const Future<void>& task : busy) EXPECT_THAT(task, Succeeds());
}

class RealTimerTest : public CheckedTest {
 protected:
  // Gives `fn` a future, and then has the timer's thread fail it.
  template <typename Fn>
  auto AfterATimeout(Fn fn) {
    Work<void> start;
    auto future = fn(WithTimer(timer_, [&] {
      return start.Take().Then(Inline(), [] { return FailAfter(kSoon); });
    }));
    // From the timer's thread, so that no stage can run on this one.
    EXPECT_TRUE(timer_.Schedule(kSoon, [p = start.promise] { p.Set(); }).ok());
    return future;
  }

  void ExpectTimeoutsFireWhileBlocked() {
    gate_.WaitUntilReached();
    EXPECT_THAT(WithTimer(timer_, [] { return FailAfter(kSoon); }),
                FailsWith(kDeadlineExceeded));
  }

  static constexpr absl::Duration kSoon = Milliseconds(1);

  Gate gate_;
  Timer timer_;
};

TEST_F(RealTimerTest, TimeoutsFireWhileAnInlineHandlerBlocks) {
  AfterATimeout([&](Future<void> timeout) {
    return std::move(timeout).Handle(Inline(), [&](auto) { gate_.Block(); });
  }).Detach();
  ExpectTimeoutsFireWhileBlocked();
  gate_.Open();
}

TEST_F(RealTimerTest, TimeoutsFireWhileACapturesDestructorBlocks) {
  AfterATimeout([&](Future<void> timeout) {
    return std::move(timeout).Handle(
        Inline(), [guard = OnDestroy([&] { gate_.Block(); })](auto) {});
  }).Detach();
  ExpectTimeoutsFireWhileBlocked();
  gate_.Open();
}

TEST_F(RealTimerTest, EvenItsOwnConsumerHearsWhileACancelHookBlocks) {
  Work work;
  work.promise.OnCancel([&] { gate_.Block(); });
  EXPECT_THAT(WithTimer(timer_, [&] { return Within(work.Take(), kSoon); }),
              FailsWith(kDeadlineExceeded));
  ExpectTimeoutsFireWhileBlocked();
  gate_.Open();
}

TEST_F(RealTimerTest, BlockingGetOnItsThreadWaits) {
  EXPECT_THAT(AfterATimeout([](Future<void> timeout) {
                return std::move(timeout).Handle(Inline(), [](auto) {
                  return FailAfter(kSoon).BlockingGet();
                });
              }),
              FailsWith(kDeadlineExceeded));
}

TEST_F(RealTimerTest, WorkQueuedBehindABusyPoolNeverRuns) {
  ThreadPool pool({.threads = 1});
  gate_.Occupy(pool);
  EXPECT_THAT(Within(Async(pool, [] { ADD_FAILURE(); }), Milliseconds(10)),
              FailsWith(kDeadlineExceeded));
  gate_.Open();
}

// What is due first takes effect first, and the inner on a tie.
struct Nesting {
  const char* name;
  // Succeeds if the inner wait, which ends at `inner`, beats the outer limit.
  Future<void> (*start)(Deadline inner, Deadline outer);
};

Future<void> Endless() { return Sleep(Deadline::Never()); }

const Nesting kNestings[] = {
    {"a sleep in Within()",
     [](Deadline inner, Deadline outer) {
       return Within(Sleep(inner), outer);
     }},
    {"a later fallback in Within()",
     [](Deadline inner, Deadline outer) {
       auto [promise, started] = MakePromise<void>();
       Future<void> timed =
           Within(std::move(started).Then(
                      Inline(), [=] { return WithinOr(Endless(), inner); }),
                  outer);
       promise.Set();
       return timed;
     }},
    {"a later timeout in WithDeadline()", [](Deadline inner, Deadline outer) {
       auto [promise, started] = MakePromise<void>();
       Future<void> timed = WithDeadline(outer, [&started = started, inner] {
         return std::move(started).Then(Inline(), [=] {
           return Within(Endless(), inner)
               .Recover(Inline(), [](const absl::Status&) {});
         });
       });
       promise.Set();
       return timed;
     }}};

TEST(OrderTest, TheInnerWinsATieInASimulation) {
  Simulation simulation;
  for (const Nesting& nesting : kNestings) {
    const Deadline end = Deadline::After(Ms(10));
    EXPECT_THAT(nesting.start(end, end), Succeeds()) << nesting.name;
  }
}

TEST(OrderTest, WhatIsDueFirstWinsThoughTheTimerComesLateToBoth) {
  Timer timer({.standby_threads = 0});
  for (const absl::Duration lead : {Ms(0), Ms(2)}) {
    Gate gate;
    ASSERT_TRUE(timer.Schedule(Ms(0), [&] { gate.Block(); }).ok());
    gate.WaitUntilReached();
    // A limit that passed before its wait began would not be the timer's to
    // order.
    const Deadline end = Deadline::After(Ms(200));
    std::vector<Future<void>> results;
    for (const Nesting& nesting : kNestings) {
      results.push_back(
          WithTimer(timer, [&] { return nesting.start(end - lead, end); }));
    }
    const bool began_in_time = !(end - lead).expired();
    ASSERT_TRUE(Sleep(end + Ms(1)).BlockingGet().ok());
    gate.Open();
    for (size_t i = 0; i < results.size(); ++i) {
      EXPECT_TRUE(results[i].BlockingGet().ok() || !began_in_time)
          << kNestings[i].name;
    }
  }
}

TEST(EndlessLimitTest, TouchesNoTimerAndStillPassesOnCancellation) {
  Timer broken({.name = ""});
  Work<int> work;
  Work<int> other;
  Future<int> answered = WithTimer(broken, [&] {
    return WithDeadline(absl::InfiniteDuration(), [&] {
      return Within(work.Take(), absl::InfiniteDuration());
    });
  });
  Future<int> cancelled = Within(other.Take(), absl::InfiniteDuration());
  work.promise.Set(7);
  cancelled.Cancel();
  EXPECT_EQ(answered.BlockingGet().value_or(0), 7);
  EXPECT_TRUE(absl::IsCancelled(cancelled.BlockingGet().status()));
  EXPECT_TRUE(other.promise.cancelled());
}

}  // namespace
}  // namespace erelong
