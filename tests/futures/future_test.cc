#include "erelong/futures/future.h"

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/status_matchers.h"
#include "absl/status/statusor.h"
#include "erelong/executors/plugin.h"
#include "erelong/executors/serial.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/matchers.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace erelong {
namespace {

using ::absl_testing::IsOkAndHolds;
using ::absl_testing::StatusIs;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pointee;
using enum absl::StatusCode;

absl::Status Reason() { return absl::OutOfRangeError("no longer wanted"); }

int AddOne(int value) { return value + 1; }

// A stage's function that fails the test.
int Unreached(const absl::StatusOr<int>& /*input*/) {
  ADD_FAILURE() << "a stage ran that should have been skipped";
  return 0;
}

int UnreachedTask() { return Unreached(0); }

// Calls `fn` under `depth` inline stages, each of which starts the next.
void Nest(int depth, const std::function<void()>& fn) {
  if (depth == 0) return fn();
  Async(Inline(), [depth, &fn] { Nest(depth - 1, fn); }).Detach();
}

using PromiseTest = SimulatedTest;

TEST_F(PromiseTest, TheFirstSetOfAnyCopyWins) {
  auto [promise, future] = MakePromise<std::string>();
  const std::function<bool(std::string)> callback =
      [copy = promise](std::string value) {
        return copy.Set(std::move(value));
      };
  EXPECT_FALSE(future.ready());
  EXPECT_TRUE(callback("first"));
  EXPECT_TRUE(future.ready());
  EXPECT_FALSE(promise.Set("second"));
  EXPECT_FALSE(promise.Set(Boom()));
  EXPECT_THAT(future.BlockingGet(), IsOkAndHolds("first"));
  EXPECT_FALSE(callback("after the future has gone"));
}

TEST_F(PromiseTest, TakesAValueAResultOrAnError) {
  const auto set = [](auto result) {
    Work work;
    work.promise.Set(std::move(result));
    return work.future.BlockingGet();
  };
  EXPECT_THAT(set(-1), IsOkAndHolds(-1));
  EXPECT_THAT(set(absl::StatusOr<int>(2)), IsOkAndHolds(2));
  EXPECT_EQ(set(absl::StatusOr<int>(Boom())).status(), Boom());
  EXPECT_EQ(set(Boom()).status(), Boom());
  EXPECT_THAT(set(absl::OkStatus()), StatusIs(kInternal, HasSubstr("OK")));
  EXPECT_THAT(Failed(absl::OkStatus()), FailsWith(kInternal));
}

TEST_F(PromiseTest, OfVoidTakesNothingOrAStatus) {
  std::array<Work<void>, 3> work;
  work[0].promise.Set();
  work[1].promise.Set(absl::OkStatus());
  work[2].promise.Set(Boom());
  EXPECT_THAT(work[0].future, Succeeds());
  EXPECT_THAT(work[1].future, Succeeds());
  EXPECT_EQ(work[2].future.BlockingGet(), Boom());
}

TEST_F(PromiseTest, FailsItsFutureWhenTheLastCopyDiesUnset) {
  Work work;
  Promise<int> copy = work.promise;
  work.promise = {};
  Promise<int> moved = std::move(copy);
  EXPECT_THAT(work.future, IsPending());
  moved = {};
  EXPECT_THAT(work.future, FailsWith(kAborted, HasSubstr("promise")));
  EXPECT_THAT(*work.reasons, IsEmpty());
  EXPECT_EQ(work.reasons.use_count(), 1);
}

TEST_F(PromiseTest, DoesNotKeepTheValueOrALosingOneAlive) {
  const auto value = std::make_shared<int>();
  Work<std::shared_ptr<int>> work;
  work.promise.Set(value);
  work.promise.Set(value);
  EXPECT_EQ(value.use_count(), 2);
  work.future = {};
  EXPECT_EQ(value.use_count(), 1);
}

TEST_F(PromiseTest, AStageMayDestroyThePromiseThatIsBeingSet) {
  auto work = std::make_unique<Work<>>();
  Future<int> future = work->Take().Then(Inline(), [&](int value) {
    work.reset();
    return value;
  });
  EXPECT_TRUE(work->promise.Set(1));
  EXPECT_THAT(future, SucceedsWith(1));
}

using StageTest = SimulatedTest;

static_assert(!std::copy_constructible<Future<int>>);
static_assert(std::is_nothrow_move_constructible_v<Future<int>>);
static_assert(std::same_as<FutureOf<void (*)()>, Future<void>>);
static_assert(std::same_as<FutureOf<absl::Status (*)()>, Future<void>>);
static_assert(std::same_as<FutureOf<Future<void> (*)()>, Future<void>>);
static_assert(std::same_as<FutureOf<const int& (*)()>, Future<int>>);
static_assert(std::same_as<FutureOf<absl::StatusOr<int> (*)()>, Future<int>>);
static_assert(std::same_as<FutureOf<Future<int> (*)()>, Future<int>>);

TEST_F(StageTest, EveryKindOfReturnValueBecomesAPlainFuture) {
  EXPECT_THAT(
      Ready()
          .Then(Inline(), [] {})
          .Then(Inline(), [] { return absl::OkStatus(); })
          .Then(Inline(), [] { return Ready(); })
          .Then(Inline(), [] { return 1; })
          .Then(Inline(), [](int n) -> absl::StatusOr<int> { return n + 1; })
          .Then(Inline(), [](int n) { return Ready(n + 1); })
          .Then(Inline(), [&](int n) { return Ready(n).Then(queue_, AddOne); }),
      SucceedsWith(4));
}

TEST_F(StageTest, AnErrorArrivesAsItWasMade) {
  absl::Status error = Boom();
  error.SetPayload("detail", absl::Cord("kept"));
  const auto arrives = [&](auto fail) {
    return Async(queue_, fail)
        .Then(queue_, [](auto...) { return Unreached(0); })
        .Observe(queue_, [](const absl::StatusOr<int>&) {})
        .BlockingGet()
        .status();
  };
  EXPECT_EQ(arrives([&] { return error; }), error);
  EXPECT_EQ(arrives([&] { return absl::StatusOr<int>(error); }), error);
  EXPECT_EQ(arrives([&] { return Failed<int>(error); }), error);
  EXPECT_EQ(arrives([&] { return Async(queue_, [&] { return error; }); }),
            error);
}

TEST_F(StageTest, RecoverGivesAValueAFutureOrAnotherError) {
  const auto recover = [](auto fn) {
    return Failed<int>(Boom()).Recover(Inline(), fn);
  };
  EXPECT_THAT(recover([](const absl::Status& error) {
                return error == Boom() ? 1 : 0;
              }),
              SucceedsWith(1));
  EXPECT_THAT(recover([&](auto) { return Ready(1).Then(queue_, AddOne); }),
              SucceedsWith(2));
  EXPECT_THAT(recover([](auto) { return Reason(); }), FailsWith(kOutOfRange));
  EXPECT_THAT(recover([](auto) { return absl::OkStatus(); }),
              FailsWith(kInternal));
  EXPECT_THAT(Failed(Boom()).Recover(Inline(), [](auto) {}), Succeeds());
}

TEST_F(StageTest, ObserveHandleAndFinallySeeValuesAndErrors) {
  for (const absl::StatusOr<int>& result :
       {absl::StatusOr<int>(1), absl::StatusOr<int>(Boom())}) {
    std::vector<absl::StatusOr<int>> seen;
    const auto see = [&](const absl::StatusOr<int>& r) { seen.push_back(r); };
    Ready(result)
        .Observe(queue_, see)
        .Handle(queue_,
                [&](absl::StatusOr<int> r) {
                  see(r);
                  return r;
                })
        .Finally(queue_, see);
    simulation_.RunUntilIdle();
    EXPECT_THAT(seen, ElementsAre(result, result, result));
  }
}

TEST_F(StageTest, ASkippedStageMakesNoTripToItsExecutor) {
  Future<int> failed = Failed<int>(Boom()).Then(queue_, Unreached);
  Future<int> fine = Ready(1).Recover(queue_, Unreached);
  EXPECT_TRUE(failed.ready());
  EXPECT_TRUE(fine.ready());
  EXPECT_THAT(failed, FailsWith(kDataLoss));
  EXPECT_THAT(fine, SucceedsWith(1));
}

TEST_F(StageTest, AFunctionIsDestroyedOnceItHasRunOrIsSkipped) {
  const auto capture = std::make_shared<int>();
  Work work;
  Future<int> future =
      work.Take()
          .Then(Inline(), [capture](int n) { return n; })
          .Recover(queue_, [capture](auto) { return 0; })
          .Then(Inline(), [capture](int n) { return Ready(n); });
  EXPECT_EQ(capture.use_count(), 4);
  work.promise.Set(1);
  EXPECT_EQ(capture.use_count(), 1);
}

TEST_F(StageTest, ACapturesDestructorMayUseTheSameFuture) {
  Work work;
  Future<int> future;
  future = work.Take().Then(Inline(), [guard = OnDestroy([&] {
                                         EXPECT_FALSE(work.promise.Set(0));
                                         future = std::move(future).Then(
                                             Inline(), AddOne);
                                       })](int n) { return n; });
  work.promise.Set(1);
  EXPECT_THAT(future, SucceedsWith(2));
}

// Runs its tasks inside Submit(), as a strand's dispatch may.
struct CallsAtOnce : ExecutorPlugin {
  absl::Status Submit(Task& task) override {
    ++calls_under_way;
    Task(std::move(task))();
    --calls_under_way;
    return absl::OkStatus();
  }

