// User code throws from each place where futures call it.

#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/plugin.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/matchers.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/shared.h"
#include "erelong/futures/timeout.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace erelong {
namespace {

#ifdef __cpp_exceptions

using ::absl::Seconds;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum absl::StatusCode;

[[noreturn]] void Throw() { throw std::runtime_error("thrown"); }
testing::Matcher<absl::Status> Thrown() { return IsThrown("thrown"); }
auto Threw() { return FailsWith(kUnknown, "thrown"); }

// Stands in for any function that returns R.
template <typename R>
constexpr auto kThrows = [](const auto&...) -> R { Throw(); };

using ThrowingTest = SimulatedTest;

TEST_F(ThrowingTest, AStagesExceptionBecomesItsError) {
  for (const Executor& executor : {Inline(), queue_}) {
    const auto each_stage = [&](auto fn) {
      EXPECT_THAT(Async(executor, fn), Threw());
      EXPECT_THAT(Ready(1).Then(executor, fn), Threw());
      EXPECT_THAT(Failed<int>(Boom()).Recover(executor, fn), Threw());
      EXPECT_THAT(Ready(1).Handle(executor, fn), Threw());
    };
    each_stage(kThrows<int>);
    each_stage(kThrows<Future<int>>);
  }
}

TEST_F(ThrowingTest, WhatIsNotAStandardExceptionIsNamedAsSuch) {
  EXPECT_THAT(Async(Inline(), [] { throw 1; }),
              FailsWith(kUnknown, HasSubstr("not a std::exception")));
}

TEST_F(ThrowingTest, ObservesExceptionReplacesAValueButNotAnError) {
  EXPECT_THAT(Ready(1).Observe(queue_, kThrows<void>), Threw());
  EXPECT_THAT(Failed(Boom()).Observe(queue_, kThrows<void>),
              FailsWith(kDataLoss));
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Thrown()));
}

TEST_F(ThrowingTest, FinallysExceptionIsReported) {
  Ready().Finally(Inline(), kThrows<void>);
  Ready().Finally(Inline(), kThrows<absl::Status>);
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Thrown(), Thrown()));
}

TEST_F(ThrowingTest, AHooksExceptionIsReportedAndTheRestGoesOn) {
  auto [promise, future] = MakePromise<int>();
  bool next_ran = false;
  promise.OnCancel(kThrows<void>);
  promise.OnCancel([&] { next_ran = true; });
  EXPECT_THAT(Within(std::move(future), Seconds(1)),
              FailsWith(kDeadlineExceeded));
  EXPECT_TRUE(next_ran);
  promise.OnCancel(kThrows<void>);
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Thrown(), Thrown()));
}

TEST_F(ThrowingTest, AFunctionThatThrowsUnderAContextLeavesNoneBehind) {
  static constexpr ContextKey<int> kKey;
  Scope scope;
  EXPECT_THAT(WithDeadline(Seconds(1), kThrows<void>), Threw());
  EXPECT_THAT(Shield(kThrows<Future<int>>), Threw());
  EXPECT_THAT(WithTimer(simulation_.timer(), kThrows<void>), Threw());
  EXPECT_THAT(WithValue(kKey, 1, kThrows<void>), Threw());
  EXPECT_THAT(scope.Run(kThrows<void>), Threw());
  EXPECT_EQ(CurrentDeadline(), Deadline::Never());
  EXPECT_EQ(kKey.Get(), nullptr);
  EXPECT_THAT(scope.Join(), Succeeds());
}

Future<int> ThrowAfter(Future<void> wait) {
  co_await Try(std::move(wait));
  Throw();
}

TEST_F(ThrowingTest, ACoroutinesExceptionBecomesItsError) {
  EXPECT_THAT(ThrowAfter(Ready()), Threw());
  EXPECT_THAT(ThrowAfter(Sleep(Seconds(1))), Threw());
}

TEST_F(ThrowingTest, APluginsExceptionRefusesTheStage) {
  struct Throws : ExecutorPlugin {
    absl::Status Submit(Task& /*task*/) override { Throw(); }
  };
  const Executor executor = MakeExecutor("throws", std::make_shared<Throws>());
  EXPECT_THAT(Async(executor, [] { ADD_FAILURE(); }),
              FailsWith(kUnknown, HasSubstr("thrown")));
  EXPECT_THAT(Ready().Handle(executor, absl::IsUnknown), SucceedsWith(true));
}

TEST_F(ThrowingTest, AHandlerOfUnhandledErrorsThatThrowsHarmsNoChain) {
  int calls = 0;
  SetUnhandledErrorHandler([&](const absl::Status&) { ++calls, Throw(); });
  Failed(Boom()).Detach();
  EXPECT_THAT(Failed(Boom()).Observe(Inline(), kThrows<void>),
              FailsWith(kDataLoss));
  EXPECT_EQ(calls, 2);
}

