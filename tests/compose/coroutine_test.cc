// Coroutines and loops.

#include "erelong/futures/coroutine.h"

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <list>
#include <memory>
#include <optional>
#include <ranges>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/loop.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"
#include "gmock/gmock.h"
#include "tests/compose/support.h"

namespace erelong {

namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pointee;
using ::testing::SizeIs;

using CoroutineTest = ComposeTest;
using LoopTest = ComposeTest;
using MapConcurrentTest = ComposeTest;

absl::Status Missing() { return absl::NotFoundError("missing"); }

Future<int> AddOne(Future<int> input) {
  co_return co_await Try(std::move(input)) + 1;
}

TEST_F(CoroutineTest, StartsAtOnceAndPassesReadyFuturesWithoutAnExecutor) {
  const Future<int> sum = AddOne(AddOne(Ready(1)));
  EXPECT_TRUE(sum.ready());
  EXPECT_THAT(sum, SucceedsWith(3));
}

TEST_F(CoroutineTest, ResumesOnTheDefaultExecutorIfItStartedOnNone) {
  const Future<int> sum = AddOne(Produce());
  producers_[0].promise.Set(1);
  EXPECT_THAT(sum, IsPending());
  EXPECT_THAT(sum, SucceedsWith(2));
}

TEST_F(CoroutineTest, AwaitGivesTheErrorAndGoesOn) {
  const auto body = [&]() -> Future<std::string> {
    const absl::StatusOr<int> result = co_await Produce();
    const absl::Status slept = co_await Sleep(Ms(1));
    co_return result.status().ToString() + ", " + slept.ToString();
  };
  const Future<std::string> seen = body();
  Finish(0, Missing());
  EXPECT_THAT(seen, SucceedsWith("NOT_FOUND: missing, OK"));
}

TEST_F(CoroutineTest, TryEndsItWithTheErrorAfterDestroyingItsLocals) {
  const auto value = std::make_shared<int>();
  const auto body = [&](Future<int> input) -> Future<void> {
    const std::vector<std::shared_ptr<int>> local(1, value);
    co_await Try(std::move(input));
    ADD_FAILURE() << "went on";
  };
  const auto check = [&](const Result<void>&) {
    EXPECT_EQ(value.use_count(), 1);
  };
  const Future<void> pending = body(Produce()).Observe(Inline(), check);
  Finish(0, Missing());
  EXPECT_THAT(pending, FailsWith(kNotFound, "missing"));
  EXPECT_THAT(body(Failed<int>(Missing())).Observe(Inline(), check),
              FailsWith(kNotFound, "missing"));
}

std::shared_ptr<int> First(std::shared_ptr<int> first, int /*second*/) {
  return first;
}

TEST_F(CoroutineTest, TryDestroysTheTemporariesOfItsExpression) {
  const auto value = std::make_shared<int>();
  const auto body = [&]() -> Future<void> {
    First(value, co_await Try(FailAfter<int>(Ms(1))));
  };
  EXPECT_THAT(body(), FailsWith(kDeadlineExceeded));
  EXPECT_EQ(value.use_count(), 1);
}

TEST_F(CoroutineTest, TryTakesAStatusOrAStatusOr) {
  const auto body = [](absl::Status status,
                       absl::StatusOr<int> n) -> Future<int> {
    co_await Try(status);
    co_return co_await Try(std::move(n));
  };
  EXPECT_THAT(body(absl::OkStatus(), 7), SucceedsWith(7));
  EXPECT_THAT(body(Missing(), 7), FailsWith(kNotFound));
  EXPECT_THAT(body(absl::OkStatus(), Missing()), FailsWith(kNotFound));
}

TEST_F(CoroutineTest, ReturnsAValueAResultOrAnError) {
  const auto body = [](auto result) -> Future<int> { co_return result; };
  EXPECT_THAT(body(7), SucceedsWith(7));
  EXPECT_THAT(body(absl::StatusOr<int>(7)), SucceedsWith(7));
  EXPECT_THAT(body(Missing()), FailsWith(kNotFound));
  EXPECT_THAT(body(absl::OkStatus()), FailsWith(kInternal));
}

TEST_F(CoroutineTest, MovesValuesThatCannotBeCopied) {
  const auto body = [&]() -> Future<std::unique_ptr<int>> {
    auto box =
        co_await Try(Async(queue_, [] { return std::make_unique<int>(7); }));
    co_return box;
  };
  EXPECT_THAT(body(), SucceedsWith(Pointee(7)));
}

TEST_F(CoroutineTest, ReadsLikeBlockingCode) {
  const auto length = [&](std::string text) {
    return Async(queue_, [text = std::move(text)] { return std::ssize(text); });
  };
  const auto body = [&]() -> Future<int64_t> {
    auto both = co_await Try(All(length("a"), length(std::string(40, 'x'))));
    int64_t sum = std::get<0>(both) + std::get<1>(both);
    if ((co_await Within(Produce(), Ms(1))).ok()) co_return Missing();
    for (const int n : co_await Try(Ready(std::vector<int>(2, 100)))) sum += n;
    co_return sum + co_await Try(length("bc")) + co_await Try(length("def"));
  };
  EXPECT_THAT(body(), SucceedsWith(246));
}

template <typename T>
Future<T> Slow(T value) {
  return Sleep(Ms(1)).Then(Inline(), [value] { return value; });
}

TEST_F(CoroutineTest, TwoWaitsInOneExpressionKeepTheirOwnResults) {
  const auto sum = [](auto first, auto second) -> Future<decltype(first)> {
    co_return co_await Try(Slow(first)) + co_await Try(Slow(second));
  };
  EXPECT_THAT(sum(10, 20), SucceedsWith(30));
  EXPECT_THAT(sum(10L, 20L), SucceedsWith(30));
}

TEST_F(CoroutineTest, OneWaitsValueIsFreedIfTheOtherTryFails) {
  const auto value = std::make_shared<int>();
  const auto body = [&]() -> Future<void> {
    First(co_await Try(Slow(value)), co_await Try(FailAfter<int>(Ms(5))));
  };
  EXPECT_THAT(body(), FailsWith(kDeadlineExceeded));
  EXPECT_EQ(value.use_count(), 1);
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wreturn-type"
template <typename T>
Future<T> RunsOffItsEnd() {
  co_await Try(Sleep(Ms(1)));
}
#pragma GCC diagnostic pop

TEST_F(CoroutineTest, RunningOffItsEndIsAnErrorThatSaysSo) {
  EXPECT_THAT(RunsOffItsEnd<int>(), FailsWith(kInternal, HasSubstr("ran off")));
  EXPECT_THAT(RunsOffItsEnd<std::string>(),
              FailsWith(kInternal, HasSubstr("coroutine_test.cc:")));
}

TEST_F(CoroutineTest, OneThatIgnoresCancellationIsEndedAndReported) {
  int polls = 0;
  const auto body = [&]() -> Future<void> {
    while (true) {
      ++polls;
      (co_await Sleep(absl::Seconds(1))).IgnoreError();
    }
  };
  Scope scope;
  const Future<void> polling = scope.Run(body);
  scope.Cancel();
  EXPECT_THAT(scope.Join(), Succeeds());
  EXPECT_THAT(polling, FailsWith(kCancelled));
  EXPECT_EQ(polls, 33);
  EXPECT_THAT(unhandled_.Take(),
              ElementsAre(testing::Property(&absl::Status::message,
                                            HasSubstr("coroutine_test.cc:"))));
}

TEST_F(CoroutineTest, ShieldedCleanupMayTakeAnyNumberOfWaits) {
  const auto body = []() -> Future<void> {
    for (int i = 0; i < 100; ++i) {
      co_await Try(Shield([] { return Sleep(Ms(1)); }));
    }
  };
  Future<void> cleanup = body();
  cleanup.Cancel();
  EXPECT_THAT(cleanup, Succeeds());
}

TEST_F(CoroutineTest, AtExitRunsShieldedInReverseHoweverItEnds) {
  const auto log = std::make_shared<std::string>();
  const auto body = [&](Future<void> wait) -> Future<void> {
    for (const char name : {'a', 'b'}) {
      co_await AtExit([log, name] {
        return Sleep(Ms(1)).Then(Inline(), [log, name] { *log += name; });
      });
    }
    co_await Try(std::move(wait));
  };
  EXPECT_THAT(body(Ready()), Succeeds());
  EXPECT_THAT(body(Failed(Missing())), FailsWith(kNotFound));
  Future<void> cancelled = body(Sleep(absl::Hours(1)));
  cancelled.Cancel();
  EXPECT_THAT(cancelled, FailsWith(kCancelled));
  EXPECT_EQ(*log, "bababa");
}

TEST_F(CoroutineTest, AnErrorAtExitReplacesAValueAndIsOtherwiseReported) {
  const auto body = [](Result<int> result) -> Future<int> {
    co_await AtExit(Boom);
    co_return result;
  };
  EXPECT_THAT(body(7), FailsWith(kDataLoss));
  EXPECT_THAT(body(Missing()), FailsWith(kNotFound));
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Boom()));
}