  int calls_under_way = 0;
};

TEST_F(StageTest, AStageStaysInsideItsExecutorAtEveryDepth) {
  const auto plugin = std::make_shared<CallsAtOnce>();
  const Executor at_once = MakeExecutor("at once", plugin);
  const Serial serial(Inline());
  for (int depth = 0; depth < 70; ++depth) {
    std::vector<int64_t> running;
    Nest(depth, [&] {
      Async(at_once, [&] {
        running.push_back(plugin->calls_under_way);
      }).Detach();
      Async(serial, [&] {
        running.push_back(serial.stats().running);
      }).Detach();
    });
    EXPECT_THAT(running, ElementsAre(1, 1)) << "at depth " << depth;
  }
}

using ValueTest = SimulatedTest;

// Takes `value` through every kind of stage, each of which calls `check`.
template <typename T, typename Check>
Result<T> Tour(const Executor& executor, T&& value, Check check) {
  const auto pass = [check](T&& passing) {
    check(passing);
    return std::move(passing);
  };
  Work<T> work;
  Future<T> future =
      work.Take()
          .Then(Inline(), pass)
          .Recover(executor, [](absl::Status error) { return error; })
          .Observe(executor, [check](const Result<T>& r) { check(*r); })
          .Handle(executor, [](Result<T> r) { return r; })
          .Then(executor, [&](T&& passing) {
            return Ready(std::move(passing)).Then(executor, pass);
          });
  work.promise.Set(std::forward<T>(value));
  return future.BlockingGet();
}

TEST_F(ValueTest, MayBeMoveOnly) {
  EXPECT_THAT(Tour(queue_, std::make_unique<int>(7),
                   [](const auto& value) { EXPECT_THAT(value, Pointee(7)); }),
              IsOkAndHolds(Pointee(7)));
}

TEST_F(ValueTest, IsMovedAndNeverCopied) {
  const auto once = [](const auto& value) { EXPECT_EQ(value.use_count(), 1); };
  once(Tour(queue_, std::make_shared<int>(), once).value());
}

struct alignas(256) Aligned {
  bool aligned() const {
    // Volatile, or the compiler takes the answer from the type.
    const volatile auto address = reinterpret_cast<uintptr_t>(this);
    return address % alignof(Aligned) == 0;
  }

