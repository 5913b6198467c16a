// The building blocks that policies share.

#include <cstdint>
#include <stdexcept>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/alarm.h"
#include "erelong/futures/call.h"
#include "erelong/futures/callback.h"
#include "erelong/futures/peek.h"
#include "erelong/futures/random.h"
#include "erelong/futures/timeout.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/policies/fixture.h"

namespace erelong {
namespace {

using AlarmTest = PolicyTest;

TEST_F(AlarmTest, RingsAtTheLastTimeThatItWasMovedTo) {
  const Alarm alarm(Ms(100));
  const Future<void> rung = alarm.Wait();
  for (int i = 0; i < 10; ++i) {
    simulation_.Advance(Ms(50));
    alarm.MoveTo(Ms(100));
  }
  EXPECT_THAT(rung, Succeeds());
  EXPECT_EQ(simulation_.elapsed(), Ms(600));
}

TEST_F(AlarmTest, BringForwardKeepsTheEarliest) {
  const Alarm alarm;
  const Future<void> rung = alarm.Wait();
  for (const int time : {30, 10, 20}) alarm.BringForward(Ms(time));
  EXPECT_THAT(rung, Succeeds());
  EXPECT_EQ(simulation_.elapsed(), Ms(10));
  EXPECT_TRUE(alarm.Wait().ready());
}

TEST_F(AlarmTest, AWaitEndsWhenItIsCancelledOrReplaced) {
  const Alarm alarm(Ms(10));
  const Future<void> first = alarm.Wait();
  Future<void> second = alarm.Wait();
  EXPECT_THAT(first, FailsWith(kAborted));
  second.Cancel();
  EXPECT_THAT(second, FailsWith(kCancelled));
  EXPECT_EQ(simulation_.elapsed(), Ms(0));
}

TEST_F(AlarmTest, AWaitOutlivesItsAlarm) {
  const Future<void> rung = Alarm(Ms(10)).Wait();
  EXPECT_THAT(rung, Succeeds());
  EXPECT_EQ(simulation_.elapsed(), Ms(10));
}

Future<void> Descend(int levels) {
  if (levels == 0) return Ready();
  return AsyncOrNow(Inline(), [levels] { return Descend(levels - 1); });
}

TEST_F(PolicyTest, AsyncOrNowTakesBoundedStack) {
  EXPECT_THAT(Descend(50'000), Succeeds());
}

TEST_F(PolicyTest, AsyncOrNowSeesTheDeadlineAndDoesNotStartAfterIt) {
  int calls = 0;
  const auto start = [&] {
    return AsyncOrNow(Inline(), [&] {
      ++calls;
      EXPECT_NE(CurrentDeadline(), Deadline::Never());
      return Ready();
    });
  };
  EXPECT_THAT(WithDeadline(Ms(1), start), Succeeds());
  EXPECT_THAT(WithDeadline(Ms(0), start), FailsWith(kDeadlineExceeded));
  EXPECT_EQ(calls, 1);
}

TEST(Random, FollowsTheSeedAndElseVaries) {
  const auto draw = [](uint64_t seed) {
    const Simulation simulation({.seed = seed});
    return RandomBits();
  };
  EXPECT_EQ(draw(1), draw(1));
  EXPECT_NE(draw(1), draw(2));
  double sum = 0;
  for (int i = 0; i < 10'000; ++i) sum += RandomFraction();
  EXPECT_NEAR(sum, 5000, 300);
}

TEST_F(PolicyTest, ObserveStatusLeavesAnOfferedValueItsWayBack) {
  auto [promise, future] = MakePromise<int>();
  absl::Status seen = Boom();
  Future<int> observed = ObserveStatus(
      std::move(future), [&](const absl::Status& status) { seen = status; });
  EXPECT_FALSE(HasSucceeded(observed));
  int value = 7;
  int given_back = 0;
  EXPECT_TRUE(promise.Offer(value, [&](int back) { given_back = back; }));
  EXPECT_TRUE(seen.ok() && HasSucceeded(observed));
  observed = {};
  EXPECT_EQ(given_back, 7);
}

TEST_F(PolicyTest, ACallbackKnowsWhetherItBorrows) {
  int local = 1;
  EXPECT_TRUE(Borrows(Callback<int()>([&] { return local; })));
  EXPECT_FALSE(Borrows(Callback<int()>([local] { return local; })));
  EXPECT_EQ(Callback<int()>().CallOr(2), 2);
}

#ifdef __cpp_exceptions
TEST_F(PolicyTest, WhatACallbackThrowsIsReported) {
  const auto throws = []() -> int { throw std::runtime_error("thrown"); };
  EXPECT_EQ(Callback<int()>(throws).CallOr(2), 2);
  Callback<void()>(throws).Call();
  EXPECT_THAT(unhandled_.Take(), testing::SizeIs(2));
}
#endif

}  // namespace
}  // namespace erelong
