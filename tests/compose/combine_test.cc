#include "erelong/futures/combine.h"

#include <algorithm>
#include <array>
#include <memory>
#include <ranges>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "erelong/futures/future.h"
#include "erelong/futures/shared.h"
#include "erelong/futures/timeout.h"
#include "gmock/gmock.h"
#include "tests/compose/support.h"

namespace erelong {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pointee;

using AllTest = ComposeTest;
using RaceTest = ComposeTest;
using CombinatorTest = ComposeTest;
using InCompletionOrderTest = ComposeTest;
using ShareTest = ComposeTest;

absl::Status Missing() { return absl::NotFoundError("missing"); }

std::vector<Future<int>> Alone(Future<int> future) {
  std::vector<Future<int>> futures;
  futures.push_back(std::move(future));
  return futures;
}

TEST_F(AllTest, GivesValuesInInputOrder) {
  Future<std::vector<int>> all = All(Produce(3));
  Finish(2, 30);
  Finish(0, 10);
  EXPECT_THAT(all, IsPending());
  Finish(1, 20);
  EXPECT_THAT(all, SucceedsWith(ElementsAre(10, 20, 30)));
  EXPECT_THAT(Cancelled(), IsEmpty());
}

TEST_F(AllTest, MixesTypesWithVoidAndMoveOnlyValues) {
  EXPECT_THAT(All(Ready(std::string("a")), Sleep(Ms(1)),
                  Ready(std::make_unique<int>(7))),
              SucceedsWith(FieldsAre("a", std::monostate(), Pointee(7))));
}

TEST_F(AllTest, OfVoidInputsIsVoid) {
  Future<void> all = All(std::array{Sleep(Ms(2)), Sleep(Ms(1))});
  EXPECT_THAT(all, Succeeds());
  EXPECT_EQ(simulation_.elapsed(), Ms(2));
}

TEST_F(AllTest, TakesAViewThatMakesItsFutures) {
  const auto square = [](int n) { return Ready(n * n); };
  EXPECT_THAT(All(std::views::iota(1, 4) | std::views::transform(square)),
              SucceedsWith(ElementsAre(1, 4, 9)));
}

TEST_F(AllTest, FailsAtOnceAndCancelsTheOthers) {
  Future<std::vector<int>> all = All(Produce(4));
  Finish(0, 1);
  Finish(2, Missing());
  EXPECT_THAT(all, FailsWith(kNotFound, "missing"));
  EXPECT_THAT(Cancelled(), ElementsAre(1, 3));
  Finish(1, absl::InternalError("expected of cancelled work"));
}

TEST_F(AllTest, AFailureThatIsThereAlreadyCancelsLaterInputs) {
  EXPECT_THAT(All(Failed(Missing()), Produce()), FailsWith(kNotFound));
  EXPECT_THAT(Cancelled(), ElementsAre(0));
}

TEST_F(AllTest, DestroysTheValuesThatAFailureWastes) {
  const auto value = std::make_shared<int>();
  const auto all = All(Ready(value), Produce());
  Finish(0, Missing());
  EXPECT_EQ(value.use_count(), 1);
  EXPECT_THAT(all, FailsWith(kNotFound));
}

TEST_F(AllTest, SettledKeepsEachResult) {
  auto settled = AllSettled(Failed<int>(Missing()), Sleep(Ms(1)), Ready(3));
  EXPECT_THAT(settled, SucceedsWith(FieldsAre(absl::StatusOr<int>(Missing()),
                                              absl::OkStatus(),
                                              absl::StatusOr<int>(3))));
}

TEST_F(AllTest, ShardsUnderOneDeadlineGivePartialResults) {
  std::vector<Future<int>> shards(50);
  for (Future<int>& shard : shards) {
    shard = WithDeadline(Ms(200), [this] { return Produce(); });
  }
  auto merged = AllSettled(std::move(shards))
                    .Then(queue_, [](const std::vector<Result<int>>& results) {
                      std::array<int, 2> values_and_timeouts = {};
                      for (const Result<int>& result : results) {
                        values_and_timeouts[0] += result.ok();
                        values_and_timeouts[1] +=
                            IsDeadlineExceeded(result.status());
                      }
                      return values_and_timeouts;
                    });
  for (int shard = 3; shard < 50; ++shard) Finish(shard, shard);
  EXPECT_THAT(merged, SucceedsWith(ElementsAre(47, 3)));
  EXPECT_EQ(simulation_.elapsed(), Ms(200));
  EXPECT_THAT(Cancelled(), ElementsAre(0, 1, 2));
}

TEST_F(RaceTest, TheFirstValueWinsAndLosersAreCancelledBeforeItIsHeard) {
  auto heard = Race(Produce(3)).Then(Inline(), [this](int value) {
    return std::pair(value, Cancelled());
  });
  Finish(1, 20);
  EXPECT_THAT(heard, SucceedsWith(FieldsAre(20, ElementsAre(0, 2))));
}

TEST_F(RaceTest, AnErrorWinsToo) {
  EXPECT_THAT(Race(Produce(), FailAfter<int>(Ms(5))),
              FailsWith(kDeadlineExceeded));
  EXPECT_THAT(Cancelled(), ElementsAre(0));
}

TEST_F(RaceTest, OfReadyInputsTheFirstWinsAndTheRestStayQuiet) {
  EXPECT_THAT(Race(Ready(1), Failed<int>(Missing()), Ready(3)),
              SucceedsWith(1));
}

TEST_F(RaceTest, ALosingTimerIsGoneAtOnce) {
  const Future<int> race = Race(Produce(), FailAfter<int>(absl::Hours(1)));
  Finish(0, 1);
  EXPECT_EQ(simulation_.timer().pending(), 0);
}

TEST_F(RaceTest, AnySkipsFailures) {
  Future<int> any = Any(Produce(3));
  Finish(0, Missing());
  EXPECT_THAT(any, IsPending());
  Finish(2, 30);
  EXPECT_THAT(any, SucceedsWith(30));
  EXPECT_THAT(Cancelled(), ElementsAre(1));
}

TEST_F(RaceTest, AnyGivesTheLastErrorIfAllFail) {
  Future<int> any = Any(Produce(), Failed<int>(absl::InternalError("first")));
  Finish(0, Missing());
  EXPECT_THAT(any, FailsWith(kNotFound));
}

TEST_F(RaceTest, FirstNGivesValuesInOrderOfArrival) {
  Future<std::vector<int>> quorum = FirstN(Produce(4), 2);
  Finish(3, 40);
  Finish(0, Missing());
  Finish(1, 20);
  EXPECT_THAT(quorum, SucceedsWith(ElementsAre(40, 20)));
  EXPECT_THAT(Cancelled(), ElementsAre(2));
}

TEST_F(RaceTest, FirstNFailsAsSoonAsTooFewAreLeft) {
  Future<std::vector<int>> quorum = FirstN(Produce(4), 3);
  Finish(0, absl::InternalError("tolerated"));
  EXPECT_THAT(quorum, IsPending());
  Finish(1, Missing());
  EXPECT_THAT(quorum, FailsWith(kNotFound));
  EXPECT_THAT(Cancelled(), ElementsAre(2, 3));
}

TEST_F(RaceTest, FirstNOfNoneOrOfTooManyCancelsItsInputs) {
  EXPECT_THAT(FirstN(Produce(1), 0), SucceedsWith(IsEmpty()));
  EXPECT_THAT(FirstN(Produce(1), 2),
              FailsWith(kInvalidArgument, HasSubstr("FirstN()")));
  EXPECT_THAT(Cancelled(), ElementsAre(0, 1));
}

TEST_F(CombinatorTest, OfNothing) {
  EXPECT_THAT(All(Produce(0)), SucceedsWith(IsEmpty()));
  EXPECT_THAT(All(), Succeeds());
  EXPECT_THAT(AllSettled(Produce(0)), SucceedsWith(IsEmpty()));
  EXPECT_THAT(Race(Produce(0)), FailsWith(kInvalidArgument, HasSubstr("Race")));
  EXPECT_THAT(Any(Produce(0)), FailsWith(kInvalidArgument, HasSubstr("Any")));
  EXPECT_THAT(InCompletionOrder(Produce(0)), IsEmpty());
}

TEST_F(CombinatorTest, ATimeoutReachesEveryPendingProducerWithItsReason) {
  Future<int> race = Race(Produce(2));
  Future<int> nested =
      Produce().Then(queue_, [this](int) { return Produce(); });
  const auto all = Within(All(std::move(race), std::move(nested)), Ms(10));
  Finish(2, 0);
  EXPECT_THAT(all, FailsWith(kDeadlineExceeded));
  ASSERT_THAT(Cancelled(), ElementsAre(0, 1, 3));
  for (const int i : Cancelled()) {
    EXPECT_EQ(producers_[i].reason.code(), kDeadlineExceeded);
  }
}

TEST_F(CombinatorTest, CancelDoesNotWaitForTheInputs) {
  auto settled = AllSettled(Produce(3));
  Finish(1, Missing());
  settled.Cancel(absl::AbortedError("enough"));
  EXPECT_THAT(settled, FailsWith(kAborted, "enough"));
  EXPECT_THAT(Cancelled(), ElementsAre(0, 2));
}

TEST_F(CombinatorTest, ADetachedFailureIsReportedOnce) {
  All(Produce(2)).Detach();
  Finish(0, Missing());
  Finish(1, absl::InternalError("late"));
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Missing()));
}