  int value = 7;
};

TEST_F(ValueTest, MayBeOverAlignedAsMayAFunction) {
  const auto check = [capture = Aligned()](const Aligned& value) {
    EXPECT_TRUE(value.aligned());
    EXPECT_TRUE(capture.aligned());
  };
  EXPECT_EQ(Tour(queue_, Aligned(), check)->value, 7);
}

TEST_F(ValueTest, OfEverySizeArrivesWhole) {
  const auto round_trip = [](auto value) {
    return Ready(value).BlockingGet().value() == value;
  };
  struct Empty {
    bool operator==(const Empty&) const = default;
  };
  std::array<int64_t, 1000> large = {-1};
  large.back() = 1;
  EXPECT_TRUE(round_trip(Empty()));
  EXPECT_TRUE(round_trip(false));
  EXPECT_TRUE(round_trip(std::array<int8_t, 3>{1, -2, 3}));
  EXPECT_TRUE(round_trip(-1.5F));
  EXPECT_TRUE(round_trip(std::numeric_limits<uint32_t>::max()));
  EXPECT_TRUE(round_trip(std::numeric_limits<int64_t>::min()));
  EXPECT_TRUE(round_trip(large));
}

TEST_F(ValueTest, FunctionsMayBeMoveOnly) {
  struct MoveOnly {
    int operator()() && { return ++**calls; }
    int operator()(const absl::Status& /*status*/) && { return ++**calls; }
    std::unique_ptr<int*> calls;
  };
  int calls = 0;
  const auto make = [&] { return std::make_unique<int*>(&calls); };
  Work work;
  work.promise.OnCancel(MoveOnly{make()});
  work.future.Cancel();
  Async(queue_, MoveOnly{make()})
      .Then(queue_, [own = make()](int) { return ++**own, Boom(); })
      .Recover(queue_, [own = make()](auto) { ++**own; })
      .Observe(queue_, [own = make()](const auto&) { ++**own; })
      .Handle(queue_, MoveOnly{make()})
      .Finally(queue_, [own = make()](auto) { ++**own; });
  simulation_.RunUntilIdle();
  EXPECT_EQ(calls, 7);
}

using UnhandledErrorTest = SimulatedTest;

TEST_F(UnhandledErrorTest, AFailureThatEndsInDetachIsReportedOnce) {
  Work work;
  work.Take().Then(queue_, Unreached).Detach();
  EXPECT_FALSE(work.promise.cancelled());
  work.promise.Set(Boom());
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Boom()));
}

