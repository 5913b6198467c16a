// What follows a request: values, deadlines, shields and scopes.

#include "erelong/futures/scope.h"

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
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

using ContextTest = ComposeTest;
using DeadlineTest = ComposeTest;

constexpr ContextKey<std::string> kUser;
constexpr ContextKey<std::string> kTenant;

std::string User() { return kUser.Get() != nullptr ? *kUser.Get() : "nobody"; }
absl::Duration Remaining() { return CurrentDeadline().remaining(); }

TEST_F(ContextTest, AValueFollowsStagesAndEndsWithItsFunction) {
  const Future<std::string> seen = WithValue(kUser, "ann", [this] {
    return Sleep(Ms(1)).Then(queue_, [this] { return Async(queue_, User); });
  });
  EXPECT_EQ(kUser.Get(), nullptr);
  EXPECT_THAT(seen, SucceedsWith("ann"));
}

TEST_F(ContextTest, TheInnermostValueOfEachKeyCounts) {
  const auto read = [] { return User() + "@" + *kTenant.Get(); };
  const auto as_bob_then_as_before = [&] {
    return All(WithValue(kUser, "bob", read), Async(queue_, read));
  };
  EXPECT_THAT(
      WithValue(kUser, "ann",
                [&] { return WithValue(kTenant, "x", as_bob_then_as_before); }),
      SucceedsWith(FieldsAre("bob@x", "ann@x")));
}

TEST_F(ContextTest, AStageSeesWhoAttachedItNotWhoCompletesIt) {
  const auto read = [](int) { return User(); };
  const auto outside = Produce().Then(Inline(), read);
  const auto inside =
      WithValue(kUser, "ann", [&] { return Produce().Then(Inline(), read); });
  const auto completer = WithValue(kUser, "bob", [this] {
    for (const Producer& producer : producers_) producer.promise.Set(0);
    return User();
  });
  EXPECT_THAT(outside, SucceedsWith("nobody"));
  EXPECT_THAT(inside, SucceedsWith("ann"));
  EXPECT_THAT(completer, SucceedsWith("bob"));
}

TEST_F(ContextTest, ConsumersOfAShareKeepTheirOwnValues) {
  const SharedFuture<void> shared =
      Share(WithValue(kUser, "ann", [] { return Sleep(Ms(1)); }));
  const auto consume = [&] { return shared.future().Then(Inline(), User); };
  EXPECT_THAT(All(WithValue(kUser, "bob", consume), consume()),
              SucceedsWith(FieldsAre("bob", "nobody")));
}

TEST_F(ContextTest, ACoroutineKeepsItsCallersValuesAndItsPointerToThem) {
  const auto body = [this]() -> Future<std::string> {
    const std::string* before = kUser.Get();
    co_await Try(WithValue(kUser, "bob", [] { return Sleep(Ms(1)); }));
    co_await SwitchTo(queue_);
    co_return *before + User();
  };
  EXPECT_THAT(WithValue(kUser, "ann", body), SucceedsWith("annann"));
}

TEST_F(ContextTest, AValueLivesAsLongAsWorkThatCanSeeIt) {
  static constexpr ContextKey<std::shared_ptr<int>> kLease;
  const auto lease = std::make_shared<int>();
  const Future<void> started = WithValue(kLease, lease, [this] {
    Produce().Finally(queue_, [](const Result<int>&) {});
  });
  EXPECT_EQ(lease.use_count(), 2);
  Finish(0, 0);
  EXPECT_EQ(lease.use_count(), 1);
}

TEST_F(ContextTest, ASavedContextCarriesValuesAndDeadlineThroughACallback) {
  SavedContext saved;
  WithDeadline(Ms(10), [&] {
    return WithValue(kUser, "ann", [&] { saved = SavedContext::Current(); });
  }).Detach();
  const auto read = [&] {
    saved = {};
    return All(Async(queue_, User), Ready(Remaining()));
  };
  EXPECT_THAT(WithValue(kUser, "bob", [&] { return saved.Run(read); }),
              SucceedsWith(FieldsAre("ann", Ms(10))));
}

TEST_F(DeadlineTest, NestedDeadlinesKeepTheEarliest) {
  const auto nest = [](absl::Duration outer, absl::Duration inner) {
    return WithDeadline(outer, [=] { return WithDeadline(inner, Remaining); });
  };
  EXPECT_THAT(nest(Ms(10), Ms(50)), SucceedsWith(Ms(10)));
  EXPECT_THAT(nest(Ms(50), Ms(10)), SucceedsWith(Ms(10)));
}

