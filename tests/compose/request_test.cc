// A request from its start to its end: what it holds, and for how long.

#include <array>
#include <functional>
#include <iterator>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/call.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/shared.h"
#include "erelong/futures/timeout.h"
#include "gmock/gmock.h"
#include "tests/compose/support.h"

namespace erelong {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::IsEmpty;
using ::testing::Property;

constexpr ContextKey<int> kId;
constexpr ContextKey<std::string> kUser;
constexpr ContextKey<std::shared_ptr<int>> kLease;

Future<void> Stubborn(absl::Duration time) {
  return Shield([time] { return Sleep(time); });
}

class RequestTest : public ComposeTest {
 protected:
  const std::shared_ptr<int> lease_ = std::make_shared<int>();
  Scope scope_;
};

TEST_F(RequestTest, TheBuilderSetsAScopeValuesAndADeadline) {
  const auto read = [] {
    return std::tuple(*kId.Get(), *kUser.Get(), CurrentDeadline().remaining());
  };
  const auto seen = NewRequest()
                        .In(scope_)
                        .With(kId, 1)
                        .With(kUser, "ann")
                        .With(kId, 2)
                        .Within(Ms(30))
                        .Run([&] { return Sleep(Ms(10)).Then(queue_, read); });
  EXPECT_THAT(scope_.Join(), Succeeds());
  EXPECT_TRUE(seen.ready());
  EXPECT_THAT(seen, SucceedsWith(FieldsAre(2, "ann", Ms(20))));
  EXPECT_THAT(NewRequest().In(scope_).Run([] { ADD_FAILURE() << "ran"; }),
              FailsWith(kUnavailable));
}

TEST_F(RequestTest, TheBuilderInheritsWhatItLeavesUnsetAndTimesOut) {
  const auto inner = [this] {
    return NewRequest().With(kUser, "bob").Run([this] {
      EXPECT_EQ(*kId.Get(), 1);
      return Produce();
    });
  };
  EXPECT_THAT(NewRequest().With(kId, 1).Within(Ms(5)).Run(inner),
              FailsWith(kDeadlineExceeded));
  EXPECT_THAT(Cancelled(), ElementsAre(0));
}

TEST_F(RequestTest, AValueThatIsShadowedIsFreedWhileTheInnerWorkGoesOn) {
  WithValue(kLease, lease_, [this] {
    std::ignore = WithValue(kLease, nullptr, [this] { Produce().Detach(); });
  }).Detach();
  EXPECT_EQ(lease_.use_count(), 1);
  Finish(0, 0);
}

// Deeper than requests nest, so both kinds of tie are on the way.
TEST_F(RequestTest, AScopeAndItsValuesReachThroughAnyNumberOfOthers) {
  static constexpr std::array<ContextKey<int>, 20> kKeys;
  std::function<void(int, int)> descend = [&](int level, int depth) {
    if (level < depth) {
      WithValue(kKeys[level], level, [&] {
        descend(level + 1, depth);
      }).Detach();
      return;
    }
    for (int i = 0; i < depth; ++i) EXPECT_EQ(*kKeys[i].Get(), i);
    Produce().Detach();
  };
  for (int depth = 0; depth < std::ssize(kKeys); ++depth) {
    scope_.Run([&] { descend(0, depth); }).Detach();
  }
  scope_.Cancel();
  EXPECT_EQ(Cancelled().size(), kKeys.size());
  const Future<void> joined = scope_.Join();
  for (int i = 0; i < std::ssize(kKeys); ++i) {
    EXPECT_FALSE(joined.ready());
    Finish(i, 0);
  }
  EXPECT_TRUE(joined.ready());
}

TEST_F(RequestTest, ADeadlineInsideAShieldIsStillShieldedAndJoined) {
  const auto inner = [this] {
    WithDeadline(Ms(5), [this] {
      return Produce();
    }).Finally(Inline(), [](const absl::StatusOr<int>&) {});
  };
  scope_.Run([&] { return Shield(inner); }).Detach();
  scope_.Cancel();
  const Future<void> joined = scope_.Join();
  EXPECT_THAT(Cancelled(), IsEmpty());
  EXPECT_FALSE(joined.ready());
  Finish(0, 0);
  EXPECT_TRUE(joined.ready());
}

TEST_F(RequestTest, AValueAroundACallLastsUntilItEndsAndPassesACancelOn) {
  Future<int> call = WithValue(kLease, lease_, [this] { return Produce(); });
  call.Cancel();
  EXPECT_THAT(Cancelled(), ElementsAre(0));
  EXPECT_EQ(lease_.use_count(), 2);
  Finish(0, 7);
  EXPECT_EQ(lease_.use_count(), 1);
  EXPECT_THAT(call, SucceedsWith(7));
}

TEST_F(RequestTest, WorkWithoutContextIsFreeOfTheRequest) {
  const auto request = [this] {
    SavedContext().Run([this] { return Produce(); }).Detach();
    WithoutContext([this] { return Produce(); }).Detach();
  };
  NewRequest().In(scope_).With(kLease, lease_).Run(request).Detach();
  EXPECT_EQ(lease_.use_count(), 1);
  scope_.Cancel();
  EXPECT_TRUE(scope_.Join().ready());
  EXPECT_THAT(Cancelled(), IsEmpty());
  Finish(0, 0);
  Finish(1, 0);
}

TEST_F(RequestTest, AScopeCancelsRoundsWithoutContextThatItsRunReturned) {
  std::function<Future<void>()> round = [&] {
    return Sleep(Ms(1)).Then(queue_, round);
  };
  const Future<void> rounds = scope_.Run([&] { return WithoutContext(round); });
  simulation_.Advance(Ms(5));
  EXPECT_THAT(scope_.Shutdown(Ms(5)), Succeeds());
  EXPECT_THAT(rounds, FailsWith(kCancelled));
}

TEST_F(RequestTest, ASharedQueryOutlivesItsCallerAndNotItsLastConsumer) {
  SharedFuture<int> query;
  const auto first = WithDeadline(Ms(1), [&] {
    query = Share(WithoutContext([this] { return Produce(); }));
    return query.future();
  });
  EXPECT_THAT(first, FailsWith(kDeadlineExceeded));
  EXPECT_THAT(Cancelled(), IsEmpty());
  query = {};
  EXPECT_THAT(Cancelled(), ElementsAre(0));
}

TEST_F(RequestTest, ALaterDeadlineArmsNoTimerAndStillEndsDetachedWork) {
  Future<int> first;
  Future<int> second;
  const auto nested = [this] {
    return WithDeadline(Ms(50), [this] { return Produce(); });
  };
  const Future<void> outer = WithDeadline(Ms(20), [&] {
    first = nested();
    return Sleep(Ms(1)).Then(queue_, [&] {
      second = nested();
      return Produce().Then(Inline(), [](int) {});
    });
  });
  simulation_.Advance(Ms(2));
  EXPECT_EQ(simulation_.timer().pending(), 1);
  Finish(2, 0);
  EXPECT_THAT(outer, Succeeds());
  EXPECT_THAT(first, FailsWith(kDeadlineExceeded));
  EXPECT_THAT(second, FailsWith(kDeadlineExceeded));
  EXPECT_EQ(simulation_.elapsed(), Ms(20));
}

TEST_F(RequestTest, ALaterDeadlineFiresWhileTheEnclosingFunctionWaitsForIt) {
  const auto wait = [this] {
    return WithDeadline(Ms(50), [this] { return Produce(); }).BlockingGet();
  };
  EXPECT_THAT(WithDeadline(Ms(20), wait), FailsWith(kDeadlineExceeded));
  EXPECT_EQ(simulation_.elapsed(), Ms(20));
}

TEST_F(RequestTest, APartOfTheBudgetCanBeKeptBackForAPartialPage) {
  const auto search = [this] {
    const auto ask = [](absl::Duration latency) {
      return WithDeadline(AllBut(Ms(10)), [=] { return Sleep(latency); });
    };
    return AllSettled(ask(Ms(5)), ask(Ms(200))).Then(queue_, [](auto shards) {
      return std::pair(std::get<0>(shards).ok(), std::get<1>(shards).ok());
    });
  };
  EXPECT_THAT(WithDeadline(Ms(100), search),
              SucceedsWith(std::pair(true, false)));
  EXPECT_EQ(simulation_.elapsed(), Ms(90));
}

TEST_F(RequestTest, CapturesLastUntilTheFutureIsCompleteWhateverItsShape) {
  for (const bool one_more_stage : {false, true}) {
    const auto inner = [=] {
      auto chain = Sleep(Ms(1)).Then(Inline(), [] { return Sleep(Ms(5)); });
      return one_more_stage ? std::move(chain).Then(Inline(), [] {})
                            : std::move(chain);
    };
    const auto staged = Async(Inline(), [guard = lease_, inner] {
                          return inner();
                        }).Then(Inline(), [] {});
    const auto called = WithValue(kId, 1, [guard = lease_, inner] {
                          return inner();
                        }).Then(Inline(), [] {});
    simulation_.Advance(Ms(3));
    EXPECT_EQ(lease_.use_count(), 3);
    simulation_.Advance(Ms(3));
    EXPECT_EQ(lease_.use_count(), 1);
  }
}

// Each wraps one round in something that has a context.
using Wrap = std::function<Future<void>(Scope&, std::function<Future<void>()>)>;

class RoundsTest : public RequestTest,
                   public testing::WithParamInterface<Wrap> {
 protected:
  static constexpr int kRounds = Scaled(40'000);

  Future<void> Round() {
    return GetParam()(scope_, [this] {
      return Sleep(Ms(1)).Then(Inline(), [this] {
        if (++rounds_ == kRounds) {
          grew_ = memory_.GrewWith(kRounds);
        } else if (detaches_) {
          Round().Detach();
        } else {
          return Round();
        }
        return Ready();
      });
    });
  }

  void ExpectConstantMemory() {
    Round().Detach();
    simulation_.Advance(absl::InfiniteDuration());
    EXPECT_EQ(rounds_, kRounds);
    EXPECT_FALSE(grew_);
  }

  const MemoryWatch memory_;
  bool detaches_ = false;
  bool grew_ = true;
  int rounds_ = 0;
};

TEST_P(RoundsTest, ThatReturnTheNextPileNothingUp) { ExpectConstantMemory(); }

TEST_P(RoundsTest, ThatDetachTheNextPileNothingUp) {
  detaches_ = true;
  ExpectConstantMemory();
}

INSTANTIATE_TEST_SUITE_P(
    , RoundsTest,
    testing::Values(
        Wrap([](Scope&, auto round) { return WithValue(kId, 1, round); }),
        Wrap([](Scope&, auto round) { return Shield(round); }),
        Wrap([](Scope&, auto round) { return WithoutContext(round); }),
        Wrap([](Scope& scope, auto round) {
          return scope.Run([round] {
            return WithValue(kId, 1,
                             [round] { return WithValue(kUser, "a", round); });
          });
        })));

TEST_F(RequestTest, WithScopeWaitsForEverythingAndKeepsItsFunction) {
  const Future<int> result = WithScope([guard = lease_] {
    Stubborn(Ms(30)).Detach();
    WithValue(kId, 1, [] { return Sleep(Ms(40)); }).Detach();
    return WithinOr(Stubborn(Ms(20)), Ms(1)).Then(Inline(), [] { return 7; });
  });
  simulation_.Advance(Ms(39));
  EXPECT_THAT(result, IsPending());
  EXPECT_EQ(lease_.use_count(), 2);
  EXPECT_THAT(result, SucceedsWith(7));
  EXPECT_EQ(lease_.use_count(), 1);
}

Future<void> Nest(int depth, Executor executor) {
  return WithScope([=] {
    if (depth == 0) return Sleep(absl::Hours(1));
    Async(executor, [=] { return Nest(depth - 1, executor); }).Detach();
    return Ready();
  });
}

TEST_F(RequestTest, ScopesNestInLinearTimeAndConstantStack) {
  Future<void> nest = Nest(Scaled(50'000), queue_);
  simulation_.RunUntilIdle();
  nest.Cancel();
  EXPECT_THAT(nest, Succeeds());
  EXPECT_EQ(simulation_.elapsed(), absl::ZeroDuration());
}

TEST_F(RequestTest, ARoundKeepsItsOwnCapturesWhileEarlierOnesGo) {
  int rounds = 0;
  std::function<Future<void>()> round = [&] {
    if (++rounds == 5) return Ready();
    auto own = std::make_shared<int>();
    return WithValue(kId, 1, [&, own, weak = std::weak_ptr(own)] {
      return Sleep(Ms(1)).Then(queue_, [&, weak] {
        return Sleep(Ms(1)).Then(queue_, [&, weak] {
          EXPECT_EQ(weak.use_count(), 1);
          return round();
        });
      });
    });
  };
  EXPECT_THAT(round().Then(Inline(), [] {}), Succeeds());
}

TEST_F(RequestTest, WithScopeCancelsItsWorkWhenItFailsOrIsCancelled) {
  const Future<void> failed = WithScope([this] {
    Produce().Detach();
    return Boom();
  });
  Future<void> cancelled = WithScope([this] { Produce().Detach(); });
  EXPECT_THAT(Cancelled(), ElementsAre(0));
  cancelled.Cancel();
  EXPECT_THAT(Cancelled(), ElementsAre(0, 1));
  EXPECT_THAT(failed, IsPending());
  EXPECT_THAT(cancelled, IsPending());
  Finish(0, producers_[0].reason);
  Finish(1, producers_[1].reason);
  EXPECT_THAT(failed, FailsWith(kDataLoss));
  EXPECT_TRUE(cancelled.ready());
}

TEST_F(RequestTest, ShutdownCancelsWhatOutlastsItsGraceAndWaitsForThat) {
  const Future<void> quick = scope_.Run([] { return Sleep(Ms(10)); });
  const Future<void> slow = scope_.Run([] {
    return Sleep(absl::Hours(1)).Handle(Inline(), [](const absl::Status&) {
      return Stubborn(Ms(5));
    });
  });
  EXPECT_THAT(scope_.Shutdown(Ms(50)), Succeeds());
  EXPECT_EQ(simulation_.elapsed(), Ms(55));
  EXPECT_THAT(quick, Succeeds());
  EXPECT_TRUE(slow.ready());
}

TEST_F(RequestTest, KeepUntilEndedHoldsItsObjectForAbandonedWorkOnly) {
  const auto call = [this] {
    Produce().Detach();
    return scope_.Run([this] { return Within(Produce(), Ms(1)); });
  };
  EXPECT_THAT(KeepUntilEnded(lease_, call), FailsWith(kDeadlineExceeded));
  EXPECT_EQ(lease_.use_count(), 2);
  Finish(1, 0);
  EXPECT_EQ(lease_.use_count(), 1);
  Finish(0, 0);
}

TEST_F(RequestTest, KeepUntilEndedWaitsForAShieldInsideAValue) {
  const auto stubborn = [] { return Stubborn(Ms(10)); };
  const Future<void> late = KeepUntilEnded(
      lease_, [&] { return Within(WithValue(kId, 1, stubborn), Ms(1)); });
  EXPECT_THAT(late, FailsWith(kDeadlineExceeded));
  EXPECT_EQ(lease_.use_count(), 2);
  simulation_.Advance(Ms(10));
  EXPECT_EQ(lease_.use_count(), 1);
}

TEST_F(RequestTest, AFunctionIsToldThatItsDeadlineHasPassedBeforeItReturns) {
  const auto crunch = [this] {
    while (CurrentCancelReason().ok()) simulation_.Advance(Ms(1));
    return Shield(CurrentCancelReason);
  };
  EXPECT_THAT(WithDeadline(Ms(5), crunch), Succeeds());
  EXPECT_EQ(simulation_.elapsed(), Ms(5));
}

// Its work uses its other members after it has been cancelled.
struct Service {
  Future<void> Serve() {
    (co_await Sleep(absl::Hours(1))).IgnoreError();
    co_await Try(Stubborn(Ms(1)));
    *log = name;
  }

  std::string* log;
  const std::string name = std::string(40, 's');
  Scope scope = {};
};

TEST_F(RequestTest, AScopesDestructorWaitsForItsCode) {
  std::string log;
  auto service = std::make_unique<Service>(&log);
  service->scope.Run([&] { return service->Serve(); }).Detach();
  service.reset();
  EXPECT_EQ(log.size(), 40U);
}

TEST_F(RequestTest, WhereItCannotWaitTheDestructorReportsTheLines) {
  auto scope = std::make_unique<Scope>();
  scope->Run([this] { Produce().Finally(queue_, [](const Result<int>&) {}); })
      .Detach();
  EXPECT_THAT(Async(queue_, [&] { scope.reset(); }), Succeeds());
  EXPECT_THAT(unhandled_.Take(),
              ElementsAre(Property(&absl::Status::message,
                                   ContainsRegex("request_test.cc:[0-9]+"))));
  Finish(0, 0);
}

using RealRequestTest = CheckedTest;

TEST_F(RealRequestTest, AScopesDestructorWaitsOnAPoolOfOneThread) {
  ThreadPool pool({.threads = 1});
  std::string log;
  const auto life = [&] {
    Service service{&log};
    service.scope.Run([&] { return service.Serve(); }).Detach();
  };
  EXPECT_TRUE(Async(pool, life).BlockingGet().ok());
  EXPECT_EQ(log.size(), 40U);
}

TEST_F(RealRequestTest, AStopOnThePoolsOwnThreadWaitsForTheRequests) {
  ThreadPool pool({.threads = 1});
  Scope scope;
  int finished = 0;
  const auto stop = [&] {
    for (int i = 0; i < 100; ++i) {
      scope.Run([&] { return Async(pool, [&] { ++finished; }); }).Detach();
    }
    scope.Shutdown(absl::Hours(1)).BlockingGet().IgnoreError();
    return finished;
  };
  EXPECT_EQ(Async(pool, stop).BlockingGet().value_or(0), 100);
}

TEST_F(RealRequestTest, JoinWaitsForACancelHookThatIsStillRunning) {
  Scope scope;
  Gate gate;
  Promise<void> promise;
  const auto start = [&] {
    Future<void> future;
    std::tie(promise, future) = MakePromise<void>();
    promise.OnCancel([&] { gate.Block(); });
    return Within(std::move(future), absl::Microseconds(1));
  };
  ThreadPool pool({.threads = 1});
  Future<void> timed = Async(pool, [&] { return scope.Run(start); });
  gate.WaitUntilReached();
  promise.Set();
  Future<void> joined = scope.Join();
  EXPECT_FALSE(joined.ready());
  gate.Open();
  EXPECT_TRUE(joined.BlockingGet().ok());
  timed.BlockingGet().IgnoreError();
}

}  // namespace
}  // namespace erelong