TEST_F(UnhandledErrorTest, AFailureThatIsDroppedOrOverwrittenIsReported) {
  static_cast<void>(Failed<int>(Boom()).Then(Inline(), Unreached));
  Future<void> future = Failed(Reason());
  future.Cancel();
  future = Ready();
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Boom(), Reason()));
}

TEST_F(UnhandledErrorTest, WhatFinallyReturnsIsReported) {
  Ready().Finally(Inline(), [](auto) { return Boom(); });
  Ready().Finally(Inline(), [&](auto) { return Async(queue_, Reason); });
  simulation_.RunUntilIdle();
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Boom(), Reason()));
}

TEST_F(UnhandledErrorTest, CancelledWorkFailsQuietly) {
  std::array<Work<>, 3> work;
  work[0].future = {};
  work[1].future.Cancel();
  work[1].Take().Detach();
  static_cast<void>(Async(Inline(), [&] { return work[2].Take(); }));
  for (const Work<>& each : work) EXPECT_TRUE(each.promise.Set(Boom()));
  EXPECT_THAT(unhandled_.Take(), IsEmpty());
}

TEST_F(UnhandledErrorTest, AStageAttachedAfterCancelFailsAloud) {
  Work work;
  work.future.Cancel();
  work.Take().Then(Inline(), [](int) { return Boom(); }).Detach();
  work.promise.Set(1);
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Boom()));
}

using CancelTest = SimulatedTest;

TEST_F(CancelTest, DroppingOrOverwritingAFutureReachesItsProducer) {
  Work dropped;
  Work overwritten;
  static_cast<void>(dropped.Take().Then(queue_, Unreached));
  overwritten.future = Ready(1);
  EXPECT_TRUE(dropped.promise.cancelled());
  EXPECT_THAT(*dropped.reasons, ElementsAre(StatusIs(kCancelled)));
  EXPECT_THAT(*overwritten.reasons, ElementsAre(StatusIs(kCancelled)));
  dropped.promise.Set(1);
  simulation_.RunUntilIdle();
}

TEST_F(CancelTest, TheFutureWaitsForItsProducersAnswer) {
  Work work;
  work.future.Cancel(Reason());
  work.future.Cancel(Boom());
  EXPECT_THAT(*work.reasons, ElementsAre(Reason()));
  EXPECT_THAT(work.future, IsPending());
  Future<int> later = work.Take().Then(queue_, AddOne);
  work.promise.Set(1);
  EXPECT_THAT(later, SucceedsWith(2));
}

TEST_F(CancelTest, ThePromiseCanAskForTheReason) {
  auto [promise, future] = MakePromise<int>();
  EXPECT_EQ(promise.cancel_reason(), absl::OkStatus());
  future.Cancel(absl::AbortedError("enough"));
  EXPECT_EQ(promise.cancel_reason(), absl::AbortedError("enough"));
}

TEST_F(CancelTest, AnOkReasonBecomesCancelled) {
  Work work;
  work.future.Cancel(absl::OkStatus());
  EXPECT_THAT(*work.reasons, ElementsAre(StatusIs(kCancelled)));
}

TEST_F(CancelTest, FunctionsThatHaveNotStartedYieldTheReason) {
  std::array<Work<>, 2> work;
  std::array futures = {work[0].Take().Then(Inline(), Unreached),
                        work[1].Take().Recover(Inline(), Unreached),
                        Async(queue_, UnreachedTask),
                        Ready(1).Then(queue_, Unreached),
                        Failed<int>(Boom()).Recover(queue_, Unreached)};
  for (Future<int>& future : futures) future.Cancel(Reason());
  work[0].promise.Set(1);
  work[1].promise.Set(Boom());
  for (Future<int>& future : futures) {
    EXPECT_EQ(future.BlockingGet().status(), Reason());
  }
}