TEST_F(DeadlineTest, DetachedWorkDoesNotStartLate) {
  Future<void> late;
  WithDeadline(Ms(10), [&] {
    late = Sleep(Ms(20)).Then(Inline(), [this] {
      return Async(queue_, [] { ADD_FAILURE() << "started late"; });
    });
  }).Detach();
  EXPECT_THAT(late, FailsWith(kDeadlineExceeded));
}

TEST_F(DeadlineTest, AFallbackAttachedOutsideIsUnaffected) {
  const auto fallback = [this](const absl::Status&) {
    return Async(queue_, [] { return 7; });
  };
  EXPECT_THAT(WithDeadline(Ms(10), [this] { return Produce(); })
                  .Recover(queue_, fallback),
              SucceedsWith(7));
}

TEST_F(DeadlineTest, AShieldDropsTheDeadlineAndKeepsTheValues) {
  const auto read = [] { return std::pair(User(), Remaining()); };
  const auto timed = [&] {
    return WithDeadline(Ms(1), [&] { return Shield(read); });
  };
  EXPECT_THAT(WithValue(kUser, "ann", timed),
              SucceedsWith(FieldsAre("ann", absl::InfiniteDuration())));
}

class ScopeTest : public ComposeTest {
 protected:
  Future<int> ProduceIn(Scope& scope) {
    return scope.Run([this] { return Produce(); });
  }

  Scope scope_;
};

TEST_F(ScopeTest, AnIdleScopeJoinsAtOnceAndAgain) {
  EXPECT_THAT(scope_.Run([] { return 7; }), SucceedsWith(7));
  EXPECT_TRUE(scope_.Join().ready());
  EXPECT_THAT(scope_.Join(), Succeeds());
}

TEST_F(ScopeTest, JoinWaitsForEveryRunAndRefusesNewOnes) {
  const Future<int> first = ProduceIn(scope_);
  const Future<int> second = ProduceIn(scope_);
  const Future<void> joined = scope_.Join();
  EXPECT_THAT(scope_.Run([] { ADD_FAILURE() << "ran"; }),
              FailsWith(kUnavailable, HasSubstr("closed")));
  Finish(0, 1);
  EXPECT_THAT(joined, IsPending());
  Finish(1, 2);
  EXPECT_THAT(joined, Succeeds());
  EXPECT_THAT(second, SucceedsWith(2));
}

TEST_F(ScopeTest, CountsDetachedWorkAndWhatThatStartsAfterJoin) {
  scope_
      .Run([this] {
        Sleep(Ms(5)).Finally(
            queue_, [](const absl::Status&) { Sleep(Ms(5)).Detach(); });
      })
      .Detach();
  EXPECT_THAT(scope_.Join(), Succeeds());
  EXPECT_EQ(simulation_.elapsed(), Ms(10));
}

TEST_F(ScopeTest, CountsAPromiseUntilItIsSetThoughItsFutureIsKept) {
  Future<int> escaped;
  scope_.Run([&] { escaped = Produce(); }).Detach();
  const Future<void> joined = scope_.Join();
  EXPECT_THAT(joined, IsPending());
  Finish(0, 7);
  EXPECT_THAT(joined, Succeeds());
  EXPECT_THAT(escaped, SucceedsWith(7));
}

TEST_F(ScopeTest, JoinWaitsForWorkThatATimeoutAbandoned) {
  EXPECT_THAT(scope_.Run([this] { return Within(Produce(), Ms(1)); }),
              FailsWith(kDeadlineExceeded));
  const Future<void> joined = scope_.Join();
  EXPECT_THAT(joined, IsPending());
  Finish(0, 0);
  EXPECT_THAT(joined, Succeeds());
}

TEST_F(ScopeTest, JoinComesAfterCapturesAndLocalsAreDestroyed) {
  const auto value = std::make_shared<int>();
  scope_
      .Run([value]() -> Future<void> {
        const auto read = [value] {};
        co_await Try(Sleep(Ms(1)).Then(Inline(), read));
      })
      .Detach();
  EXPECT_THAT(scope_.Join().Then(Inline(), [&] { return value.use_count(); }),
              SucceedsWith(1));
}

TEST_F(ScopeTest, CancelReachesAllItsWorkAndNoOther) {
  const Future<int> outside = Produce();
  Future<int> inside =
      ProduceIn(scope_).Recover(queue_, [](const absl::Status&) { return 7; });
  scope_.Run([this] { All(Produce(2)).Detach(); }).Detach();
  scope_.Cancel(absl::AbortedError("stop"));
  EXPECT_THAT(Cancelled(), ElementsAre(1, 2, 3));
  EXPECT_EQ(producers_[1].reason, absl::AbortedError("stop"));
  Finish(1, producers_[1].reason);
  EXPECT_THAT(inside, SucceedsWith(7));
  EXPECT_THAT(scope_.Run([] { ADD_FAILURE() << "ran"; }),
              FailsWith(kAborted, "stop"));
}

