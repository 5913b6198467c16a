#include "erelong/streams/generator.h"

#include <memory>
#include <optional>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/call.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/matchers.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"
#include "erelong/streams/channel.h"
#include "erelong/streams/matchers.h"
#include "erelong/streams/stream.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/fixtures.h"

namespace erelong {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Optional;
using ::testing::Pointee;
using enum absl::StatusCode;

using GeneratorTest = SimulatedTest;
using GeneratorThreadsTest = CheckedTest;

constexpr absl::Duration kTick = absl::Seconds(1);

Stream<int> Count(int end) {
  for (int i = 0; i < end; ++i) co_yield i;
}

struct Progress {
  int produced = 0;
  bool destroyed = false;
  bool cleaned = false;
};

Stream<int> Tidy(Progress* progress) {
  const absl::Cleanup local = [progress] { progress->destroyed = true; };
  co_await AtExit([progress] {
    return Sleep(kTick).Then(Inline(),
                             [progress] { progress->cleaned = true; });
  });
  while (true) co_yield ++progress->produced;
}

TEST_F(GeneratorTest, YieldsAwaitsAndFails) {
  const auto boxes = []() -> Stream<std::unique_ptr<int>> {
    co_yield std::make_unique<int>(1);
    co_await Try(Sleep(kTick));
    co_yield std::make_unique<int>(2);
    co_await Try(absl::NotFoundError("gone"));
  };
  EXPECT_THAT(Record(boxes()),
              AllOf(Emits(Pointee(1), Pointee(2)), EmitsAt(0 * kTick, kTick),
                    EndsWithStatus(kNotFound)));
  EXPECT_THAT(Record(Count(4).FlatMap(queue_, Count)), Emits(0, 0, 1, 0, 1, 2));
}

TEST_F(GeneratorTest, RunsOnDemandAndCleansUpWhenTheConsumerLeaves) {
  Progress progress;
  Stream<int> stream = Tidy(&progress);
  simulation_.RunUntilIdle();
  EXPECT_EQ(progress.produced, 0);
  EXPECT_THAT(stream.Next(), SucceedsWith(Optional(1)));
  Future<void> closed = stream.Close();
  simulation_.RunUntilIdle();
  EXPECT_TRUE(progress.destroyed);
  EXPECT_THAT(closed, IsPending());
  EXPECT_THAT(closed, Succeeds());
  EXPECT_TRUE(progress.cleaned);
  EXPECT_EQ(progress.produced, 1);
  EXPECT_THAT(stream.Next(), FailsWith(kCancelled));
}

TEST_F(GeneratorTest, TheEndOfTakeWaitsForTheCleanup) {
  Progress progress;
  EXPECT_THAT(Record(Tidy(&progress).Take(2)),
              AllOf(Emits(1, 2), EndsAt(kTick)));
  EXPECT_TRUE(progress.cleaned);
}

TEST_F(GeneratorTest, OneThatNeverStartedLeavesItsScope) {
  EXPECT_THAT(WithScope([] { static_cast<void>(Count(1)); }), Succeeds());
  Scope scope;
  Stream<int> stream;
  scope.Run([&] { stream = Count(1); }).Detach();
  scope.Cancel();
  EXPECT_THAT(stream.Next(), FailsWith(kCancelled));
  EXPECT_THAT(scope.Join(), Succeeds());
}

TEST_F(GeneratorTest, CancellationReachesOneThatNobodyAsks) {
  Scope scope;
  Progress progress;
  Stream<int> stream;
  scope.Run([&] { stream = Tidy(&progress); }).Detach();
  stream = std::move(stream).Take(9);
  EXPECT_THAT(stream.Next(), SucceedsWith(Optional(1)));
  scope.Cancel();
  EXPECT_THAT(scope.Join(), Succeeds());
  EXPECT_TRUE(progress.cleaned);
}

Stream<int> Drowsy() {
  co_await Try(Sleep(kTick));
  co_yield 1;
}

TEST_F(GeneratorTest, TheReasonThatItWasCancelledWithIsNotReported) {
  Scope scope;
  const Future<void> done =
      scope.Run([] { return Drowsy().ForEach(Inline(), [](int) {}); });
  simulation_.Advance(kTick / 2);
  scope.Cancel(absl::AbortedError("stopping"));
  EXPECT_THAT(done, FailsWith(kAborted));
  EXPECT_THAT(scope.Join(), Succeeds());
}

TEST_F(GeneratorTest, ItAndItsConsumerEachKeepTheirContext) {
  static constexpr ContextKey<int> kKey;
  const auto keys = []() -> Stream<int> {
    for (int i = 0; i < 2; ++i) co_yield *kKey.Get();
  };
  Stream<int> stream;
  WithValue(kKey, 1, [&] { stream = keys(); }).Detach();
  WithValue(kKey, 20, [&] {
    stream = std::move(stream).Map(Inline(),
                                   [](int item) { return item + *kKey.Get(); });
  }).Detach();
  EXPECT_THAT(std::move(stream).Collect(), SucceedsWith(ElementsAre(21, 21)));
}

#ifdef __cpp_exceptions
TEST_F(GeneratorTest, CannotCatchWhatItsConsumerThrows) {
  const auto guarded = []() -> Stream<int> {
    try {
      co_yield 1;
    } catch (...) {
      ADD_FAILURE() << "the generator caught it";
    }
  };
  const auto fail = [](int /*item*/) { throw std::runtime_error("thrown"); };
  EXPECT_THAT(guarded().ForEach(Inline(), fail),
              FailsWith(kUnknown, testing::HasSubstr("thrown")));
}
#endif

TEST_F(GeneratorTest, ItsTimeoutAndTheConsumersStayApart) {
  const auto timed = []() -> Stream<bool> {
    Future<void> open = WithDeadline(kTick, [] { return Sleep(9 * kTick); });
    co_yield true;
    const absl::Status late = co_await std::move(open);
    co_await Try(Sleep(2 * kTick));
    co_yield absl::IsDeadlineExceeded(late) &&
        CurrentDeadline() == Deadline::Never();
  };
  Stream<bool> stream = timed();
  EXPECT_THAT(
      stream.Next().Then(Inline(), [](auto) { return Sleep(3 * kTick); }),
      Succeeds());
  EXPECT_THAT(WithDeadline(kTick, [&] { return stream.Next(); }),
              FailsWith(kDeadlineExceeded));
  EXPECT_THAT(stream.Next(), SucceedsWith(Optional(true)));
}

Stream<int> Nested(int depth) {
  if (depth == 0) {
    co_yield 0;
    co_yield 0;
    co_return;
  }
  Stream<int> inner = Nested(depth - 1);
  while (true) {
    const std::optional<int> item = co_await Try(inner.Next());
    if (!item.has_value()) co_return;
    co_yield *item + 1;
  }
}

TEST_F(GeneratorTest, RecursesInConstantStack) {
  EXPECT_THAT(Record(Nested(5'000).Take(2)), Emits(5'000, 5'000));
  simulation_.RunUntilIdle();
}

Future<void> ReadAll(Stream<int> stream) {
  while (true) {
    const std::optional<int> item = co_await Try(stream.Next());
    if (!item.has_value()) co_return;
  }
}

TEST_F(GeneratorTest, EndlessLoopsLetOtherTasksRunAndCancel) {
  constexpr int kEndless = 1 << 30;
  Future<void> pushed = Count(kEndless).ForEach(Inline(), [](int) {});
  Future<void> pulled = ReadAll(StreamOf(std::views::iota(0, kEndless)));
  Future<void> other = Ready();
  for (int i = 0; i < 5; ++i) other = std::move(other).Then(queue_, [] {});
  EXPECT_THAT(other, Succeeds());
  pushed.Cancel();
  pulled.Cancel();
  EXPECT_THAT(pushed, FailsWith(kCancelled));
  EXPECT_THAT(pulled, FailsWith(kCancelled));
  simulation_.RunUntilIdle();
}

Future<void> SendForEver(Sender<int> sender) {
  while (true) co_await Try(sender.Send(0));
}

TEST_F(GeneratorTest, ASenderThatNeverWaitsLetsOtherTasksRunAndCancel) {
  auto [sender, stream] = MakeChannel<int>(1);
  Future<void> taken = std::move(stream).ForEach(Inline(), [](int) {});
  Future<void> sent = SendForEver(std::move(sender));
  EXPECT_THAT(Async(queue_, [] {}), Succeeds());
  sent.Cancel();
  EXPECT_THAT(sent, FailsWith(kCancelled));
  EXPECT_THAT(taken, Succeeds());
}

// Gives up on a function that borrows, and fails unless that was waited for.
Future<void> GiveUp(bool by_next, bool* ended) {
  int local = 0;
  const auto slow = [&](int) {
    return Shield([] { return Sleep(5 * kTick); })
        .Handle(Inline(), [&](absl::Status) {
          *ended = true;
          return ++local;
        });
  };
  Stream<int> stream = Count(9).Map(Inline(), slow);
  if (by_next) co_await Try(Within(stream.Next(), kTick));
  co_await Try(Within(std::move(stream).Collect(), kTick));
}

TEST_F(GeneratorTest, ACoroutineWaitsForAFunctionThatBorrows) {
  for (const bool by_next : {false, true}) {
    bool ended = false;
    EXPECT_THAT(GiveUp(by_next, &ended), FailsWith(kDeadlineExceeded));
    EXPECT_TRUE(ended) << by_next;
  }
}

TEST_F(GeneratorThreadsTest, StaysOnItsExecutor) {
  ThreadPool pool({.threads = 1});
  const auto at_home = [](Executor home) -> Stream<bool> {
    for (int i = 0; i < 3; ++i) co_yield CurrentExecutor() == home;
  };
  Stream<bool> stream =
      Async(pool, [&] { return at_home(pool); }).BlockingGet().value();
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(stream.Next().BlockingGet().value(), true);
  }
  EXPECT_THAT(stream.Close(), Succeeds());
}

Future<void> SendUpTo(Executor executor, Sender<int> sender, int end) {
  co_await SwitchTo(std::move(executor));
  for (int i = 0; i < end; ++i) co_await Try(sender.Send(i));
}

TEST_F(GeneratorThreadsTest, ABusyChannelKeepsItsOrder) {
  constexpr int kItems = 20'000;
  ThreadPool pool({.threads = 1});
  auto [sender, stream] = MakeChannel<int>(100);
  Future<void> sent = SendUpTo(pool, std::move(sender), kItems);
  for (int i = 0; i < kItems; ++i) {
    ASSERT_EQ(stream.Next().BlockingGet().value(), i);
  }
  EXPECT_THAT(sent, Succeeds());
}

TEST_F(GeneratorThreadsTest, HandsItemsAcrossThreadsInOrder) {
  ThreadPool pool({.threads = 2});
  int expected = 0;
  EXPECT_THAT(Count(3'000).Buffer(4).ForEach(
                  pool, [&](int item) { EXPECT_EQ(item, expected++); }),
              Succeeds());
  EXPECT_EQ(expected, 3'000);
}

}  // namespace
}  // namespace erelong