TEST_F(CombinatorTest, InputsMayFinishEachOtherFromTheirCancelHooks) {
  Future<int> race = Race(Produce(3));
  for (const Producer& producer : producers_) {
    producer.promise.OnCancel([this] {
      for (const Producer& other : producers_) other.promise.Set(Missing());
    });
  }
  Finish(1, 20);
  EXPECT_THAT(race, SucceedsWith(20));
}

TEST_F(CombinatorTest, TakesAMillionInputs) {
  constexpr int kCount = Scaled(1'000'000);
  std::vector<Promise<int>> promises(kCount);
  std::vector<Future<int>> futures(kCount);
  for (int i = 0; i < kCount; ++i) {
    std::tie(promises[i], futures[i]) = MakePromise<int>();
  }
  auto all = All(InCompletionOrder(std::move(futures)));
  for (int i = 0; i < kCount; ++i) promises[kCount - 1 - i].Set(i);
  const auto values = all.BlockingGet();
  ASSERT_TRUE(values.ok());
  EXPECT_TRUE(std::ranges::equal(*values, std::views::iota(0, kCount)));
}

TEST_F(CombinatorTest, CancelsAMillionLosers) {
  std::vector<Promise<int>> losers(Scaled(1'000'000));
  std::vector<Future<int>> futures = Produce(1);
  for (Promise<int>& loser : losers) {
    std::tie(loser, futures.emplace_back()) = MakePromise<int>();
  }
  Future<int> race = Race(std::move(futures));
  Finish(0, 7);
  EXPECT_THAT(race, SucceedsWith(7));
  EXPECT_TRUE(std::ranges::all_of(losers, &Promise<int>::cancelled));
}