TEST_F(CoroutineTest, ShieldedCleanupThatFailsAtOnceAfterATimeoutIsReported) {
  const auto update_and_unlock = []() -> Future<void> {
    const absl::Status updated = co_await Sleep(absl::Hours(1));
    co_await Try(Shield(Boom));
    co_await Try(updated);
  };
  EXPECT_THAT(Within(update_and_unlock(), Ms(1)), FailsWith(kDeadlineExceeded));
  simulation_.RunUntilIdle();
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Boom()));
}

TEST_F(CoroutineTest, AStageKeepsTheCapturesAndArgumentOfACoroutineLambda) {
  auto capture = std::make_shared<int>(1);
  const std::weak_ptr<int> watched = capture;
  const Future<int> sum =
      Ready(std::make_unique<int>(2))
          .Then(queue_,
                [this, capture = std::move(capture)](
                    const std::unique_ptr<int>& n) -> Future<int> {
                  const int late = co_await Try(Produce());
                  co_return *capture + *n + late;
                });
  simulation_.RunUntilIdle();
  EXPECT_FALSE(watched.expired());
  Finish(0, 4);
  EXPECT_THAT(sum, SucceedsWith(7));
  EXPECT_TRUE(watched.expired());
}

TEST_F(CoroutineTest, ALambdaKeepsItsCapturesAfterItsTimeout) {
  auto capture = std::make_shared<int>(7);
  int seen = 0;
  const Future<void> timed =
      WithDeadline(Ms(1), [&, capture = std::move(capture)]() -> Future<void> {
        co_await Try(Produce());
        seen = *capture;
      });
  EXPECT_THAT(timed, FailsWith(kDeadlineExceeded));
  Finish(0, 0);
  EXPECT_EQ(seen, 7);
}

