// A value that is offered is either taken or kept, and never lost.

#include <atomic>
#include <memory>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/matchers.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/manual_clock.h"
#include "gmock/gmock.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace erelong {
namespace {

using ::testing::ElementsAre;
using ::testing::Pointee;
using ::testing::Property;
using enum absl::StatusCode;

using Item = std::unique_ptr<int>;

class OfferTest : public SimulatedTest {
 protected:
  Work<Item> work_;
  Item item_ = std::make_unique<int>(7);
};

TEST_F(OfferTest, AConsumerThatWaitsTakesTheValue) {
  Future<Item> taken = Within(work_.Take(), Ms(10));
  EXPECT_TRUE(work_.promise.Offer(item_));
  EXPECT_EQ(item_, nullptr);
  EXPECT_THAT(taken.BlockingGet().value_or(nullptr), Pointee(7));
}

TEST_F(OfferTest, AfterATimeoutTheProducerKeepsIt) {
  EXPECT_THAT(Within(work_.Take(), Ms(10)), FailsWith(kDeadlineExceeded));
  EXPECT_FALSE(work_.promise.Offer(item_));
  EXPECT_THAT(item_, Pointee(7));
}

TEST_F(OfferTest, OnceReservedNoTimeoutRaceOrOtherSetComesBetween) {
  Future<Item> taken = WithDeadline(Ms(5), [&] {
    return Race(Within(work_.Take(), Ms(10)), FailAfter<Item>(Ms(1)));
  });
  ASSERT_TRUE(work_.promise.Reserve());
  EXPECT_FALSE(work_.promise.Reserve());
  simulation_.Advance(Ms(20));
  EXPECT_FALSE(work_.promise.Set(Boom()));
  EXPECT_THAT(taken, IsPending());
  EXPECT_TRUE(work_.promise.Deliver(std::move(item_)));
  EXPECT_THAT(taken.BlockingGet().value_or(nullptr), Pointee(7));
}

TEST_F(OfferTest, OfTwoOffersToOneRaceOneIsRefused) {
  Work<Item> other;
  Future<Item> taken = Race(work_.Take(), other.Take());
  ASSERT_TRUE(work_.promise.Reserve());
  EXPECT_FALSE(other.promise.Offer(item_));
  work_.promise.Deliver(std::move(item_));
  EXPECT_THAT(taken.BlockingGet().value_or(nullptr), Pointee(7));
}

TEST_F(OfferTest, WhatASkippedStageDropsIsGivenBack) {
  Item back;
  Future<void> used = work_.Take().Then(queue_, [](Item) {});
  EXPECT_TRUE(work_.promise.Offer(item_, [&](Item item) { back.swap(item); }));
  used.Cancel();
  EXPECT_THAT(back, Pointee(7));
  EXPECT_THAT(used, FailsWith(kCancelled));
}

TEST_F(OfferTest, EachPartOfAJoinThatIsDroppedIsGivenBack) {
  for (const bool dropped : {false, true}) {
    Work<int> first;
    Work<int> second;
    int back = 0;
    auto both = All(first.Take(), second.Take());
    for (int item = 1; const Work<int>* work : {&first, &second}) {
      EXPECT_TRUE(work->promise.Offer(item, [&](int part) { back += part; }));
    }
    if (!dropped) {
      EXPECT_EQ(both.BlockingGet().value_or(std::tuple(0, 0)),
                std::tuple(1, 1));
    }
    both = {};
    EXPECT_EQ(back, dropped ? 2 : 0);
  }
}

TEST_F(OfferTest, WithNoWayBackTheLossIsReported) {
  Work<int> small;
  int number = 7;
  EXPECT_TRUE(small.promise.Offer(number));
  EXPECT_THAT(small.future, SucceedsWith(7));
  small.future = {};
  EXPECT_THAT(unhandled_.Take(),
              ElementsAre(Property(&absl::Status::code, kDataLoss)));
}

using OfferRaceTest = CheckedTest;

TEST_F(OfferRaceTest, NoItemIsLostToATimeout) {
  constexpr int kRounds = Scaled(40'000);
  ManualClock clock;
  std::atomic<int> turn = 0;
  const auto await_turn = [&](int wanted) {
    while (turn != wanted) std::this_thread::yield();
  };
  std::thread timer([&] {
    for (int round = 0; round < kRounds; ++round) {
      await_turn(2 * round + 1);
      clock.Advance(Ms(1));
      ++turn;
    }
  });
  int mismatches = 0;
  for (int round = 0; round < kRounds; ++round) {
    auto [promise, future] = MakePromise<int>();
    Future<int> taken = WithTimer(clock.timer(), [&future = future] {
      return Within(std::move(future), Ms(1));
    });
    ++turn;
    for (int spin = round % 256; spin > 0 && turn % 2 != 0;) --spin;
    const bool accepted = promise.Offer(round);
    await_turn(2 * round + 2);
    mismatches += taken.BlockingGet().ok() != accepted ? 1 : 0;
  }
  timer.join();
  EXPECT_EQ(mismatches, 0);
}

}  // namespace
}  // namespace erelong
