#include "erelong/streams/stream.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <ranges>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/context.h"
#include "erelong/futures/future.h"
#include "erelong/futures/matchers.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/simulation.h"
#include "erelong/futures/timeout.h"
#include "erelong/streams/channel.h"
#include "erelong/streams/matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/fixtures.h"

namespace erelong {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Optional;
using ::testing::Pointee;
using enum absl::StatusCode;

using StreamTest = SimulatedTest;
using ChannelTest = SimulatedTest;
using SelectTest = SimulatedTest;
using StreamStressTest = CheckedTest;

absl::Duration Ms(int64_t count) { return absl::Milliseconds(count); }
Stream<int> Count(int end) { return StreamOf(std::views::iota(0, end)); }
Stream<int> Broken() { return EndedStream<int>(absl::NotFoundError("gone")); }
Stream<int> Of(std::vector<int> items) { return StreamOf(std::move(items)); }
int Same(int item) { return item; }

Future<int> AfterMs(int delay) {
  return Sleep(Ms(delay)).Then(Inline(), [delay] { return delay; });
}

// A matcher only looks at a future, which would then give its item back.
template <typename T>
std::optional<T> Got(Future<std::optional<T>> next) {
  return next.BlockingGet().value();
}

// Each item comes that many milliseconds after it is asked for.
Stream<int> Delayed(std::vector<int> delays) {
  return Of(std::move(delays)).Map(Inline(), AfterMs);
}

// An endless stream that counts what it has produced.
Stream<int> Counted(int& produced) {
  return Count(1 << 30).Map(Inline(), [counter = &produced](int item) {
    ++*counter;
    return item;
  });
}

TEST_F(StreamTest, GivesItemsThenRepeatsItsEnd) {
  Stream<int> stream = Concat(Count(1), Broken());
  EXPECT_EQ(Got(stream.Next()), 0);
  EXPECT_THAT(stream.Next(), FailsWith(kNotFound));
  EXPECT_THAT(stream.Next(), FailsWith(kNotFound));
  stream = Count(0);
  EXPECT_THAT(stream.Next(), SucceedsWith(std::nullopt));
  EXPECT_THAT(stream.Next(), SucceedsWith(std::nullopt));
}

TEST_F(StreamTest, ProducesOnlyWhatIsAskedFor) {
  int produced = 0;
  Stream<int> stream = Counted(produced);
  EXPECT_EQ(produced, 0);
  EXPECT_EQ(Got(stream.Next()), 0);
  EXPECT_EQ(produced, 1);
  EXPECT_THAT(Record(std::move(stream).Take(2)), Emits(1, 2));
  EXPECT_EQ(produced, 3);
}

TEST_F(StreamTest, CarriesMoveOnlyItemsThroughEveryOperator) {
  using Box = std::unique_ptr<int>;
  auto [sender, boxes] = MakeChannel<Box>(2);
  EXPECT_THAT(sender.Send(std::make_unique<int>(7)), Succeeds());
  sender.Close();
  auto all = Merge(Concat(std::move(boxes)))
                 .Filter(queue_, [](const Box& box) { return *box == 7; })
                 .MapConcurrent(queue_, 2, [](Box box) { return box; })
                 .Buffer(1)
                 .Throttle(Ms(1))
                 .Debounce(Ms(1))
                 .IdleTimeout(Ms(9))
                 .Batch(2, Ms(1))
                 .FlatMap(Inline(), StreamOf<std::vector<Box>>)
                 .Take(5);
  auto zipped = simulation_.Await(Zip(std::move(all)).Collect());
  ASSERT_TRUE(zipped.ok());
  EXPECT_THAT(*zipped, ElementsAre(testing::FieldsAre(Pointee(7))));
}

TEST_F(StreamTest, ATimeoutOfNextLosesNothingAndSparesTheWork) {
  Stream<int> stream = Delayed({10});
  EXPECT_THAT(WithDeadline(Ms(4), [&] { return stream.Next(); }),
              FailsWith(kDeadlineExceeded));
  EXPECT_THAT(Within(stream.Next(), Ms(4)), FailsWith(kDeadlineExceeded));
  EXPECT_EQ(Got(stream.Next()), 10);
  EXPECT_EQ(simulation_.elapsed(), Ms(10));
}

TEST_F(StreamTest, AnItemThatIsDroppedOnItsWayComesBack) {
  Stream<int> stream = Count(2);
  static_cast<void>(stream.Next());
  static_cast<void>(stream.Next().Then(queue_, [](std::optional<int>) {}));
  EXPECT_THAT(Record(std::move(stream)), Emits(0, 1));
}

TEST_F(StreamTest, ItemsThatComeBackKeepTheirOrder) {
  auto [sender, channel] = MakeChannel<int>(4);
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(sender.TrySend(i).ok());
  sender.Close();
  Stream<int> range = Count(4);
  for (Stream<int>* stream : {&channel, &range}) {
    std::array nexts{stream->Next(), stream->Next(), stream->Next()};
    for (const int dropped : {0, 2, 1}) nexts[dropped] = {};
    static_cast<void>(stream->Next());
    EXPECT_THAT(Record(std::move(*stream)), Emits(0, 1, 2, 3));
  }
}

TEST_F(StreamTest, AnInlineFunctionIsNotCalledAfterACancellation) {
  Future<void> all;
  int calls = 0;
  all = Concat(Delayed({1}), Count(100)).ForEach(Inline(), [&](int /*item*/) {
    if (++calls == 3) all.Cancel();
  });
  simulation_.Advance(Ms(1));
  EXPECT_THAT(all, FailsWith(kCancelled));
  EXPECT_EQ(calls, 3);
}

TEST_F(StreamTest, HasOneConsumerAtATime) {
  Stream<int> stream = Delayed({1});
  Future<std::optional<int>> first = stream.Next();
  EXPECT_THAT(stream.Next(), FailsWith(kFailedPrecondition));
  EXPECT_THAT(first, SucceedsWith(Optional(1)));
}

TEST_F(StreamTest, DroppingOrCancellingItCancelsTheSource) {
  Stream<int> stream = Delayed({10});
  Future<std::optional<int>> next = stream.Next();
  Future<std::vector<int>> all = Delayed({10}).Collect();
  EXPECT_EQ(simulation_.timer().pending(), 2);
  stream = {};
  all.Cancel();
  EXPECT_EQ(simulation_.timer().pending(), 0);
  EXPECT_THAT(next, FailsWith(kCancelled));
  EXPECT_THAT(all, FailsWith(kCancelled));
}

TEST_F(StreamTest, RunsUnderTheContextThatBuiltIt) {
  static constexpr ContextKey<int> kKey;
  Stream<int> stream;
  WithValue(kKey, 1, [&] {
    stream = Delayed({1, 1}).Map(Inline(), [](int) { return *kKey.Get(); });
  }).Detach();
  EXPECT_EQ(Got(WithValue(kKey, 2, [&] { return stream.Next(); })), 1);
  EXPECT_THAT(std::move(stream).Collect(), SucceedsWith(ElementsAre(1)));
}

TEST_F(StreamTest, ScopesAndDeadlinesStopIt) {
  const auto endless = [] { return Interval(Ms(1)).Buffer(2).Collect(); };
  EXPECT_THAT(WithDeadline(Ms(5), endless), FailsWith(kDeadlineExceeded));
  Scope scope;
  auto all = scope.Run(endless);
  EXPECT_THAT(scope.Shutdown(Ms(5)), Succeeds());
  EXPECT_THAT(all, FailsWith(kCancelled));
}

TEST_F(StreamTest, OneThatNobodyAsksDoesNotHoldUpAShutdown) {
  for (const bool started : {false, true}) {
    Scope scope;
    Stream<int> kept;
    scope.Run([&] { kept = Count(9).Take(5); }).Detach();
    if (started) {
      EXPECT_THAT(kept.Next(), Succeeds());
    }
    EXPECT_THAT(scope.Shutdown(Ms(5)), Succeeds());
    EXPECT_THAT(kept.Next(), FailsWith(kCancelled));
  }
}

TEST_F(StreamTest, AFunctionsErrorEndsItAfterTheItemsBefore) {
  const auto check = [](int item) -> absl::StatusOr<int> {
    if (item == 2) return absl::NotFoundError("two");
    return item;
  };
  for (const Executor& executor : {Inline(), queue_}) {
    EXPECT_THAT(Record(Count(9).MapConcurrent(executor, 4, check)),
                AllOf(Emits(0, 1), EndsWithStatus(kNotFound, "two")));
  }
}

#ifdef __cpp_exceptions
TEST_F(StreamTest, AnExceptionIsAnError) {
  const auto keep = [](int item) {
    return item < 1 ? true : throw std::runtime_error("thrown");
  };
  Stream<std::vector<int>> batches =
      Count(9).Filter(Inline(), keep).Batch(5, Ms(1));
  EXPECT_THAT(Got(batches.Next()), Optional(ElementsAre(0)));
  EXPECT_THAT(batches.Next().BlockingGet().status().ToString(),
              AllOf(HasSubstr("UNKNOWN: thrown"), HasSubstr("stream_test.cc")));
}
#endif

TEST_F(StreamTest, BadArgumentsAreNamed) {
  const auto refused = [](auto stream, const char* name) {
    EXPECT_THAT(stream.Next(), FailsWith(kInvalidArgument, HasSubstr(name)));
  };
  refused(Count(1).MapConcurrent(Inline(), 0, Same), "MapConcurrent()'s limit");
  refused(Count(1).Take(-1), "Take()'s count");
  refused(Count(1).Batch(0, Ms(1)), "Batch()'s max");
  refused(Count(1).Batch(1, Ms(-1)), "Batch()'s linger");
  refused(Count(1).Buffer(0), "Buffer()'s capacity");
  refused(Count(1).Throttle(Ms(0)), "Throttle()'s period");
  refused(Count(1).Debounce(Ms(0)), "Debounce()'s time");
  refused(Count(1).IdleTimeout(Ms(0)), "IdleTimeout()'s time");
  refused(Interval(Ms(0)), "Interval()'s period");
  refused(MakeChannel<int>(0).second, "MakeChannel()'s capacity");
}

TEST_F(StreamTest, MapConcurrentOverlapsCallsAndKeepsTheirOrder) {
  EXPECT_THAT(Record(Of({5, 1, 3}).MapConcurrent(queue_, 2, AfterMs)),
              AllOf(Emits(5, 1, 3), EmitsAt(Ms(5), Ms(5), Ms(8)), Completes()));
}

TEST_F(StreamTest, OneSlowItemOfMapConcurrentKeepsMemoryBounded) {
  int produced = 0;
  Stream<int> stream = Counted(produced).MapConcurrent(
      queue_, 8, [](int item) { return AfterMs(item == 0 ? 1000 : 0); });
  EXPECT_EQ(Got(stream.Next()), 1000);
  EXPECT_EQ(produced, 8);
}

TEST_F(StreamTest, BufferReadsAheadUpToItsBound) {
  int produced = 0;
  Stream<int> stream = Counted(produced).Buffer(3);
  EXPECT_EQ(Got(stream.Next()), 0);
  simulation_.RunUntilIdle();
  EXPECT_EQ(produced, 1 + 3 + 1);
}

TEST_F(StreamTest, BatchesByCountOrTime) {
  EXPECT_THAT(Record(Delayed({1, 1, 2, 20}).Batch(2, Ms(5))),
              AllOf(Emits(ElementsAre(1, 1), ElementsAre(2), ElementsAre(20)),
                    EmitsAt(Ms(2), Ms(9), Ms(24))));
}

TEST_F(StreamTest, ABatchWhoseTimeIsUpWaitsForABusyConsumer) {
  Stream<std::vector<int>> batches = Delayed({1, 100}).Batch(9, Ms(5));
  EXPECT_THAT(Within(batches.Next(), Ms(2)), FailsWith(kDeadlineExceeded));
  simulation_.Advance(Ms(50));
  EXPECT_THAT(batches.Next(), SucceedsWith(Optional(ElementsAre(1))));
  EXPECT_EQ(simulation_.elapsed(), Ms(52));
}

TEST_F(StreamTest, AHalfFullBatchComesBeforeTheError) {
  EXPECT_THAT(Record(Concat(Count(2), Broken()).Batch(4, Ms(5))),
              AllOf(Emits(ElementsAre(0, 1)), EndsWithStatus(kNotFound)));
}

TEST_F(StreamTest, ThrottlesAndDebounces) {
  EXPECT_THAT(Record(Delayed({0, 1, 9}).Throttle(Ms(5))),
              AllOf(EmitsAt(Ms(0), Ms(5), Ms(14)), EndsAt(Ms(14))));
  EXPECT_THAT(Record(Delayed({1, 2, 9, 3}).Debounce(Ms(5))),
              AllOf(Emits(2, 3), EmitsAt(Ms(8), Ms(15))));
}

TEST_F(StreamTest, IdleTimeoutBlamesOnlyTheSource) {
  Stream<int> stream = Delayed({4, 4, 4, 6}).IdleTimeout(Ms(5));
  EXPECT_EQ(Got(stream.Next()), 4);
  simulation_.Advance(Ms(100));
  EXPECT_THAT(
      Record(std::move(stream)),
      AllOf(Emits(4, 4), EndsAt(Ms(13)), EndsWithStatus(kDeadlineExceeded)));
}

TEST_F(StreamTest, IntervalKeepsItsPhaseAndSkipsMissedTicks) {
  Stream<int64_t> ticks = Interval(Ms(10));
  EXPECT_EQ(Got(ticks.Next()), 1);
  simulation_.Advance(Ms(35));
  EXPECT_THAT(Record(std::move(ticks).Take(2)),
              AllOf(Emits(4, 5), EmitsAt(Ms(0), Ms(5))));
}

TEST_F(StreamTest, MergesAndZips) {
  EXPECT_THAT(Record(Merge(Count(3), Of({7, 8}), Delayed({5}))),
              AllOf(Emits(0, 7, 1, 8, 2, 5), Completes()));
  EXPECT_THAT(Record(Merge(Delayed({5}), Broken())),
              AllOf(Emits(), EndsWithStatus(kNotFound), EndsAt(Ms(0))));
  EXPECT_THAT(Record(Zip(Delayed({2, 3}), Count(9))),
              Emits(std::tuple(2, 0), std::tuple(3, 1)));
}

TEST_F(StreamTest, EndlessReadyItemsLetOtherTasksRunAndCancel) {
  int produced = 0;
  auto none =
      Counted(produced).Filter(Inline(), [](int) { return false; }).Collect();
  Async(queue_, [&] { none.Cancel(); }).Detach();
  simulation_.RunUntilIdle();
  EXPECT_THAT(none, FailsWith(kCancelled));
  EXPECT_LT(produced, 100'000);
}

TEST_F(StreamTest, TenThousandOperatorsTakeConstantStack) {
  const auto deep = [] {
    Stream<int> stream = Delayed({0, 1});
    for (int i = 0; i < 10'000; ++i) {
      stream = std::move(stream).Map(Inline(), Same);
    }
    for (int i = 0; i < 3'000; ++i) stream = Concat(std::move(stream));
    return stream;
  };
  EXPECT_THAT(Record(deep()), Emits(0, 1));
  EXPECT_THAT(deep().Close(), Succeeds());
}

TEST_F(ChannelTest, SendWaitsForRoomAndOutlivesItsSender) {
  auto [sender, stream] = MakeChannel<int>(1);
  EXPECT_TRUE(sender.TrySend(1).ok());
  EXPECT_TRUE(absl::IsResourceExhausted(sender.TrySend(9)));
  Future<void> sent = sender.Send(2);
  sender = {};
  EXPECT_THAT(sent, IsPending());
  EXPECT_THAT(Record(std::move(stream)), AllOf(Emits(1, 2), Completes()));
  EXPECT_THAT(sent, Succeeds());
}

TEST_F(ChannelTest, EverySenderGetsAnAnswerAndEveryItemAPlace) {
  std::vector<int> undelivered;
  auto [sender, stream] =
      MakeChannel<int>(2, [&](int item) { undelivered.push_back(item); });
  EXPECT_THAT(sender.Send(1), Succeeds());
  EXPECT_THAT(sender.Send(2), Succeeds());
  EXPECT_THAT(Within(sender.Send(3), Ms(1)), FailsWith(kDeadlineExceeded));
  Future<void> waiting = sender.Send(4);
  sender.Close(absl::NotFoundError("gone"));
  EXPECT_THAT(waiting, FailsWith(kFailedPrecondition, HasSubstr("gone")));
  EXPECT_THAT(sender.Send(5), FailsWith(kFailedPrecondition));
  EXPECT_THAT(Record(std::move(stream).Take(1)), Emits(1));
  EXPECT_THAT(undelivered, ElementsAre(3, 4, 5, 2));
}

TEST_F(ChannelTest, AConsumerThatLeavesAnswersSendersAndReportsItsLoss) {
  auto [sender, stream] = MakeChannel<std::unique_ptr<int>>(1);
  EXPECT_THAT(sender.Send(nullptr), Succeeds());
  Future<void> waiting = sender.Send(nullptr);
  stream = {};
  EXPECT_THAT(waiting, FailsWith(kFailedPrecondition, HasSubstr("have left")));
  EXPECT_THAT(unhandled_.Take(),
              ElementsAre(testing::Property(&absl::Status::code, kDataLoss)));
  auto kept = std::make_unique<int>(1);
  EXPECT_FALSE(sender.TrySend(std::move(kept)).ok());
  EXPECT_NE(kept, nullptr);  // NOLINT(bugprone-use-after-move)
}

TEST_F(ChannelTest, AnItemWhoseCallIsCancelledInItsQueueIsNotLost) {
  std::vector<int> undelivered;
  auto [sender, stream] =
      MakeChannel<int>(3, [&](int item) { undelivered.push_back(item); });
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(sender.Send(i).ready());
  Future<void> done = std::move(stream).ForEach(
      queue_, [](int item) { ADD_FAILURE() << item; });
  done.Cancel();
  EXPECT_THAT(done, FailsWith(kCancelled));
  EXPECT_THAT(undelivered, testing::UnorderedElementsAre(0, 1, 2));
}

TEST_F(ChannelTest, WhatOneConsumerGivesUpAnotherGets) {
  auto [sender, first] = MakeChannel<int>(1);
  Stream<int> second = sender.AddConsumer();
  Future<std::optional<int>> dropped = first.Next();
  Future<std::optional<int>> waiting = second.Next();
  EXPECT_THAT(sender.Send(1), Succeeds());
  EXPECT_THAT(waiting, IsPending());
  dropped = {};
  EXPECT_EQ(Got(std::move(waiting)), 1);
}

TEST_F(ChannelTest, AnOperatorOnAStartedStreamReadsNothingAhead) {
  std::vector<int> undelivered;
  auto [sender, stream] =
      MakeChannel<int>(1, [&](int item) { undelivered.push_back(item); });
  static_cast<void>(stream.Next());
  stream = std::move(stream).Take(9);
  EXPECT_THAT(Within(stream.Next(), Ms(1)), FailsWith(kDeadlineExceeded));
  EXPECT_THAT(sender.Send(7), Succeeds());
  stream = {};
  EXPECT_THAT(undelivered, ElementsAre(7));
}

TEST_F(ChannelTest, HoldsExactlyItsCapacityInOrderAsItGrows) {
  for (const int capacity : {1, 2, 3, 7, 100}) {
    auto [sender, stream] = MakeChannel<int>(capacity);
    EXPECT_TRUE(sender.TrySend(-1).ok());
    EXPECT_EQ(Got(stream.Next()), -1);
    int sent = 0;
    while (sender.TrySend(sent).ok()) ++sent;
    EXPECT_EQ(sent, capacity);
    for (int i = 0; i < sent; ++i) EXPECT_EQ(Got(stream.Next()), i);
  }
  auto [sender, stream] = MakeChannel<int>(int64_t{1} << 60);
  EXPECT_TRUE(sender.TrySend(1).ok());
  EXPECT_EQ(Got(stream.Next()), 1);
}

TEST_F(SelectTest, TakesFromOneAndStarvesNone) {
  Stream<int> a = Count(3);
  Stream<int> b = Of({7});
  Stream<int> c = Delayed({5});
  std::vector<int> seen;
  while (auto next = simulation_.Await(Select(a, b, c)).value()) {
    seen.push_back(std::visit(Same, *next));
    EXPECT_EQ(next->index(), seen.back() == 7 ? 1 : seen.back() == 5 ? 2 : 0);
  }
  EXPECT_THAT(seen, ElementsAre(0, 7, 1, 2, 5));
}

TEST_F(SelectTest, TakesNothingWhenItTimesOutOrFails) {
  Stream<int> a = Delayed({5});
  Stream<int> b = Delayed({6});
  Stream<int> broken = Broken();
  EXPECT_THAT(Within(Select(a, b), Ms(1)), FailsWith(kDeadlineExceeded));
  EXPECT_THAT(Select(a, b, broken), FailsWith(kNotFound));
  EXPECT_THAT(Record(Concat(std::move(a), std::move(b))), Emits(5, 6));
}

// A random pipeline, beside what it must give.
class Modelled {
 public:
  explicit Modelled(Simulation& simulation, int seed)
      : simulation_(simulation), random_(seed) {
    for (int i = Below(30); i > 0; --i) items_.push_back(Below(100));
    fails_ = Below(3) == 0;
    stream_ = Concat(Of(items_), fails_ ? Broken() : Count(0));
    for (int i = Below(7); i > 0; --i) AddOperator(std::move(stream_));
  }

  void ConsumeAndCheck() {
    std::vector<int> seen;
    absl::StatusOr<std::optional<int>> next;
    do {
      next = simulation_.Await(Disturbed());
      if (next.ok() && next->has_value()) seen.push_back(**next);
    } while (next.ok() ? next->has_value() : !absl::IsNotFound(next.status()));
    EXPECT_EQ(seen, items_);
    EXPECT_EQ(!next.ok(), fails_);
  }

 private:
  int Below(int end) { return static_cast<int>(random_() % end); }

  void AddOperator(Stream<int> in) {
    const Executor executor = Below(2) == 0 ? Inline() : simulation_.executor();
    const int n = 1 + Below(5);
    switch (Below(9)) {
      case 0:
        stream_ = std::move(in).MapConcurrent(executor, n, [](int item) {
          return AfterMs(item % 7).Then(Inline(),
                                        [item](int) { return item + 1; });
        });
        for (int& item : items_) ++item;
        return;
      case 1:
        stream_ = std::move(in).Filter(executor,
                                       [](int item) { return item % 3 != 0; });
        std::erase_if(items_, [](int item) { return item % 3 == 0; });
        return;
      case 2:
        stream_ = std::move(in).Batch(n, Ms(Below(4))).FlatMap(executor, Of);
        return;
      case 3:
        stream_ = std::move(in).Buffer(n);
        return;
      case 4:
        stream_ = std::move(in).Throttle(Ms(n));
        return;
      case 5:
        stream_ = std::move(in).Take(n * 4);
        if (std::ssize(items_) >= n * 4) CutAt(items_.begin() + n * 4, false);
        return;
      case 6:
        stream_ =
            std::move(in).Map(executor, [](int item) -> absl::StatusOr<int> {
              if (item == 50) return absl::NotFoundError("fifty");
              return item;
            });
        if (const auto bad = std::ranges::find(items_, 50);
            bad != items_.end()) {
          CutAt(bad, true);
        }
        return;
      case 7:
        stream_ = Zip(std::move(in), Count(1000))
                      .Map(executor, [](std::tuple<int, int> pair) {
                        return std::get<0>(pair) + std::get<1>(pair);
                      });
        for (int i = 0; int& item : items_) item += i++;
        return;
      default:
        // A stream that has been started is as good an input as any.
        static_cast<void>(in.Next());
        stream_ = Merge(std::move(in), Count(0));
    }
  }

  void CutAt(std::vector<int>::iterator end, bool fails) {
    items_.erase(end, items_.end());
    fails_ = fails;
  }

  Future<std::optional<int>> Disturbed() {
    if (Below(4) == 0) simulation_.Advance(Ms(Below(9)));
    const absl::Duration limit = Ms(Below(4));
    switch (Below(4)) {
      case 0:
        return Within(stream_.Next(), limit);
      case 1:
        return WithDeadline(limit, [this] { return stream_.Next(); });
      case 2: {
        auto next =
            stream_.Next().Then(simulation_.executor(),
                                [](std::optional<int> item) { return item; });
        if (Below(2) == 0) simulation_.Advance(limit);
        next.Cancel();
        return next;
      }
      default:
        return Within(Select(stream_), limit)
            .Then(Inline(), [](std::optional<std::variant<int>> item) {
              return item ? std::optional(std::get<0>(*item)) : std::nullopt;
            });
    }
  }

  Simulation& simulation_;
  std::mt19937 random_;
  Stream<int> stream_;
  std::vector<int> items_;
  bool fails_;
};

TEST_F(StreamStressTest, RandomPipelinesLoseDoubleAndReorderNothing) {
  for (int seed = 0; seed < 400 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Simulation simulation({.seed = static_cast<uint64_t>(seed)});
    Modelled(simulation, seed).ConsumeAndCheck();
    EXPECT_EQ(simulation.timer().pending(), 0);
  }
  // Like any future, a Next() that is dropped with an error reports it.
  EXPECT_THAT(unhandled_.Take(),
              testing::Each(testing::Property(&absl::Status::code, kNotFound)));
}

TEST_F(StreamStressTest, ASendThatTimesOutWasNotSent) {
  auto [sender, stream] = MakeChannel<int>(1);
  ThreadPool pool({.threads = 1});
  Future<std::vector<int>> received =
      std::move(stream).Map(pool, [](int item) { return item; }).Collect();
  std::vector<int> sent;
  for (int i = 0; i < 10'000; ++i) {
    const auto send = [&] { return sender.Send(i); };
    const absl::Duration limit = absl::Microseconds(i % 8);
    Future<void> result =
        i % 3 == 0 ? WithDeadline(limit, send) : Within(send(), limit);
    if (result.BlockingGet().ok()) sent.push_back(i);
  }
  sender.Close();
  EXPECT_EQ(received.BlockingGet().value(), sent);
}

TEST_F(StreamStressTest, ProducersOnThreadsMeetAConsumerThatTimesOut) {
  constexpr int kEach = 1000;
  ThreadPool pool({.threads = 3});
  auto [sender, received] = MakeChannel<int>(4);
  std::vector<Future<void>> producers;
  producers.reserve(4);
  for (int p = 0; p < 4; ++p) {
    producers.push_back(Count(kEach).ForEach(pool, [p, to = sender](int item) {
      return to.Send(p * kEach + item);
    }));
  }
  sender = {};
  Stream<int> stream =
      std::move(received).MapConcurrent(pool, 4, Same).Buffer(2);
  std::vector<int> counts(4);
  while (true) {
    const auto next =
        Within(stream.Next(), absl::Microseconds(5)).BlockingGet();
    if (absl::IsDeadlineExceeded(next.status())) continue;
    if (!next.value().has_value()) break;
    ASSERT_EQ(**next % kEach, counts[**next / kEach]++);
  }
  EXPECT_THAT(counts, testing::Each(kEach));
  for (Future<void>& producer : producers) EXPECT_THAT(producer, Succeeds());
}

}  // namespace
}  // namespace erelong