struct Wrapper {
  const char* name;
  Future<int> (*wrap)(Future<int>);
};

constexpr Wrapper kWrappers[] = {
    {"Race", [](Future<int> in) { return Race(std::move(in)); }},
    {"All",
     [](Future<int> in) {
       return All(std::move(in), Ready()).Then(Inline(), [](auto both) {
         return std::get<0>(both);
       });
     }},
    {"Share", [](Future<int> in) { return Share(std::move(in)).future(); }},
    {"InCompletionOrder",
     [](Future<int> in) {
       return std::move(InCompletionOrder(Alone(std::move(in))).front());
     }},
};

class DeepFoldTest : public ComposeTest,
                     public testing::WithParamInterface<Wrapper> {
 protected:
  Future<int> Fold() {
    Future<int> future = Produce();
    for (int i = 0; i < 100'000; ++i)
      future = GetParam().wrap(std::move(future));
    return future;
  }
};

TEST_P(DeepFoldTest, CompletesInConstantStack) {
  const Future<int> folded = Fold();
  Finish(0, 7);
  EXPECT_THAT(folded, SucceedsWith(7));
}

TEST_P(DeepFoldTest, IsDroppedInConstantStack) {
  std::ignore = Fold();
  EXPECT_THAT(Cancelled(), ElementsAre(0));
}

INSTANTIATE_TEST_SUITE_P(, DeepFoldTest, testing::ValuesIn(kWrappers),
                         [](const auto& info) { return info.param.name; });

TEST_F(InCompletionOrderTest, TheNthOutputHasTheNthResult) {
  const std::vector<Future<int>> sorted = InCompletionOrder(Produce(3));
  Finish(2, 30);
  Finish(0, Missing());
  EXPECT_THAT(sorted,
              ElementsAre(SucceedsWith(30), FailsWith(kNotFound), IsPending()));
  Finish(1, 20);
  EXPECT_THAT(sorted[2], SucceedsWith(20));
  EXPECT_THAT(Cancelled(), IsEmpty());
}

TEST_F(InCompletionOrderTest, InputsAreCancelledWhenNoOutputWaits) {
  std::vector<Future<int>> sorted = InCompletionOrder(Produce(3));
  sorted.resize(1);
  EXPECT_THAT(Cancelled(), IsEmpty());
  Finish(1, 20);
  EXPECT_THAT(sorted[0], SucceedsWith(20));
  EXPECT_THAT(Cancelled(), ElementsAre(0, 2));
}

TEST_F(InCompletionOrderTest, AnOutputThatTimesOutKeepsItsPlace) {
  std::vector<Future<int>> sorted = InCompletionOrder(Produce(2));
  EXPECT_THAT(Within(std::move(sorted[0]), Ms(1)),
              FailsWith(kDeadlineExceeded));
  Finish(1, Missing());
  Finish(0, 10);
  EXPECT_THAT(sorted[1], SucceedsWith(10));
}

TEST_F(ShareTest, EachConsumerGetsACopyBeforeOrAfterTheResult) {
  const SharedFuture<std::string> shared = Share(Produce().Then(
      Inline(), [](int size) { return std::string(size, 'x'); }));
  Future<std::string> first = shared.future();
  Future<std::string> second = shared.future();
  EXPECT_FALSE(shared.ready());
  Finish(0, 40);
  EXPECT_TRUE(shared.ready());
  const std::string expected(40, 'x');
  EXPECT_EQ(first.BlockingGet(), absl::StatusOr<std::string>(expected));
  EXPECT_THAT(second, SucceedsWith(expected));
  EXPECT_THAT(shared.future(), SucceedsWith(expected));
}

TEST_F(ShareTest, EachConsumerGetsTheError) {
  const SharedFuture<void> shared = Share(FailAfter(Ms(1)));
  const Future<void> early = shared.future();
  EXPECT_THAT(early, FailsWith(kDeadlineExceeded));
  EXPECT_THAT(shared.future(), FailsWith(kDeadlineExceeded));
}

TEST_F(ShareTest, AnErrorThatNoConsumerGotIsReported) {
  SharedFuture<int> shared = Share(Produce());
  Finish(0, Missing());
  EXPECT_THAT(unhandled_.Take(), IsEmpty());
  shared = {};
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Missing()));
}

