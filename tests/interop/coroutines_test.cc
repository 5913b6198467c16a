// erelong's coroutines and those of another library, each awaiting the other.

#include <coroutine>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "erelong/executors/run_loop.h"
#include "erelong/executors/serial.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/awaitable.h"
#include "erelong/futures/call.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/matchers.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/stop_token.h"
#include "erelong/futures/timeout.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/interop/task.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace erelong {
namespace {

using enum absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::Optional;

constexpr ContextKey<int> kId;

Future<int> Read(other::Slot* slot) { co_return co_await *slot; }

using AwaitingOthers = SimulatedTest;

TEST_F(AwaitingOthers, ComesBackToItsExecutorAndContext) {
  other::Slot slot;
  const Serial home(queue_);
  const auto body = [&]() -> Future<int> {
    co_await SwitchTo(home);
    const int& value = co_await slot;
    EXPECT_EQ(&value, &slot.value);
    EXPECT_EQ(CurrentExecutor(), Executor(home));
    co_return value + *kId.Get();
  };
  Future<int> sum = WithValue(kId, 40, body);
  simulation_.RunUntilIdle();
  std::thread([&] { slot.Fill(2); }).join();
  EXPECT_THAT(sum, IsPending());
  EXPECT_THAT(sum, SucceedsWith(42));
}

TEST_F(AwaitingOthers, WhatIsReadyTakesNoTaskAndNoStack) {
  const auto one = []() -> other::Task<std::unique_ptr<int>> {
    co_return std::make_unique<int>(1);
  };
  const auto body = [&]() -> Future<int> {
    int sum = 0;
    for (int i = 0; i < 100'000; ++i) {
      co_await other::Nothing();
      const std::unique_ptr<int> value = co_await one();
      sum += *value;
    }
    co_return sum;
  };
  Future<int> sum = body();
  EXPECT_TRUE(sum.ready());
  EXPECT_THAT(sum, SucceedsWith(100'000));
}

#ifdef __cpp_exceptions
TEST_F(AwaitingOthers, AnExceptionIsThrownAtTheWait) {
  other::Slot slot;
  const auto throws = [&]() -> other::Task<int> {
    co_await slot;
    throw std::out_of_range("thrown");
  };
  const auto body = [&]() -> Future<int> {
    try {
      co_await throws();
    } catch (const std::out_of_range&) {
      co_return 1;
    }
    co_return 0;
  };
  Future<int> caught = body();
  slot.Fill(0);
  EXPECT_THAT(caught, SucceedsWith(1));
}
#endif

TEST_F(AwaitingOthers, ATimeoutLeavesTheFrameUntilTheOperationEnds) {
  other::Slot slot;
  Scope scope;
  bool destroyed = false;
  absl::Status told;
  const auto body = [&]() -> Future<void> {
    const auto local = OnDestroy([&] { destroyed = true; });
    co_await slot;
    told = co_await CancelReason();
  };
  EXPECT_THAT(Within(scope.Run(body), Ms(1)), FailsWith(kDeadlineExceeded));
  Future<void> joined = scope.Join();
  simulation_.RunUntilIdle();
  EXPECT_THAT(joined, IsPending());
  EXPECT_FALSE(destroyed);
  slot.Fill(0);
  EXPECT_THAT(joined, Succeeds());
  EXPECT_TRUE(destroyed);
  EXPECT_EQ(told.code(), kDeadlineExceeded);
}

TEST_F(AwaitingOthers, EndsWithAnErrorIfItsWaiterIsDestroyed) {
  other::Slot slot;
  Future<int> read = Read(&slot);
  slot.DestroyWaiter();
  EXPECT_THAT(read, FailsWith(kAborted));
}

TEST_F(AwaitingOthers, EndsWithAnErrorIfItsExecutorHasShutDown) {
  other::Slot slot;
  RunLoop loop;
  Future<int> read = Async(loop, [&] { return Read(&slot); });
  loop.Shutdown();
  slot.Fill(1);
  EXPECT_THAT(read, FailsWith(kUnavailable));
}

TEST_F(AwaitingOthers, AStopTokenCarriesADeadlineToThem) {
  other::Slot slot;
  const auto stoppable = [&](std::stop_token stop) -> other::Task<int> {
    const std::stop_callback wake(std::move(stop), [&] { slot.Fill(-1); });
    co_return co_await slot;
  };
  int got = 0;
  const auto body = [&](std::stop_token stop) -> Future<void> {
    got = co_await stoppable(std::move(stop));
  };
  EXPECT_THAT(Within(WithStopToken(Inline(), body), Ms(1)),
              FailsWith(kDeadlineExceeded));
  simulation_.RunUntilIdle();
  EXPECT_EQ(got, -1);
}

other::Task<absl::StatusOr<int>> Pass(Future<int> future) {
  co_return co_await std::move(future);
}

using AwaitedByOthers = SimulatedTest;

TEST_F(AwaitedByOthers, AReadyFutureDoesNotSuspend) {
  const auto value = Pass(Ready(1));
  const auto error = Pass(Boom());
  value.Start();
  error.Start();
  EXPECT_THAT(value.value(), Optional(absl::StatusOr<int>(1)));
  EXPECT_THAT(error.value(), Optional(absl::StatusOr<int>(Boom())));
}

TEST_F(AwaitedByOthers, ResumesOnAnExecutorAndKeepsTheContext) {
  const Serial serial(queue_);
  const auto body = [&]() -> other::Task<int> {
    EXPECT_EQ(co_await Sleep(Ms(1)), absl::OkStatus());
    EXPECT_EQ(CurrentExecutor(), queue_);
    EXPECT_EQ(co_await ResumeOn(serial, Sleep(Ms(1))), absl::OkStatus());
    EXPECT_EQ(co_await Sleep(Ms(1)), absl::OkStatus());
    EXPECT_EQ(CurrentExecutor(), Executor(serial));
    co_return *kId.Get();
  };
  const other::Task<int> task = body();
  WithValue(kId, 7, [&] { task.Start(); }).Detach();
  simulation_.Advance(Ms(3));
  EXPECT_THAT(task.value(), Optional(7));
}

TEST_F(AwaitedByOthers, DestroyingTheCoroutineCancelsTheWork) {
  Work work;
  Pass(work.Take()).Start();
  EXPECT_THAT(*work.reasons,
              ElementsAre(absl::CancelledError(
                  "the coroutine that awaited it was destroyed")));
  work.promise.Set(1);
  simulation_.RunUntilIdle();
}

TEST_F(AwaitedByOthers, AnOfferThatItNeverTookGoesBack) {
  Work work;
  std::optional<other::Task<absl::StatusOr<int>>> task(Pass(work.Take()));
  task->Start();
  int item = 5;
  int returned = 0;
  ASSERT_TRUE(work.promise.Offer(item, [&](int back) { returned = back; }));
  task.reset();
  simulation_.RunUntilIdle();
  EXPECT_EQ(returned, 5);
}

TEST_F(CheckedTest, TheTwoKindsAwaitEachOtherAcrossThreads) {
  ThreadPool pool({.threads = 2});
  RunLoop loop;
  const auto echo = [&](int i) -> other::Task<int> {
    co_return (co_await ResumeOn(Inline(), Async(pool, [i] { return i; })))
        .value();
  };
  const std::thread::id self = std::this_thread::get_id();
  const auto body = [&]() -> Future<int> {
    int sum = 0;
    for (int i = 0; i < 2000; ++i) {
      sum += co_await echo(i);
      EXPECT_EQ(std::this_thread::get_id(), self);
    }
    co_return sum;
  };
  EXPECT_EQ(loop.Run(body), absl::StatusOr<int>(1999 * 1000));
}

}  // namespace
}  // namespace erelong
