// Stop tokens, std::future, RunLoop, statuses and exceptions.

#include <exception>
#include <future>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "erelong/executors/exceptions.h"
#include "erelong/executors/run_loop.h"
#include "erelong/executors/serial.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/future.h"
#include "erelong/futures/matchers.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/std_future.h"
#include "erelong/futures/stop_token.h"
#include "erelong/futures/timeout.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace erelong {
namespace {

using enum absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Optional;

using StopTokenTest = SimulatedTest;

TEST_F(StopTokenTest, CancelsAChainThatEndsInFinally) {
  std::stop_source stop;
  std::vector<absl::Status> heard;
  CancelOn(Sleep(absl::Hours(1)).Then(queue_, [] { ADD_FAILURE(); }),
           stop.get_token(), Boom())
      .Finally(queue_, [&](const absl::Status& end) { heard.push_back(end); });
  stop.request_stop();
  simulation_.RunUntilIdle();
  EXPECT_THAT(heard, ElementsAre(Boom()));
}

TEST_F(StopTokenTest, AStopSparesTheStagesThatFollow) {
  std::stop_source stop;
  const auto clean_up = [](const absl::Status&) { return Sleep(Ms(1)); };
  const Future<void> cleaned = CancelOn(Sleep(absl::Hours(1)), stop.get_token())
                                   .Recover(Inline(), clean_up);
  stop.request_stop();
  EXPECT_THAT(cleaned, Succeeds());
}

TEST_F(StopTokenTest, AnEarlierStopCancelsAndALaterOneDoesNot) {
  std::stop_source stop;
  Work first;
  Work next;
  Future<int> chain =
      CancelOn(first.Take(), stop.get_token()).Then(Inline(), [&](int) {
        return next.Take();
      });
  first.promise.Set(1);
  stop.request_stop();
  EXPECT_THAT(*next.reasons, IsEmpty());
  next.promise.Set(2);
  EXPECT_THAT(chain, SucceedsWith(2));

  EXPECT_THAT(CancelOn(Sleep(Ms(1)), stop.get_token()), FailsWith(kCancelled));
  EXPECT_THAT(CancelOn(Ready(3), stop.get_token()), SucceedsWith(3));
  EXPECT_THAT(CancelOn(Sleep(Ms(1)), std::stop_token()), Succeeds());
}

TEST_F(CheckedTest, AProducerDoesNotWaitForTheHookThatAStopRuns) {
  std::stop_source stop;
  Gate hook;
  Work work;
  work.promise.OnCancel([&] { hook.Block(); });
  Future<int> future = CancelOn(work.Take(), stop.get_token());
  const std::jthread stopper([&] { stop.request_stop(); });
  hook.WaitUntilReached();
  work.promise.Set(1);
  hook.Open();
  EXPECT_THAT(future, SucceedsWith(1));
}

TEST_F(CheckedTest, ATimeoutStopsAFunctionThatIsRunning) {
  ThreadPool pool({.threads = 1});
  absl::Notification running;
  absl::Notification stopped;
  Future<void> work = WithStopToken(pool, [&](std::stop_token stop) {
    const std::stop_callback wake(std::move(stop), [&] { stopped.Notify(); });
    running.Notify();
    stopped.WaitForNotification();
  });
  running.WaitForNotification();
  EXPECT_THAT(Within(std::move(work), Ms(1)), FailsWith(kDeadlineExceeded));
  pool.Shutdown();
  EXPECT_TRUE(stopped.HasBeenNotified());
}

TEST_F(StopTokenTest, AScopeRequestsAStopAndSuccessDoesNot) {
  std::stop_token seen;
  const auto wait = [&](std::stop_token stop) {
    seen = std::move(stop);
    return Sleep(Ms(1));
  };
  EXPECT_THAT(WithStopToken(queue_, wait), Succeeds());
  EXPECT_FALSE(seen.stop_requested());

  Scope scope;
  scope.Run([&] { WithStopToken(Inline(), wait).Detach(); }).Detach();
  scope.Cancel();
  EXPECT_TRUE(seen.stop_requested());
}

TEST_F(StopTokenTest, AProducersTokenFollowsItsPromise) {
  Work work;
  const std::stop_token token = StopTokenOf(work.promise);
  EXPECT_FALSE(token.stop_requested());
  work.future.Cancel();
  EXPECT_TRUE(token.stop_requested());
}

using StdFutureTest = SimulatedTest;

TEST_F(StdFutureTest, ToStdFutureGivesTheResult) {
  Work work;
  std::future<absl::StatusOr<int>> value = ToStdFuture(work.Take());
  work.promise.Set(1);
  EXPECT_EQ(value.get(), absl::StatusOr<int>(1));
  EXPECT_EQ(ToStdFuture(Failed(Boom())).get(), Boom());
}

TEST_F(StdFutureTest, FromStdFutureIsLateByABoundedTime) {
  for (const auto& [wait, late] :
       {std::pair(Ms(8), Ms(1)), std::pair(Ms(5000), Ms(10))}) {
    std::promise<int> promise;
    Future<int> future = FromStdFuture(promise.get_future());
    simulation_.Advance(wait);
    EXPECT_THAT(future, IsPending());
    promise.set_value(1);
    simulation_.Advance(late);
    EXPECT_TRUE(future.ready());
    EXPECT_THAT(future, SucceedsWith(1));
  }
}

TEST_F(StdFutureTest, FromStdFutureTakesEveryKind) {
  EXPECT_THAT(FromStdFuture(std::async(std::launch::deferred, Boom)),
              FailsWith(kDataLoss));
  EXPECT_THAT(FromStdFuture(std::future<int>()),
              FailsWith(kInvalidArgument, HasSubstr("valid std::future")));
#ifdef __cpp_exceptions
  std::future<int> broken = std::promise<int>().get_future();
  EXPECT_THAT(FromStdFuture(std::move(broken)),
              FailsWith(kUnknown, HasSubstr("promise")));
#endif
}

TEST_F(CheckedTest, ATimeoutDoesNotWaitForStdAsync) {
  const auto gate = std::make_shared<Gate>();
  Future<void> slow =
      FromStdFuture(std::async(std::launch::async, [gate] { gate->Block(); }));
  EXPECT_THAT(Within(std::move(slow), Ms(1)), FailsWith(kDeadlineExceeded));
  gate->Open();
  EXPECT_THAT(FromStdFuture(std::async(std::launch::async, [] { return 1; })),
              SucceedsWith(1));
}

class RunLoopTest : public CheckedTest {
 protected:
  void Mark(char mark) {
    EXPECT_EQ(loop_.Execute([this, mark] { marks_ += mark; }),
              absl::OkStatus());
  }