TEST_F(ShareTest, OneConsumerTimesOutAndTheOthersGoOn) {
  SharedFuture<int> shared = Share(Produce());
  const Future<int> hasty = Within(shared.future(), Ms(10));
  const Future<int> patient = std::exchange(shared, {}).future();
  EXPECT_THAT(hasty, FailsWith(kDeadlineExceeded));
  EXPECT_THAT(Cancelled(), IsEmpty());
  Finish(0, 7);
  EXPECT_THAT(patient, SucceedsWith(7));
}

TEST_F(ShareTest, TheLastConsumerToLeaveCancelsTheProducer) {
  SharedFuture<int> shared = Share(Produce());
  Future<int> first = shared.future();
  Future<int> last = std::exchange(shared, {}).future();
  first.Cancel();
  EXPECT_THAT(first, FailsWith(kCancelled));
  EXPECT_THAT(Cancelled(), IsEmpty());
  last.Cancel(absl::AbortedError("enough"));
  EXPECT_THAT(last, FailsWith(kAborted));
  EXPECT_EQ(producers_[0].reason, absl::AbortedError("enough"));
  Finish(0, Missing());
}

TEST_F(ShareTest, EveryCopyOfTheHandleCountsAsAConsumer) {
  SharedFuture<int> shared = Share(Produce());
  SharedFuture<int> copy = shared;
  std::ignore = shared.future();
  shared = {};
  EXPECT_THAT(Cancelled(), IsEmpty());
  copy = {};
  EXPECT_THAT(Cancelled(), ElementsAre(0));
}