TEST_F(CoroutineTest, CancelReachesWhatItAwaitsThenAndLaterUnlessShielded) {
  const auto produce = [this] { return Produce(); };
  const auto body = [&]() -> Future<void> {
    const absl::Status before = co_await CancelReason();
    EXPECT_TRUE(before.ok());
    co_await Try(Produce());
    co_await Try(Produce());
    co_await Try(Shield(produce));
    const absl::Status after = co_await CancelReason();
    co_await Try(after);
  };
  Future<void> work = body();
  work.Cancel(absl::AbortedError("enough"));
  EXPECT_EQ(producers_[0].reason, absl::AbortedError("enough"));
  Finish(0, 0);
  Finish(1, 0);
  EXPECT_THAT(work, IsPending());
  Finish(2, 0);
  EXPECT_THAT(Cancelled(), ElementsAre(0, 1));
  EXPECT_THAT(work, FailsWith(kAborted, "enough"));
}

TEST_F(CoroutineTest, WhenDroppedItStillResumesAndItsErrorStaysQuiet) {
  absl::Status slept;
  const auto body = [&]() -> Future<int> {
    slept = co_await Sleep(absl::Hours(1));
    co_return slept;
  };
  std::ignore = body();
  simulation_.RunUntilIdle();
  EXPECT_EQ(slept.code(), kCancelled);
}

TEST_F(CoroutineTest, ADetachedFailureIsReported) {
  AddOne(Produce()).Detach();
  Finish(0, Missing());
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Missing()));
}