TEST_F(ScopeTest, WorkThatStartsAfterCancelIsCancelledAndStaysQuiet) {
  scope_
      .Run([this] {
        Sleep(absl::Hours(1)).Finally(queue_, [this](const absl::Status&) {
          Produce().Detach();
          Async(queue_, [] { ADD_FAILURE() << "ran"; }).Detach();
        });
      })
      .Detach();
  scope_.Cancel();
  simulation_.RunUntilIdle();
  EXPECT_THAT(Cancelled(), ElementsAre(0));
  Finish(0, producers_[0].reason);
  EXPECT_THAT(scope_.Join(), Succeeds());
}

TEST_F(ScopeTest, WhatAFinallyReturnsOrThrowsAfterCancelIsReported) {
  const auto fail = [](const absl::Status&) -> absl::Status { return Boom(); };
  const auto pass_on = [](absl::Status reason) { return reason; };
  const auto fail_later = [](const absl::Status&) -> Future<void> {
    (co_await Sleep(Ms(1))).IgnoreError();
    co_await Try(Boom());
  };
  scope_
      .Run([&] {
        Sleep(Ms(1)).Finally(queue_, fail);
        Sleep(Ms(1)).Finally(queue_, pass_on);
        Sleep(Ms(1)).Finally(queue_, fail_later);
#ifdef __cpp_exceptions
        Sleep(Ms(1)).Finally(queue_, [](const absl::Status&) -> absl::Status {
          throw std::runtime_error("thrown");
        });
#else
        Sleep(Ms(1)).Finally(queue_, fail);
#endif
      })
      .Detach();
  scope_.Cancel();
  EXPECT_THAT(scope_.Join(), Succeeds());
  EXPECT_THAT(unhandled_.Take(), testing::SizeIs(3));
}

TEST_F(ScopeTest, ShieldedWorkIsCountedButNotCancelled) {
  scope_.Run([this] { std::ignore = Shield([this] { return Produce(); }); })
      .Detach();
  scope_.Cancel();
  const Future<void> joined = scope_.Join();
  EXPECT_THAT(Cancelled(), IsEmpty());
  EXPECT_THAT(joined, IsPending());
  Finish(0, 0);
  EXPECT_THAT(joined, Succeeds());
}

TEST_F(ScopeTest, ARunInsideAShieldIsCancelledByItsOwnScope) {
  const auto shielded = [this] {
    return Shield([this] { return ProduceIn(scope_); });
  };
  const Future<int> work = scope_.Run(shielded);
  scope_.Cancel();
  EXPECT_THAT(Cancelled(), ElementsAre(0));
  Finish(0, 0);
}

TEST_F(ScopeTest, AnOuterScopeCountsAndCancelsAnInnerOnesWork) {
  Scope inner;
  const Future<int> only_inner = ProduceIn(inner);
  scope_.Run([&] { inner.Run([this] { Produce().Detach(); }).Detach(); })
      .Detach();
  scope_.Cancel();
  EXPECT_THAT(Cancelled(), ElementsAre(1));
  const Future<void> joined = scope_.Join();
  EXPECT_THAT(joined, IsPending());
  Finish(1, 0);
  EXPECT_THAT(joined, Succeeds());
  EXPECT_THAT(inner.Join(), IsPending());
}

TEST_F(ScopeTest, CancellingAnInnerScopeLeavesTheOuterOneAlone) {
  const Future<int> work = scope_.Run([this]() -> Future<int> {
    Scope inner;
    ProduceIn(inner).Detach();
    inner.Cancel();
    co_await Try(inner.Join());
    co_return co_await Produce();
  });
  Finish(0, producers_[0].reason);
  EXPECT_THAT(Cancelled(), ElementsAre(0));
  Finish(1, 7);
  EXPECT_THAT(work, SucceedsWith(7));
}

TEST_F(ScopeTest, ACancelledCoroutineWaitsForItsScopeThroughAShield) {
  const auto body = [this]() -> Future<void> {
    ProduceIn(scope_).Detach();
    co_await Try(Shield([this] { return scope_.Join(); }));
  };
  Future<void> work = body();
  work.Cancel();
  simulation_.RunUntilIdle();
  EXPECT_THAT(work, IsPending());
  Finish(0, 0);
  EXPECT_THAT(work, Succeeds());
}