TEST_F(ShareTest, AConsumerThatLeavesTakesItsMemoryAlong) {
  constexpr int kRounds = Scaled(500'000);
  const SharedFuture<int> shutdown = Share(Produce());
  const MemoryWatch memory;
  for (int i = 0; i < kRounds; ++i) Race(shutdown.future(), Ready(i)).Detach();
  EXPECT_FALSE(memory.GrewWith(kRounds));
}

TEST_F(ShareTest, ConsumersDoNotKeepTheOriginalValue) {
  const auto value = std::make_shared<int>();
  auto [promise, future] = MakePromise<std::shared_ptr<int>>();
  const auto consumer = Share(std::move(future)).future();
  promise.Set(value);
  EXPECT_EQ(value.use_count(), 2);
}

TEST_F(ShareTest, AHandlerMayAddAndCancelConsumersAndDropTheHandle) {
  SharedFuture<int> shared = Share(Produce());
  Future<int> second;
  const Future<int> first = shared.future().Then(Inline(), [&](int) {
    second.Cancel();
    return std::exchange(shared, {}).future();
  });
  second = shared.future();
  Finish(0, 7);
  EXPECT_THAT(first, SucceedsWith(7));
  EXPECT_THAT(second, SucceedsWith(7));
}

TEST_F(ShareTest, AShieldedFetchOutlivesTheRequestThatStartedIt) {
  SharedFuture<int> cache;
  const auto fetch = [this] {
    return Sleep(Ms(50)).Then(
        queue_, [this] { return Async(queue_, [] { return 7; }); });
  };
  const auto lookup = [&] {
    if (!cache.valid()) cache = Share(Shield(fetch));
    return cache.future();
  };
  const Future<int> hasty = WithDeadline(Ms(10), lookup);
  const Future<int> patient = WithDeadline(absl::Seconds(5), lookup);
  EXPECT_THAT(hasty, FailsWith(kDeadlineExceeded));
  EXPECT_THAT(patient, SucceedsWith(7));
}

TEST_F(ShareTest, TheErrorOfAShieldedProducerIsReportedAfterAllHaveLeft) {
  std::ignore = Share(Shield([this] { return Produce(); })).future();
  EXPECT_THAT(Cancelled(), IsEmpty());
  Finish(0, Missing());
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Missing()));
}

TEST(ShareDeathTest, AnEmptyHandleStopsTheProgram) {
  EXPECT_DEATH(std::ignore = SharedFuture<int>().future(), "SharedFuture");
}

#ifdef __cpp_exceptions
// Throws from a copy, or from a move once `armed` is set.
struct Brittle {
  explicit Brittle(const bool* flag) : armed(flag) {}
  Brittle(const Brittle&) { throw std::runtime_error("copy"); }
  // NOLINTNEXTLINE(bugprone-exception-escape,performance-noexcept-move-constructor)
  Brittle(Brittle&& other) : armed(other.armed) {
    if (*armed) throw std::runtime_error("move");
  }

  const bool* armed;
};

TEST_F(ShareTest, ACopyThatThrowsFailsItsConsumer) {
  const bool armed = false;
  EXPECT_THAT(Share(Ready(Brittle(&armed))).future(),
              FailsWith(kUnknown, "copy"));
}

TEST_F(AllTest, AMoveThatThrowsFailsTheResultAndLeaksNothing) {
  bool armed = false;
  const auto value = std::make_shared<int>();
  const auto all = All(Produce(), Ready(Brittle(&armed)), Ready(value));
  armed = true;
  Finish(0, 1);
  EXPECT_THAT(all, FailsWith(kUnknown, "move"));
  EXPECT_EQ(value.use_count(), 1);
}
#endif

using HandledErrorTest = ComposeTest;

TEST_F(HandledErrorTest, ASharedShieldedErrorThatAnyHandledIsQuiet) {
  const auto shared = Share(Shield([this] { return Produce(); }));
  const Future<int> first = Any(shared.future(), Produce());
  const Future<int> direct =
      Any(Shield([this] { return Produce(); }), Produce());
  Finish(0, Boom());
  Finish(2, Boom());
  Finish(1, 1);
  Finish(3, 3);
  EXPECT_THAT(first, SucceedsWith(1));
  EXPECT_THAT(direct, SucceedsWith(3));
  EXPECT_THAT(Any(Ready(2), shared.future()), SucceedsWith(2));
}

}  // namespace
}  // namespace erelong