TEST_F(CancelTest, ObserveAndHandleStillRun) {
  std::vector<absl::Status> seen;
  const auto see = [&](const Result<int>& r) { seen.push_back(r.status()); };
  static_cast<void>(
      Async(queue_, UnreachedTask).Observe(queue_, see).Handle(queue_, see));
  simulation_.RunUntilIdle();
  EXPECT_THAT(seen, ElementsAre(StatusIs(kCancelled), StatusIs(kCancelled)));
}

TEST_F(CancelTest, RunningCodeFinishesAndKeepsItsResult) {
  Future<int> future;
  future = Async(queue_, [&] {
    future.Cancel();
    return 1;
  });
  simulation_.RunUntilIdle();
  EXPECT_THAT(future, SucceedsWith(1));
}

TEST_F(CancelTest, ReachesAFutureThatAStageReturned) {
  Work outer;
  Work inner;
  Future<int> future =
      outer.Take().Then(Inline(), [&](int) { return inner.Take(); });
  outer.promise.Set(1);
  future.Cancel(Reason());
  EXPECT_THAT(*outer.reasons, IsEmpty());
  EXPECT_THAT(*inner.reasons, ElementsAre(Reason()));
}

TEST_F(CancelTest, ReachesAFutureThatAStageReturnsAfterTheSignal) {
  Work outer;
  Work inner;
  Future<int> future =
      outer.Take().Handle(Inline(), [&](auto) { return inner.Take(); });
  future.Cancel(Reason());
  outer.promise.Set(1);
  EXPECT_THAT(*inner.reasons, ElementsAre(Reason()));
}

TEST_F(CancelTest, DoesNotFlowOutOfAnInnerFuture) {
  Work inner;
  inner.future.Cancel();
  Future<int> future =
      Async(Inline(), [&] { return inner.Take(); }).Then(Inline(), AddOne);
  inner.promise.Set(1);
  EXPECT_THAT(future, SucceedsWith(2));
}

using HookTest = SimulatedTest;

TEST_F(HookTest, RunsWhenItIsRegisteredAfterTheSignal) {
  auto [promise, future] = MakePromise<int>();
  future.Cancel(Reason());
  std::vector<absl::Status> heard;
  promise.OnCancel([&](absl::Status why) { heard.push_back(std::move(why)); });
  EXPECT_THAT(heard, ElementsAre(Reason()));
  future = {};
  EXPECT_THAT(heard, ElementsAre(Reason()));
}

TEST_F(HookTest, SeveralRunInOrderAndAreThenDestroyed) {
  const auto order = std::make_shared<std::vector<int>>();
  Work work;
  for (int i = 0; i < 3; ++i) {
    work.promise.OnCancel([order, i] { order->push_back(i); });
  }
  work.future.Cancel();
  EXPECT_THAT(*order, ElementsAre(0, 1, 2));
  EXPECT_EQ(order.use_count(), 1);
}

TEST_F(HookTest, CompletionDestroysItUnrun) {
  Work work;
  const Future<int> queued = work.Take().Then(queue_, AddOne);
  work.promise.Set(1);
  work.promise.OnCancel([late = work.reasons] { ADD_FAILURE(); });
  EXPECT_EQ(work.reasons.use_count(), 1);
  EXPECT_THAT(*work.reasons, IsEmpty());
}

TEST_F(HookTest, MayAnswerThroughTheLastCopyOfItsPromise) {
  Work work;
  work.promise.OnCancel(
      [copy = work.promise](absl::Status why) { copy.Set(std::move(why)); });
  work.promise = {};
  work.future.Cancel(Reason());
  EXPECT_EQ(work.future.BlockingGet().status(), Reason());
}

TEST_F(HookTest, MayCancelAddHooksAndDestroyBothEnds) {
  auto work = std::make_unique<Work<>>();
  bool nested_ran = false;
  work->promise.OnCancel([&] {
    work->future.Cancel();
    work->promise.OnCancel([&] { nested_ran = true; });
    work.reset();
  });
  work->future.Cancel();
  EXPECT_TRUE(nested_ran);
  EXPECT_EQ(work, nullptr);
}

TEST_F(HookTest, AnErrorThatItReturnsIsReported) {
  Work work;
  work.promise.OnCancel(Boom);
  work.future.Cancel();
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Boom()));
}