  std::string marks_;
  RunLoop loop_;
};

TEST_F(RunLoopTest, RunsOnTheCallerUntilTheFutureIsReady) {
  ThreadPool pool({.threads = 1});
  const auto id = [] { return std::this_thread::get_id(); };
  EXPECT_EQ(loop_.Run(Sleep(Ms(1)).Then(loop_, id)).value(), id());
  for (int i = 0; i < 1000; ++i) {
    ASSERT_EQ(loop_.Run(Async(pool, Boom)), Boom());
  }
}

TEST_F(RunLoopTest, RunsInVirtualTimeUnderASimulation) {
  Simulation simulation;
  EXPECT_EQ(loop_.Run(Sleep(absl::Hours(1))), absl::OkStatus());
  EXPECT_EQ(simulation.elapsed(), absl::Hours(1));
}

TEST_F(RunLoopTest, RunQueuedLeavesNewTasksAndShutdownRunsThem) {
  Mark('a');
  ASSERT_EQ(loop_.Execute([&] { Mark('b'); }), absl::OkStatus());
  EXPECT_EQ(loop_.RunQueued(), absl::OkStatus());
  EXPECT_EQ(marks_, "a");
  EXPECT_EQ(loop_.stats(), (ExecutorStats{.queued = 1, .executed = 2}));
  loop_.Shutdown();
  EXPECT_EQ(marks_, "ab");
  EXPECT_EQ(loop_.Run(Ready()).code(), kUnavailable);
}

TEST_F(RunLoopTest, AShutdownEndsTheRunAndCancelsItsFuture) {
  Work work;
  ASSERT_EQ(loop_.Execute([&] { loop_.Shutdown(); }), absl::OkStatus());
  Mark('a');
  EXPECT_EQ(loop_.Run(work.Take()).status().code(), kUnavailable);
  EXPECT_EQ(marks_, "a");
  EXPECT_TRUE(work.promise.cancelled());
}

TEST_F(RunLoopTest, RefusesToNestOrToBlockAnotherExecutor) {
  EXPECT_THAT(
      loop_.Run(Async(loop_, [&] { return loop_.RunQueued(); })).message(),
      HasSubstr("being run already"));
  EXPECT_THAT(
      Async(Serial(Inline()), [&] { return loop_.Run(Sleep(absl::Hours(1))); }),
      FailsWith(kFailedPrecondition, HasSubstr("\"serial\"")));
}

TEST_F(CheckedTest, ATaskMayDestroyItsRunLoop) {
  auto loop = std::make_unique<RunLoop>();
  ASSERT_EQ(loop->Execute([&] { loop.reset(); }), absl::OkStatus());
  EXPECT_EQ(loop->RunUntilShutdown(), absl::OkStatus());
  EXPECT_EQ(loop, nullptr);
}

// What RETURN_IF_ERROR returns in some codebases.
struct StatusBuilder {
  // NOLINTNEXTLINE(google-explicit-constructor)
  operator absl::Status() && { return std::move(status); }

