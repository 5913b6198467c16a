// Requests: their heirs, values, deadlines, queued stages and ends.

#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/call.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/context.h"
#include "erelong/futures/future.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/manual_clock.h"
#include "tests/explore/scenario.h"

namespace erelong::explore {
namespace {

constexpr absl::Duration kLimit = absl::Microseconds(100);
constexpr ContextKey<Tracked> kTracked;
constexpr ContextKey<Value> kNumber;

void Open(Pending& gate) { std::exchange(gate.promise, {}).Set(1); }

// Lets `fn` run once `gate` is open, under the caller's request.
template <typename Fn>
void After(Pending& gate, Fn fn) {
  gate.Take()
      .Then(Inline(), [fn](Value) { fn(); })
      .Finally(Inline(), [](const absl::Status&) {});
}

SCENARIO(Request, TwoSetsRaceWithFinally, 2) {
  std::optional<Pending> work;
  int values = 0;
  WithValue(kTracked, Tracked(values), [&] { work.emplace(); }).Detach();
  Promise<Value> copy = work->promise;
  Receiver receiver;
  bool first_won = false;
  bool second_won = false;
  Concurrently([&] { first_won = std::exchange(work->promise, {}).Set(1); },
               [&] { second_won = std::exchange(copy, {}).Set(2); },
               [&] { receiver.Receive(work->Take()); });
  Require(first_won != second_won && values == 0);
  Require(Holds(receiver.result(), first_won ? 1 : 2));
}

// A request that hides one of its parent's values cannot nest in that parent.
void UseAValueOnTwoThreads(const ContextKey<Value>& outer_key) {
  Pending first;
  Pending second;
  int values = 0;
  const auto use = [&] { Require(kTracked.Get() != nullptr && values == 1); };
  NewRequest()
      .With(kTracked, Tracked(values))
      .With(outer_key, 0)
      .Run([&] {
        After(first, use);
        return WithValue(kNumber, 1, [&] { After(second, use); });
      })
      .Detach();
  Concurrently([&] { Open(first); }, [&] { Open(second); });
  Require(values == 0);
}

SCENARIO(Request, AValueOutlivesItsUsersOnTwoThreads, 3) {
  static constexpr ContextKey<Value> kOther;
  UseAValueOnTwoThreads(kOther);
}

SCENARIO(Request, AValueOutlivesAnHeirThatHidesAnother, 3) {
  UseAValueOnTwoThreads(kNumber);
}

SCENARIO(Request, CancelReachesAnHeirThatIsStarting, 2) {
  Scope scope;
  Pending gate;
  std::optional<Pending> work;
  const auto start_heir = [&] {
    WithValue(kNumber, 1, [&] { work.emplace(); }).Detach();
  };
  scope.Run([&] { After(gate, start_heir); }).Detach();
  Concurrently([&] { Open(gate); }, [&] { scope.Cancel(); });
  Require(!work || work->promise.cancelled());
  work.reset();
  Require(scope.Join().ready());
}

SCENARIO(Request, AValueLeavesTheChainAsItsWorkEndsOrIsCancelled, 2) {
  Scope scope;
  Pending handed_over;
  Future<Value> started = handed_over.Take();
  std::optional<Pending> work;
  int values = 0;
  Receiver receiver;
  const auto start = [&] {
    return WithValue(kNumber, 1, [&] {
      work.emplace();
      Future<Value> future = work->Take();
      Open(handed_over);
      return future;
    });
  };
  Concurrently(
      [&] {
        receiver.Receive(scope.Run(
            [&] { return WithValue(kTracked, Tracked(values), start); }));
      },
      [&] {
        Require(started.BlockingGet().ok());
        scope.Cancel();
        Open(*work);
      });
  Require(Holds(receiver.result(), 1) && values == 0 && scope.Join().ready());
}

SCENARIO(Request, CancelReachesADeadlineThatHidesItsParent, 2) {
  ManualClock clock;
  Scope scope;
  Pending gate;
  std::optional<Pending> work;
  const auto start_heir = [&] {
    WithDeadline(kLimit, [&] { work.emplace(); }).Detach();
  };
  WithTimer(clock.timer(), [&] {
    return scope.Run([&] {
      return WithDeadline(2 * kLimit, [&] { After(gate, start_heir); });
    });
  }).Detach();
  Concurrently([&] { Open(gate); }, [&] { scope.Cancel(); });
  Require(!work || work->promise.cancelled());
  work.reset();
  Require(scope.Join().ready());
}

SCENARIO(Request, JoinWaitsForAnHeirAndItsValue, 2) {
  Scope scope;
  Pending first;
  Pending second;
  int values = 0;
  bool ran = false;
  const auto start_heir = [&] {
    WithValue(kTracked, Tracked(values), [&] {
      After(second, [&] { ran = true; });
    }).Detach();
  };
  scope.Run([&] { After(first, start_heir); }).Detach();
  Concurrently(
      [&] {
        Open(first);
        Open(second);
      },
      [&] { Require(scope.Join().BlockingGet().ok() && ran && values == 0); });
}

SCENARIO(Request, JoinWaitsForAHookThatOverlapsSet, 3) {
  Scope scope;
  std::optional<Pending> work;
  int hooks = 0;
  scope
      .Run([&] {
        work.emplace();
        work->promise.OnCancel([tracked = Tracked(hooks)] {});
      })
      .Detach();
  Receiver joined;
  joined.Receive(scope.Join().Then(Inline(), [&] { return Value{hooks}; }));
  Concurrently([&] { work->promise.Set(1); }, [&] { work->future.Cancel(); });
  Require(Holds(joined.result(), 0));
}

SCENARIO(Request, AHookIsAddedDuringSetAndCancel, 2) {
  std::optional<Pending> work;
  int values = 0;
  WithValue(kTracked, Tracked(values), [&] { work.emplace(); }).Detach();
  int hooks = 0;
  Concurrently([&] { work->promise.OnCancel([tracked = Tracked(hooks)] {}); },
               [&] { work->promise.Set(1); }, [&] { work->future.Cancel(); });
  Require(hooks == 0 && values == 0);
}

SCENARIO(Request, AScopesDestructorWaitsForItsCode, 2) {
  std::optional<Scope> scope(std::in_place);
  Pending gate;
  bool destroyed = false;
  scope->Run([&] { After(gate, [&] { Require(!destroyed); }); }).Detach();
  Concurrently([&] { Open(gate); },
               [&] {
                 scope.reset();
                 // It reports a thread that is too slow for its patience.
                 if (TakeUnhandledErrors() == 0) destroyed = true;
               });
}

SCENARIO(WithScope, EndsAfterTheLastOfItsWork, 3) {
  Pending gate;
  Pending work;
  Value runs = 0;
  Future<Value> future = WithScope([&] {
                           After(gate, [&] { ++runs; });
                           return work.Take();
                         }).Then(Inline(), [&](Value n) { return n + runs; });
  Concurrently([&] { Open(gate); }, [&] { Open(work); });
  Require(Holds(ResultOf(future), 2));
}

SCENARIO(WithScope, FailsAsItsWorkStartsMore, 2) {
  Pending gate;
  Pending work;
  bool ended = false;
  const auto start_more = [&] {
    WithValue(kNumber, 1, [] {
      Pending more;
      more.AnswerCancellation();
      return more.Take();
    }).Finally(Inline(), [&](const Result<Value>&) { Require(!ended); });
  };
  Future<Value> future =
      WithScope([&] {
        After(gate, start_more);
        return work.Take();
      }).Observe(Inline(), [&](const Result<Value>&) { ended = true; });
  Concurrently([&] { Open(gate); }, [&] { work.promise.Set(Failure()); });
  Require(IsFailure(ResultOf(future)));
}

SCENARIO(KeepUntilEnded, OutlastsTheLoserOfARace, 3) {
  Pending gate;
  Pending rival;
  int kept = 0;
  Future<Value> future = KeepUntilEnded(Tracked(kept), [&] {
    return Race(gate.Take().Then(Inline(), [&](Value) { return Value{kept}; }),
                rival.Take());
  });
  Concurrently([&] { Open(gate); }, [&] { Open(rival); });
  Require(Holds(ResultOf(future), 1) && kept == 0);
}

// Runs `fn` under a deadline, which ends when `work` does.
template <typename Fn>
Future<Value> Carry(ManualClock& clock, Pending& work, Fn fn) {
  return WithTimer(clock.timer(), [&] {
    return WithDeadline(kLimit, [&] {
      fn();
      return work.Take();
    });
  });
}

// Its limit is later than the carrier's, so it shares that timer entry.
void Ride(Pending& work, Receiver& receiver) {
  receiver.Receive(WithDeadline(2 * kLimit, [&] { return work.Take(); }));
}

bool GotOneOrTimedOut(const Receiver& receiver) {
  return Holds(receiver.result(), 1) || IsTimedOut(receiver.result());
}

SCENARIO(Deadline, ARiderExpiresThoughItsCarrierEnds, 2) {
  ManualClock clock;
  Pending outer;
  Pending inner;
  Receiver rider;
  Receiver carrier;
  carrier.Receive(Carry(clock, outer, [&] { Ride(inner, rider); }));
  Concurrently([&] { Open(outer); }, [&] { clock.Advance(kLimit); });
  clock.Advance(absl::ZeroDuration());
  Open(inner);
  Require(GotOneOrTimedOut(carrier) && IsTimedOut(rider.result()));
}

SCENARIO(Deadline, ARiderBoardsAsItsCarrierEnds, 2) {
  ManualClock clock;
  Pending gate;
  Pending outer;
  Pending inner;
  Receiver rider;
  Receiver carrier;
  carrier.Receive(
      Carry(clock, outer, [&] { After(gate, [&] { Ride(inner, rider); }); }));
  Concurrently([&] { Open(outer); }, [&] { Open(gate); });
  clock.Advance(kLimit);
  Open(inner);
  Require(GotOneOrTimedOut(carrier) && IsTimedOut(rider.result()));
}

SCENARIO(Deadline, ARiderAndItsCarrierEndAsTheyExpire, 1) {
  ManualClock clock;
  Pending outer;
  Pending inner;
  Receiver rider;
  Receiver carrier;
  carrier.Receive(Carry(clock, outer, [&] { Ride(inner, rider); }));
  Concurrently([&] { Open(outer); }, [&] { Open(inner); },
               [&] { clock.Advance(kLimit); });
  Require(GotOneOrTimedOut(rider));
  Require(GotOneOrTimedOut(carrier) && clock.timer().pending() == 0);
}

SCENARIO(Deadline, AnOuterTimeoutMarksTheWorkBeforeItsConsumerHears, 2) {
  ManualClock inner;
  ManualClock outer;
  Pending work;
  // The two cancellations meet here, short of the promise.
  work.future = WithValue(kNumber, 1, [&] { return work.Take(); });
  Future<Value> future = WithTimer(outer.timer(), [&] {
                           return Within(Carry(inner, work, [] {}), kLimit);
                         }).Observe(Inline(), [&](const Result<Value>&) {
    Require(work.promise.cancelled());
  });
  Concurrently([&] { inner.Advance(kLimit); }, [&] { outer.Advance(kLimit); });
  Require(IsTimedOut(ResultOf(future)));
}

// A stage that `gate` queues on a pool, in a request.
struct Queued {
  Queued() {
    future = WithValue(kTracked, Tracked(values), [this] {
      return gate.Take().Then(pool, [this, tracked = Tracked(captures)](
                                        Value n) { return runs += n; });
    });
  }