// Any recursion over so many would overflow the stack.
constexpr int kLong = Scaled(1'000'000);

class LongChainTest : public SimulatedTest {
 protected:
  ~LongChainTest() override { EXPECT_EQ(calls_.use_count(), 1); }

  Future<int> Lengthen(Future<int> future) {
    for (int i = 0; i < kLong; ++i) {
      future = std::move(future).Then(
          Inline(), [calls = calls_](int) { return ++*calls; });
    }
    return future;
  }

  const std::shared_ptr<int> calls_ = std::make_shared<int>(0);
  Work<> work_;
};

TEST_F(LongChainTest, IsSet) {
  const Future<int> future = Lengthen(work_.Take());
  work_.promise.Set(0);
  EXPECT_THAT(future, SucceedsWith(kLong));
}

TEST_F(LongChainTest, IsCancelled) {
  Future<int> future = Lengthen(work_.Take());
  future.Cancel(Reason());
  work_.promise.Set(0);
  EXPECT_THAT(future, FailsWith(kOutOfRange));
  EXPECT_EQ(*calls_, 0);
}

TEST_F(LongChainTest, IsDropped) {
  static_cast<void>(Lengthen(work_.Take()));
  EXPECT_TRUE(work_.promise.cancelled());
  work_.promise = {};
  EXPECT_EQ(*calls_, 0);
}

TEST_F(LongChainTest, OfFuturesThatStagesReturnedIsCancelledAndAnswered) {
  Future<int> future = work_.Take();
  for (int i = 0; i < kLong / 5; ++i) {
    future = Async(Inline(), [&] { return std::move(future); });
  }
  future.Cancel(Reason());
  EXPECT_THAT(*work_.reasons, ElementsAre(Reason()));
  work_.promise.Set(1);
  EXPECT_THAT(future, SucceedsWith(1));
}

TEST_F(LongChainTest, OfPromisesThatSetEachOtherCompletes) {
  Future<int> future = work_.Take();
  for (int i = 0; i < kLong / 5; ++i) {
    auto [promise, next] = MakePromise<int>();
    std::exchange(future, std::move(next))
        .Finally(Inline(), [promise](Result<int> n) { promise.Set(*n + 1); });
  }
  work_.promise.Set(0);
  EXPECT_THAT(future, SucceedsWith(kLong / 5));
}

TEST_F(LongChainTest, OfHooksThatDropEachOthersFuturesIsCancelled) {
  std::vector<Promise<int>> promises;
  Future<int> future = work_.Take();
  for (int i = 0; i < kLong / 5; ++i) {
    auto [promise, next] = MakePromise<int>();
    promise.OnCancel([owned = std::exchange(future, std::move(next))] {});
    promises.push_back(std::move(promise));
  }
  future.Cancel();
  EXPECT_TRUE(work_.promise.cancelled());
}