TEST_F(ScopeTest, DestructionCancelsAPromiseWithoutWaitingAndJoinOutlivesIt) {
  std::optional<Scope> scope(std::in_place);
  ProduceIn(*scope).Detach();
  const Future<void> joined = scope->Join();
  scope.reset();
  EXPECT_THAT(Cancelled(), ElementsAre(0));
  EXPECT_THAT(joined, IsPending());
  Finish(0, producers_[0].reason);
  EXPECT_THAT(joined, Succeeds());
}

TEST_F(ScopeTest, AHookOrAJoinHandlerMayDestroyTheScope) {
  auto scope = std::make_unique<Scope>();
  ProduceIn(*scope).Detach();
  producers_[0].promise.OnCancel([&] { scope.reset(); });
  scope->Cancel();
  EXPECT_EQ(scope, nullptr);

  scope = std::make_unique<Scope>();
  ProduceIn(*scope).Detach();
  scope->Join().Then(Inline(), [&] { scope.reset(); }).Detach();
  Finish(1, 0);
  EXPECT_EQ(scope, nullptr);
}

TEST_F(ScopeTest, AGracefulStopLetsQuickWorkFinishAndCancelsTheRest) {
  const Future<void> quick = scope_.Run([] { return Sleep(Ms(10)); });
  const Future<void> slow = scope_.Run([] { return Sleep(absl::Hours(1)); });
  EXPECT_THAT(Within(scope_.Join(), Ms(50)), FailsWith(kDeadlineExceeded));
  EXPECT_THAT(quick, Succeeds());
  EXPECT_THAT(slow, IsPending());
  scope_.Cancel();
  EXPECT_THAT(scope_.Join(), Succeeds());
  EXPECT_THAT(slow, FailsWith(kCancelled));
  EXPECT_EQ(simulation_.elapsed(), Ms(50));
}

TEST_F(ScopeTest, JoinFromItsOwnWorkFailsInsteadOfHanging) {
  const auto join = [this] { return scope_.Join(); };
  EXPECT_THAT(scope_.Run([&] { return Async(queue_, join); }),
              FailsWith(kFailedPrecondition, HasSubstr("own work")));
  EXPECT_THAT(scope_.Run([&] { return Shield(join); }),
              FailsWith(kFailedPrecondition));
}

TEST_F(ScopeTest, ARunThatStartsItsSuccessorPilesNothingUpAndEndsAtJoin) {
  constexpr int kRounds = Scaled(200'000);
  const MemoryWatch memory;
  int rounds = 0;
  std::function<void()> accept = [&] {
    ++rounds;
    Sleep(Ms(1)).Then(Inline(), [&] { return scope_.Run(accept); }).Detach();
  };
  scope_.Run(accept).Detach();
  simulation_.Advance(Ms(kRounds - 1));
  EXPECT_FALSE(memory.GrewWith(kRounds));
  EXPECT_THAT(scope_.Join(), Succeeds());
  EXPECT_EQ(rounds, kRounds);
  EXPECT_THAT(unhandled_.Take(), ElementsAre(testing::Property(
                                     &absl::Status::code, kUnavailable)));
}

TEST_F(ScopeTest, ASavedContextCountsAsWorkAndAnEmptyOneLeavesTheScope) {
  SavedContext saved;
  scope_
      .Run([&] {
        saved = SavedContext::Current();
        SavedContext().Run([this] { Produce().Detach(); }).Detach();
      })
      .Detach();
  scope_.Cancel();
  const Future<void> joined = scope_.Join();
  EXPECT_THAT(joined, IsPending());
  saved = {};
  EXPECT_THAT(joined, Succeeds());
  EXPECT_THAT(Cancelled(), IsEmpty());
}

TEST_F(ScopeTest, CancelLeavesAShareToItsConsumersOutside) {
  const SharedFuture<int> shared = Share(Produce());
  const Future<int> inside = scope_.Run([&] { return shared.future(); });
  scope_.Cancel();
  EXPECT_THAT(inside, FailsWith(kCancelled));
  EXPECT_THAT(scope_.Join(), Succeeds());
  EXPECT_THAT(Cancelled(), IsEmpty());
}

#ifdef __cpp_exceptions
TEST_F(ScopeTest, ARunThatThrowsFailsAndLeavesTheScope) {
  EXPECT_THAT(scope_.Run([] { throw std::runtime_error("thrown"); }),
              FailsWith(kUnknown, "thrown"));
  EXPECT_THAT(scope_.Join(), Succeeds());
}
#endif

}  // namespace
}  // namespace erelong