TEST_F(CoroutineTest, TheErrorOfShieldedWorkIsReportedAfterADrop) {
  std::ignore = AddOne(Shield([this] { return Produce(); }));
  Finish(0, Missing());
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Missing()));
}

TEST_F(CoroutineTest, KeepsItsCallersDeadline) {
  const auto body = []() -> Future<absl::Duration> {
    co_await Try(Sleep(Ms(30)));
    co_return CurrentDeadline().remaining();
  };
  EXPECT_THAT(WithDeadline(Ms(100), body), SucceedsWith(Ms(70)));
}

TEST_F(CoroutineTest, AfterShutdownItResumesInlineWithUnavailable) {
  ThreadPool pool({.threads = 1});
  pool.Shutdown();
  const auto body = [&]() -> Future<int> {
    const absl::Status switched = co_await SwitchTo(pool);
    EXPECT_EQ(switched.code(), kUnavailable);
    co_return co_await Produce();
  };
  const Future<int> result = body();
  producers_[0].promise.Set(7);
  EXPECT_TRUE(result.ready());
  EXPECT_THAT(result, FailsWith(kUnavailable));
}

TEST_F(CoroutineTest, AwaitsTenMillionReadyFuturesInConstantStackAndMemory) {
  constexpr int kRounds = Scaled(10'000'000);
  const MemoryWatch memory;
  const auto body = [&]() -> Future<int> {
    int count = 0;
    while (count < kRounds) count = co_await Try(Ready(count + 1));
    EXPECT_FALSE(memory.GrewWith(kRounds));
    co_return count;
  };
  EXPECT_THAT(body(), SucceedsWith(kRounds));
}

Future<int> PassInline(Future<int> input) {
  co_await SwitchTo(Inline());
  co_return co_await Try(std::move(input));
}