// A function that returns its own next round.
class RoundsTest : public CheckedTest {
 protected:
  static constexpr int kRounds = Scaled(400'000);

  // Each round waits for `step()`, and goes on on `executor`.
  Future<int> Round(int done, Future<void> (*step)(RoundsTest&),
                    const Executor& executor) {
    return step(*this).Then(
        executor, [this, done, step, &executor, capture = capture_] {
          Measure();
          if (done == cancel_at_) future_.Cancel(Reason());
          return done + 1 == kRounds ? Ready(kRounds)
                                     : Round(done + 1, step, executor);
        });
  }

  static Future<void> ReadyStep(RoundsTest& /*test*/) { return Ready(); }

  static Future<void> PendingStep(RoundsTest& test) {
    return test.step_.emplace().Take();
  }

  void FinishStep() { Promise<void>(step_->promise).Set(); }

  void ExpectConstantSpace() const {
    EXPECT_LT(most_captures_, 200);
    EXPECT_LT(deepest_stack_, 512 << 10);
    if (kSanitized) return;
    // Less than the smallest allocation for each round.
    EXPECT_LT(last_resident_ - first_resident_, 8 * kRounds);
  }

  const Executor inline_ = Inline();
  std::optional<Work<void>> step_;
  Future<int> future_;
  int cancel_at_ = -1;
  int rounds_ = 0;

 private:
  void Measure() {
    const auto here = reinterpret_cast<intptr_t>(__builtin_frame_address(0));
    static thread_local intptr_t shallowest = 0;
    shallowest = std::max(shallowest, here);
    deepest_stack_ = std::max(deepest_stack_, shallowest - here);
    most_captures_ = std::max(most_captures_, capture_.use_count());
    if (++rounds_ == kRounds / 10) first_resident_ = ResidentBytes();
    if (rounds_ == kRounds) last_resident_ = ResidentBytes();
  }

  const std::shared_ptr<int> capture_ = std::make_shared<int>();
  int64_t most_captures_ = 0;
  intptr_t deepest_stack_ = 0;
  int64_t first_resident_ = 0;
  int64_t last_resident_ = 0;
};

TEST_F(RoundsTest, ThatAreReadyTakeConstantSpace) {
  EXPECT_THAT(Round(0, ReadyStep, inline_), SucceedsWith(kRounds));
  ExpectConstantSpace();
}

TEST_F(RoundsTest, ThatArePendingTakeConstantSpace) {
  future_ = Round(0, PendingStep, inline_);
  while (!future_.ready()) FinishStep();
  EXPECT_THAT(future_, SucceedsWith(kRounds));
  ExpectConstantSpace();
}

TEST_F(RoundsTest, ThatCrossThreadsTakeConstantSpace) {
  const ThreadPool pool({.threads = 2});
  const Executor executor = pool;
  EXPECT_THAT(Round(0, ReadyStep, executor).BlockingGet(),
              IsOkAndHolds(kRounds));
  ExpectConstantSpace();
}

TEST_F(RoundsTest, CancellationReachesTheOneThatWaits) {
  future_ = Round(0, PendingStep, inline_);
  for (int i = 0; i < 100; ++i) FinishStep();
  future_.Cancel(Reason());
  EXPECT_THAT(*step_->reasons, ElementsAre(Reason()));
  FinishStep();
  EXPECT_THAT(future_, FailsWith(kOutOfRange));
  EXPECT_EQ(rounds_, 100);
}

TEST_F(RoundsTest, CancellationStopsThoseThatAreAlwaysReady) {
  Work<void> start;
  future_ =
      start.Take().Then(Inline(), [&] { return Round(0, ReadyStep, inline_); });
  cancel_at_ = 1000;
  start.promise.Set();
  EXPECT_THAT(future_, FailsWith(kOutOfRange));
  // Rounds that start inside the running one have yet to join the chain.
  EXPECT_LT(rounds_, cancel_at_ + 100);
}

using PoolTest = CheckedTest;

TEST_F(PoolTest, EveryStageRunsOnItsExecutorThoughTheFutureIsReady) {
  ThreadPool pool({.threads = 1});
  const auto worker = Async(pool, std::this_thread::get_id).BlockingGet();
  ASSERT_NE(worker.value(), std::this_thread::get_id());
  std::vector<std::thread::id> threads;
  const auto note = [&](const auto&...) {
    threads.push_back(std::this_thread::get_id());
  };
  Ready().Then(pool, note).Detach();
  Failed(Boom()).Recover(pool, note).Detach();
  Ready().Observe(pool, note).Detach();
  Ready().Handle(pool, note).Detach();
  Ready().Finally(pool, note);
  pool.Shutdown();
  EXPECT_EQ(threads, std::vector(5, *worker));
}

TEST_F(PoolTest, AnInlineStageRunsOnTheCompletingThread) {
  Work<void> work;
  auto future = work.Take().Then(Inline(), std::this_thread::get_id);
  const std::jthread producer([&] { work.promise.Set(); });
  EXPECT_THAT(future.BlockingGet(), IsOkAndHolds(producer.get_id()));
}

TEST_F(PoolTest, AFullQueueRefusesOnlyStagesThatMayBeSkipped) {
  Gate gate;
  ThreadPool pool({.threads = 1, .max_queued = 1});
  gate.Occupy(pool);
  Async(pool, [] {}).Detach();
  EXPECT_THAT(Async(pool, UnreachedTask), FailsWith(kResourceExhausted));
  EXPECT_THAT(Ready(1).Then(pool, Unreached), FailsWith(kResourceExhausted));
  EXPECT_THAT(Failed<int>(Boom()).Recover(pool, Unreached),
              FailsWith(kResourceExhausted));
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Boom()));

  std::vector<absl::Status> seen;
  const auto see = [&](const absl::Status& status) { seen.push_back(status); };
  Ready().Observe(pool, see).Detach();
  Ready().Handle(pool, see).Detach();
  Ready().Finally(pool, see);
  EXPECT_THAT(seen, IsEmpty());
  gate.Open();
  pool.Shutdown();
  EXPECT_EQ(seen, std::vector(3, absl::OkStatus()));
}