using RealThrowingTest = CheckedTest;

TEST_F(RealThrowingTest, ThePoolsAndTheTimersThreadsSurvive) {
  const ThreadPool pool({.threads = 1});
  const Timer timer({.standby_threads = 0});
  for (const Executor& executor : {Executor(pool), Inline()}) {
    for (int i = 0; i < 2; ++i) {
      EXPECT_THAT(WithTimer(timer, [] { return Sleep(absl::Milliseconds(1)); })
                      .Then(executor, kThrows<void>),
                  Threw());
    }
  }
}

// A value, or a capture, whose copies and moves throw when the fuse is at zero.
// They burn one each until then. Its use count shows how many are alive.
struct Fragile {
  explicit Fragile(std::shared_ptr<int> shared) : fuse(std::move(shared)) {}
  Fragile(const Fragile& other) : fuse(other.fuse) {
    if ((*fuse)-- == 0) Throw();
  }
  Fragile& operator=(const Fragile&) = delete;

  std::shared_ptr<int> fuse;
};

class FragileTest : public SimulatedTest {
 protected:
  ~FragileTest() override { EXPECT_EQ(fuse_.use_count(), 1); }

  static constexpr int kUnlit = -1;
  const std::shared_ptr<int> fuse_ = std::make_shared<int>(kUnlit);
};

TEST_F(FragileTest, APromiseStaysUnsetIfItsValueThrows) {
  Work<Fragile> work;
  *fuse_ = 0;
  EXPECT_THROW(work.promise.Set(Fragile(fuse_)), std::runtime_error);
  EXPECT_THAT(work.future, IsPending());
  EXPECT_TRUE(work.promise.Set(Fragile(fuse_)));
  EXPECT_THAT(work.future, Succeeds());
}

TEST_F(FragileTest, AFutureIsNotConsumedIfStoringAFunctionThrows) {
  const auto fn = [capture = Fragile(fuse_)](const auto&...) {};
  Work work;
  const auto expect_throws = [&](auto attach) {
    *fuse_ = 0;
    EXPECT_THROW(attach(std::move(work.future)), std::runtime_error);
    EXPECT_THAT(work.future, IsPending());
  };
  expect_throws(
      [&](Future<int>&& f) { std::move(f).Then(queue_, fn).Detach(); });
  expect_throws([&](Future<int>&& f) { std::move(f).Finally(queue_, fn); });
  expect_throws([&](Future<int>&&) { work.promise.OnCancel(fn); });
  expect_throws([&](Future<int>&&) { Async(queue_, fn).Detach(); });
  expect_throws([&](Future<int>&&) { WithDeadline(Seconds(1), fn).Detach(); });
  EXPECT_EQ(CurrentDeadline(), Deadline::Never());
}

TEST_F(FragileTest, WorkIsCancelledIfItsFallbackThrows) {
  Work<Fragile> work;
  *fuse_ = 0;
  EXPECT_THROW(WithinOr(work.Take(), Seconds(1), Fragile(fuse_)).Detach(),
               std::runtime_error);
  EXPECT_TRUE(work.promise.cancelled());
}

Future<Fragile> Forward(Future<Fragile> future) {
  co_return co_await std::move(future);
}

// Nothing here moves a whole StatusOr, which Abseil declares noexcept.
TEST_F(FragileTest, WhicheverMoveThrowsTheHandlersRunOnceAndHearOfIt) {
  int moves = 0;
  for (bool threw = true; threw; ++moves) {
    SCOPED_TRACE(moves);
    Work<Fragile> work;
    int observed = 0;
    int handled = 0;
    std::vector<absl::Status> heard;
    Future<Fragile> future =
        Within(work.Take(), Seconds(1))
            .Then(Inline(), [](Fragile value) { return value; })
            .Then(queue_, [](Fragile&& value) { return Ready(value); })
            .Observe(queue_, [&](const Result<Fragile>&) { ++observed; })
            .Handle(queue_, [&](Result<Fragile>&& result) {
              ++handled;
              return Ready(std::move(result));
            });
    All(Share(Forward(std::move(future))).future())
        .Finally(queue_, [&](const auto& r) { heard.push_back(r.status()); });

    *fuse_ = moves + 1;  // Set() makes the first.
    work.promise.Set(Fragile(fuse_));
    simulation_.RunUntilIdle();
    threw = *fuse_ < 0;
    EXPECT_EQ(observed, 1);
    EXPECT_EQ(handled, 1);
    EXPECT_THAT(
        heard,
        ElementsAre(threw ? Thrown()
                          : testing::Matcher<absl::Status>(absl::OkStatus())));
    EXPECT_EQ(fuse_.use_count(), 1);
  }
  EXPECT_GT(moves, 5);
}

#endif  // __cpp_exceptions

}  // namespace
}  // namespace erelong