  absl::Status status;
};

TEST_F(CheckedTest, AFunctionThatReturnsAFutureMayReturnAStatus) {
  EXPECT_THAT([]() -> Future<int> { return Boom(); }(), FailsWith(kDataLoss));
  EXPECT_THAT([]() -> Future<int> { return StatusBuilder{Boom()}; }(),
              FailsWith(kDataLoss));
  EXPECT_THAT([]() -> Future<void> { return absl::OkStatus(); }(), Succeeds());
  EXPECT_THAT([]() -> Future<int> { return absl::OkStatus(); }(),
              FailsWith(kInternal));
  const absl::StatusOr<Future<int>> not_started = Boom();
  EXPECT_EQ(not_started.status(), Boom());
}

#ifdef __cpp_exceptions
template <typename Exception>
absl::Status StatusOfThrowing(Exception exception) {
  return Async(Inline(), [&] { throw Exception(exception); }).BlockingGet();
}

TEST_F(CheckedTest, AnExceptionsStatusNamesItsType) {
  const absl::Status status = StatusOfThrowing(std::out_of_range("thrown"));
  EXPECT_EQ(status.code(), kUnknown);
  EXPECT_EQ(status.message(), "thrown");
  EXPECT_THAT(status.ToString(), HasSubstr("std::out_of_range"));
  EXPECT_THAT(ExceptionTypeOf(StatusOfThrowing(1)),
              Optional(std::string("int")));
  EXPECT_EQ(ExceptionTypeOf(Boom()), std::nullopt);
}

TEST_F(CheckedTest, TheApplicationMapsItsExceptions) {
  SetExceptionMapper([](const std::exception_ptr& thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::out_of_range& missing) {
      return absl::NotFoundError(missing.what());
    } catch (const std::range_error&) {
      return absl::OkStatus();
    } catch (const std::exception&) {
      throw std::logic_error("the mapper's own");
    }
  });
  const absl::Cleanup restore = [] { SetExceptionMapper(nullptr); };
  EXPECT_EQ(StatusOfThrowing(std::out_of_range("row")).code(), kNotFound);
  EXPECT_THAT(ExceptionTypeOf(StatusOfThrowing(std::range_error("left"))),
              Optional(std::string("std::range_error")));
  EXPECT_THAT(ExceptionTypeOf(StatusOfThrowing(std::length_error("left"))),
              Optional(std::string("std::length_error")));
  EXPECT_THAT(
      Async(Inline(), [] { return absl::StatusOr<int>(Boom()).value(); }),
      FailsWith(kDataLoss, "boom"));
}
#endif

}  // namespace
}  // namespace erelong