TEST_F(CoroutineTest, DeepNestsEndAndAreCancelledInConstantStack) {
  Future<int> nest = Produce();
  for (int i = 0; i < 100'000; ++i) nest = PassInline(std::move(nest));
  nest.Cancel();
  EXPECT_THAT(Cancelled(), ElementsAre(0));
  Finish(0, 7);
  EXPECT_THAT(nest, SucceedsWith(7));
}

TEST_F(LoopTest, RepeatsUntilDoneOneCallAfterAnother) {
  const Future<void> loop = Loop(queue_, [this] {
    return Produce().Then(Inline(), [](int more) {
      return more != 0 ? Repeat::kAgain : Repeat::kDone;
    });
  });
  simulation_.RunUntilIdle();
  Finish(0, 1);
  EXPECT_THAT(producers_, SizeIs(2));
  EXPECT_THAT(loop, IsPending());
  Finish(1, 0);
  EXPECT_THAT(loop, Succeeds());
  EXPECT_THAT(producers_, SizeIs(2));
}

TEST_F(LoopTest, GivesTheValueOfAMutableMoveOnlyCoroutineLambda) {
  using Box = std::unique_ptr<int>;
  EXPECT_THAT(Loop(queue_,
                   [count = std::make_unique<int>()]() mutable
                       -> Future<std::optional<Box>> {
                     co_await Try(Sleep(Ms(1)));
                     if (++*count < 3) co_return std::nullopt;
                     co_return std::move(count);
                   }),
              SucceedsWith(Pointee(3)));
}

TEST_F(LoopTest, KeepsAnOverAlignedFunctionAligned) {
  struct alignas(64) Wide {
    std::array<char, 2048> bytes = {};
  };
  const auto step = [wide = Wide()] {
    return std::optional(reinterpret_cast<uintptr_t>(&wide) % 64);
  };
  std::vector<std::unique_ptr<char>> skew;
  for (int i = 0; i < 8; ++i) {
    skew.push_back(std::make_unique<char>());
    EXPECT_THAT(Loop(queue_, step), SucceedsWith(0U));
  }
}

TEST_F(LoopTest, StopsAtTheFirstError) {
  int calls = 0;
  const auto step = [&]() -> absl::StatusOr<Repeat> {
    if (++calls == 3) return Missing();
    return Repeat::kAgain;
  };
  EXPECT_THAT(Loop(queue_, step), FailsWith(kNotFound));
  EXPECT_EQ(calls, 3);
}

TEST_F(LoopTest, StopsWhenCancelledEvenIfItsStepIgnoresThat) {
  Future<void> loop = Loop(Inline(), [this] {
    return Produce().Handle(Inline(),
                            [](const Result<int>&) { return Repeat::kAgain; });
  });
  loop.Cancel();
  EXPECT_THAT(Cancelled(), ElementsAre(0));
  Finish(0, 0);
  EXPECT_THAT(loop, FailsWith(kCancelled));
  EXPECT_THAT(producers_, SizeIs(1));
}

TEST_F(LoopTest, ALoopThatNeverWaitsStopsAtTheDeadline) {
  int calls = 0;
  const auto step = [&] {
    ++calls;
    simulation_.Advance(Ms(1));
    return Repeat::kAgain;
  };
  EXPECT_THAT(WithDeadline(Ms(5), [&] { return Loop(Inline(), step); }),
              FailsWith(kDeadlineExceeded));
  EXPECT_EQ(calls, 5);
}

TEST_F(LoopTest, RunsTenMillionReadyStepsInConstantStackAndMemory) {
  constexpr int kRounds = Scaled(10'000'000);
  const MemoryWatch memory;
  int calls = 0;
  const auto step = [&] {
    return Ready(++calls < kRounds ? std::nullopt
                                   : std::optional(memory.GrewWith(kRounds)));
  };
  EXPECT_THAT(Loop(Inline(), step), SucceedsWith(false));
  EXPECT_EQ(calls, kRounds);
}

TEST_F(MapConcurrentTest, KeepsToTheLimitAndGivesValuesInInputOrder) {
  const auto mapped =
      MapConcurrent(Inline(), std::list{1, 2, 3, 4}, 2, [this](int item) {
        return Produce().Then(Inline(), [item](int n) { return n + item; });
      });
  EXPECT_THAT(producers_, SizeIs(2));
  Finish(1, 20);
  EXPECT_THAT(producers_, SizeIs(3));
  Finish(2, 30);
  Finish(3, 40);
  EXPECT_THAT(mapped, IsPending());
  Finish(0, 10);
  EXPECT_THAT(mapped, SucceedsWith(ElementsAre(11, 22, 33, 44)));
}

TEST_F(MapConcurrentTest, AFailureCancelsRunningCallsAndStartsNoMore) {
  const auto mapped = MapConcurrent(Inline(), std::views::iota(0, 9), 3,
                                    [this](int) { return Produce(); });
  Finish(1, Missing());
  EXPECT_THAT(mapped, FailsWith(kNotFound));
  EXPECT_THAT(Cancelled(), ElementsAre(0, 2));
  Finish(0, 0);
  EXPECT_THAT(producers_, SizeIs(3));
}

TEST_F(MapConcurrentTest, AnImmediateFailureStartsNoOtherCall) {
  int calls = 0;
  const auto fail = [&](int) {
    ++calls;
    return Missing();
  };
  EXPECT_THAT(MapConcurrent(Inline(), std::views::iota(0, 9), 3, fail),
              FailsWith(kNotFound));
  EXPECT_EQ(calls, 1);
}

TEST_F(MapConcurrentTest, WhenDroppedItKeepsItsFunctionUntilTheLastCallEnds) {
  const auto capture = std::make_shared<int>();
  std::ignore = MapConcurrent(Inline(), std::views::iota(0, 9), 2,
                              [this, capture](int) { return Produce(); });
  EXPECT_THAT(Cancelled(), ElementsAre(0, 1));
  Finish(0, 0);
  EXPECT_EQ(capture.use_count(), 2);
  Finish(1, Missing());
  EXPECT_EQ(capture.use_count(), 1);
  EXPECT_THAT(producers_, SizeIs(2));
}

TEST_F(MapConcurrentTest, TheErrorOfAShieldedCallIsReportedAfterADrop) {
  std::ignore = MapConcurrent(Inline(), std::vector{0}, 1, [this](int) {
    return Shield([this] { return Produce(); });
  });
  Finish(0, Missing());
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Missing()));
}