TEST_F(PoolTest, UnavailableFlowsOnFromAPoolThatWasShutDownOrDestroyed) {
  for (const bool destroyed : {false, true}) {
    std::optional<ThreadPool> pool(std::in_place);
    std::vector<absl::StatusCode> seen;
    const auto see = [&](const auto& r) { seen.push_back(r.status().code()); };
    std::array<Work<>, 4> work;
    work[0].Take().Then(*pool, Unreached).Finally(Inline(), see);
    work[1].Take().Observe(*pool, see).Finally(Inline(), see);
    work[2].Take().Handle(*pool, see).Detach();
    work[3].Take().Finally(*pool, see);
    destroyed ? pool.reset() : pool->Shutdown();
    for (const Work<>& each : work) each.promise.Set(1);
    EXPECT_EQ(seen, std::vector(5, kUnavailable));
  }
}

TEST_F(PoolTest, AnErrorThatARefusalReplacesIsReported) {
  const Executor gone = ThreadPool({.threads = 1});
  absl::Status seen;
  Failed(Boom()).Finally(gone, [&](absl::Status s) { seen = std::move(s); });
  EXPECT_THAT(seen, StatusIs(kUnavailable));
  EXPECT_THAT(unhandled_.Take(), ElementsAre(Boom()));
}

TEST_F(PoolTest, AStageThatItsExecutorDropsIsUnavailable) {
  struct Hoarder : ExecutorPlugin {
    absl::Status Submit(Task& task) override {
      tasks.push_back(std::move(task));
      return absl::OkStatus();
    }
    std::vector<Task> tasks;
  };
  const auto plugin = std::make_shared<Hoarder>();
  const Executor executor = MakeExecutor("hoarder", plugin);
  const Future<int> skipped = Async(executor, UnreachedTask);
  const Future<bool> handled = Ready().Handle(executor, absl::IsUnavailable);
  plugin->tasks.clear();
  EXPECT_THAT(skipped, FailsWith(kUnavailable));
  EXPECT_THAT(handled, SucceedsWith(true));
}

TEST_F(PoolTest, AStageMayHoldTheLastReferenceToItsPool) {
  auto pool = std::make_shared<ThreadPool>(ThreadPoolOptions{.threads = 2});
  const Executor executor = *pool;
  EXPECT_THAT(Async(executor, [owner = std::move(pool)] { return 1; })
                  .Then(executor, Unreached)
                  .BlockingGet(),
              StatusIs(kUnavailable));
}

TEST_F(PoolTest, BlockingGetOnItsThreadWaits) {
  const ThreadPool pool({.threads = 1});
  const auto wait = [&] { return Async(pool, [] { return 1; }).BlockingGet(); };
  EXPECT_THAT(Async(pool, wait).BlockingGet(), IsOkAndHolds(1));
}

TEST_F(PoolTest, BlockingGetInAnInlineStageDoesNotWaitForItsOwnStack) {
  for (int depth = 0; depth < 70; ++depth) {
    absl::StatusOr<int> result;
    Nest(depth,
         [&] { result = Ready(1).Then(Inline(), AddOne).BlockingGet(); });
    EXPECT_THAT(result, IsOkAndHolds(2));
  }
}

class MisuseDeathTest : public testing::Test {
 protected:
  MisuseDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(MisuseDeathTest, AConsumedFutureSaysSo) {
  constexpr char kConsumed[] = "future was already consumed";
  Work work;
  work.promise.Set(1);
  EXPECT_TRUE(work.future.valid());
  EXPECT_THAT(work.future.BlockingGet(), IsOkAndHolds(1));
  EXPECT_FALSE(work.future.valid());
  EXPECT_DEATH(static_cast<void>(work.future.ready()), kConsumed);
  EXPECT_DEATH(work.future.Cancel(), kConsumed);
  EXPECT_DEATH(work.future.BlockingGet().IgnoreError(), kConsumed);
  EXPECT_DEATH(work.Take().Detach(), kConsumed);
  EXPECT_DEATH(static_cast<void>(work.Take().Then(Inline(), AddOne)),
               kConsumed);
  EXPECT_DEATH(work.Take().Finally(Inline(), [](auto) {}), kConsumed);
  EXPECT_DEATH(Async(Inline(), [&] { return work.Take(); }).Detach(),
               kConsumed);
}

TEST_F(MisuseDeathTest, AnEmptyPromiseSaysSo) {
  const Promise<int> empty;
  EXPECT_DEATH(empty.Set(1), "promise is empty");
  EXPECT_DEATH(empty.OnCancel([] {}), "promise is empty");
}

}  // namespace
}  // namespace erelong