  // Ends the pool. The stage must have run just if it gave its value.
  Result<Value> Finish() {
    pool.Shutdown();
    Result<Value> result = ResultOf(future);
    Require(runs == (result.ok() ? 1 : 0) && captures == 0 && values == 0);
    Require(pool.stats().queued == 0);
    return result;
  }

  ThreadPool pool{{.threads = 1}};
  Pending gate;
  int values = 0;
  int captures = 0;
  Value runs = 0;
  Future<Value> future;
};

SCENARIO(Withdrawal, RacesWithTheWorker, 2) {
  Queued stage;
  Open(stage.gate);
  stage.future.Cancel();
  const Result<Value> result = stage.Finish();
  Require(Holds(result, 1) || IsCancelled(result));
}

SCENARIO(Withdrawal, RacesWithQueueing, 1) {
  Queued stage;
  Concurrently([&] { Open(stage.gate); }, [&] { stage.future.Cancel(); });
  const Result<Value> result = stage.Finish();
  Require(Holds(result, 1) || IsCancelled(result));
}

SCENARIO(Withdrawal, RacesWithShutdown, 1) {
  Queued stage;
  Open(stage.gate);
  Concurrently([&] { stage.future.Cancel(); }, [&] { stage.pool.Shutdown(); });
  const Result<Value> result = stage.Finish();
  Require(Holds(result, 1) || IsCancelled(result));
}

SCENARIO(Withdrawal, RacesWithARefusal, 2) {
  Queued stage;
  stage.pool.Shutdown();
  Concurrently([&] { Open(stage.gate); }, [&] { stage.future.Cancel(); });
  const Result<Value> result = stage.Finish();
  Require(absl::IsUnavailable(result.status()) || IsCancelled(result));
}

}  // namespace
}  // namespace erelong::explore