TEST_F(MapConcurrentTest, CopiesFromLvaluesAndViewsAndMovesFromRvalues) {
  std::vector<std::string> words = {"one", "two"};
  const auto echo = [](std::string word) { return word; };
  const auto expected = SucceedsWith(ElementsAre("one", "two"));
  EXPECT_THAT(MapConcurrent(queue_, words, 2, echo), expected);
  EXPECT_THAT(MapConcurrent(queue_, std::views::all(words), 2, echo), expected);
  EXPECT_THAT(words, ElementsAre("one", "two"));

  std::vector<std::unique_ptr<int>> boxes;
  boxes.push_back(std::make_unique<int>(7));
  const auto open = [](const std::unique_ptr<int>& box) -> Future<int> {
    co_await Try(Sleep(Ms(1)));
    co_return *box;
  };
  EXPECT_THAT(MapConcurrent(queue_, std::move(boxes), 1, open),
              SucceedsWith(ElementsAre(7)));
}

TEST_F(MapConcurrentTest, TakesNoItemsAndAnyPositiveLimit) {
  const std::function<int(int)> negate = std::negate<>();
  EXPECT_THAT(MapConcurrent(queue_, std::vector<int>(), 1, negate),
              SucceedsWith(IsEmpty()));
  EXPECT_THAT(MapConcurrent(queue_, std::vector{1, 2},
                            std::numeric_limits<int64_t>::max(), negate),
              SucceedsWith(ElementsAre(-1, -2)));
  for (const int limit : {0, -1}) {
    EXPECT_THAT(MapConcurrent(queue_, std::vector{1}, limit, negate),
                FailsWith(kInvalidArgument, HasSubstr("limit")));
  }
}

TEST_F(MapConcurrentTest, MapsAMillionItemsInConstantStack) {
  constexpr int kCount = Scaled(1'000'000);
  int calls = 0;
  EXPECT_THAT(MapConcurrent(Inline(), std::views::iota(0, kCount), 8,
                            [&](int) { ++calls; }),
              Succeeds());
  EXPECT_EQ(calls, kCount);
}

#ifdef __cpp_exceptions
TEST_F(CoroutineTest, AnExceptionBecomesUnknownBeforeOrAfterAWait) {
  const auto body = [](Future<void> wait) -> Future<int> {
    co_await Try(std::move(wait));
    throw std::runtime_error("thrown");
  };
  EXPECT_THAT(body(Ready()), FailsWith(kUnknown, "thrown"));
  EXPECT_THAT(body(Sleep(Ms(1))), FailsWith(kUnknown, "thrown"));
}

TEST_F(LoopTest, AnExceptionEndsEitherLoop) {
  const auto step = [](auto...) -> Repeat {
    throw std::runtime_error("thrown");
  };
  EXPECT_THAT(Loop(queue_, step), FailsWith(kUnknown, "thrown"));
  EXPECT_THAT(MapConcurrent(queue_, std::vector{1, 2}, 2, step),
              FailsWith(kUnknown, "thrown"));
}
#endif

// Notes its own end.
using Witness = std::shared_ptr<void>;

Future<void> EndAtOnce(Witness /*first*/, int /*plain*/, Witness /*second*/,
                       std::string* order) {
  co_await AtExit([order] { *order += "exit"; });
}

// g++ would leave the parameters to the call, which has yet to return.
TEST(CoroutineFrameTest, ParametersEndInReverseOrderBeforeTheCleanup) {
  std::string order;
  const auto witness = [&](char name) {
    return Witness(nullptr, [&order, name](void*) { order += name; });
  };
  EXPECT_TRUE(EndAtOnce(witness('1'), 0, witness('2'), &order).ready());
  EXPECT_EQ(order, "21exit");
}

Future<void> EndOn(Executor executor, Witness /*held*/) {
  co_await SwitchTo(executor);
}

TEST(CoroutineFrameTest,
     OneThatEndsElsewhereAsItsCallReturnsFreesItsParameters) {
  ThreadPool pool({.threads = 1});
  const Witness witness = std::make_shared<int>();
  for (int i = 0; i < 20'000; ++i) {
    ASSERT_TRUE(EndOn(pool, witness).BlockingGet().ok());
    ASSERT_EQ(witness.use_count(), 1);
  }
}

}  // namespace
}  // namespace erelong
