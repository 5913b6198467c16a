// A coroutine gives up on work that uses one of its locals. To go on too early
// is a data race on that local, or a use after free.

#include <source_location>
#include <tuple>
#include <utility>

#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/request/loan.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/manual_clock.h"
#include "tests/explore/scenario.h"

namespace erelong::explore {
namespace {

constexpr absl::Duration kLimit = absl::Microseconds(100);

struct Local {
  Value Use() {
    Require(lent);
    return ++uses;
  }

  bool lent = true;
  Value uses = 0;
};

// Awaits `start(local)`, and then takes the local back.
template <typename Start>
Future<Value> Lend(Start start) {
  co_await SwitchTo(Inline());
  Local local;
  const Result<Value> result = co_await start(local);
  local.lent = false;
  co_return result;
}

template <typename Start>
Future<Value> LendOn(ManualClock& clock, Start start) {
  return WithTimer(clock.timer(), [&] { return Lend(start); });
}

Future<Value> UseInAStage(Local& local, Pending& gate) {
  return gate.Take().Then(Inline(), [&local](Value) { return local.Use(); });
}

Future<Value> UseInACoroutine(Local& local, Future<Value> gate) {
  co_await SwitchTo(Inline());
  const Result<Value> ignored = co_await std::move(gate);
  co_return local.Use();
}

void Open(Pending& gate) { std::exchange(gate.promise, {}).Set(0); }

void RequireUsedOrTimedOut(Future<Value>& future) {
  const Result<Value> result = ResultOf(future);
  Require(Holds(result, 1) || IsTimedOut(result));
}

SCENARIO(Borrow, ATimeoutRacesWithAStageThatStarts, 2) {
  ManualClock clock;
  Pending gate;
  Future<Value> future = LendOn(clock, [&](Local& local) {
    return Within(UseInAStage(local, gate), kLimit);
  });
  Concurrently([&] { Open(gate); }, [&] { clock.Advance(kLimit); });
  RequireUsedOrTimedOut(future);
}

SCENARIO(Borrow, ATimeoutRacesWithACoroutineThatEnds, 2) {
  ManualClock clock;
  Pending gate;
  Future<Value> future = LendOn(clock, [&](Local& local) {
    return Within(UseInACoroutine(local, gate.Take()), kLimit);
  });
  Concurrently([&] { Open(gate); }, [&] { clock.Advance(kLimit); });
  RequireUsedOrTimedOut(future);
}

SCENARIO(Borrow, ATimeoutRacesWithAFunctionOnAPool, 2) {
  ManualClock clock;
  ThreadPool pool({.threads = 1});
  Future<Value> future = LendOn(clock, [&](Local& local) {
    return Within(Async(pool, [&local] { return local.Use(); }), kLimit);
  });
  clock.Advance(kLimit);
  pool.Shutdown();
  RequireUsedOrTimedOut(future);
}

SCENARIO(Borrow, ATimeoutAndCancelRaceWithAPromiseThatBorrows, 1) {
  ManualClock clock;
  Pending work;
  Local* lent = nullptr;
  Future<Value> future = LendOn(clock, [&](Local& local) {
    lent = &local;
    return Within(Borrowing(work.Take()), kLimit);
  });
  Concurrently([&] { work.promise.Set(lent->Use()); },
               [&] { clock.Advance(kLimit); }, [&] { future.Cancel(); });
  const Result<Value> result = ResultOf(future);
  Require(Holds(result, 1) || IsTimedOut(result) || IsCancelled(result));
}

SCENARIO(Borrow, ABorrowerPassesTheLocalOnAsItIsAbandoned, 1) {
  ManualClock clock;
  Pending first;
  Pending second;
  Future<Value> future = LendOn(clock, [&](Local& local) {
    return Within(
        first.Take().Then(
            Inline(),
            [&](Value) { return UseInACoroutine(local, second.Take()); }),
        kLimit);
  });
  Concurrently([&] { Open(first); }, [&] { clock.Advance(kLimit); },
               [&] { Open(second); });
  RequireUsedOrTimedOut(future);
}

SCENARIO(Borrow, NestedTimeoutsFireTogether, 2) {
  ManualClock inner;
  ManualClock outer;
  Pending gate;
  Future<Value> future = LendOn(outer, [&](Local& local) {
    return Within(WithTimer(inner.timer(),
                            [&] {
                              return Within(UseInACoroutine(local, gate.Take()),
                                            kLimit);
                            }),
                  kLimit);
  });
  Concurrently([&] { inner.Advance(kLimit); }, [&] { outer.Advance(kLimit); });
  Require(!future.ready());
  Open(gate);
  Require(IsTimedOut(ResultOf(future)));
}

SCENARIO(Borrow, ARaceIsWonAsTheLoserRuns, 3) {
  Pending gate;
  Pending rival;
  Future<Value> future = Lend([&](Local& local) {
    return Race(UseInAStage(local, gate), rival.Take());
  });
  Concurrently([&] { Open(gate); }, [&] { rival.promise.Set(2); });
  const Result<Value> result = ResultOf(future);
  Require(Holds(result, 1) || Holds(result, 2));
}

SCENARIO(Borrow, ARaceIsDecidedBeforeOrDuringTheWait, 2) {
  Pending gate;
  Pending rival;
  Future<Value> future;
  Concurrently(
      [&] {
        future = Lend([&](Local& local) {
          return Race(rival.Take(), UseInACoroutine(local, gate.Take()));
        });
      },
      [&] {
        rival.promise.Set(2);
        Open(gate);
      });
  Require(Holds(ResultOf(future), 2));
}

template <typename Start>
Future<Value> FailWhileLending(Start start, Future<Value> failing) {
  co_await SwitchTo(Inline());
  Local local;
  Future<Value> borrower = start(local);
  co_await Try(std::move(failing));
  co_return co_await std::move(borrower);
}

SCENARIO(Borrow, TryFailsAsAStageStarts, 3) {
  Pending gate;
  Pending failing;
  Future<Value> future = FailWhileLending(
      [&](Local& local) { return UseInAStage(local, gate); }, failing.Take());
  Concurrently([&] { Open(gate); }, [&] { failing.promise.Set(Failure()); });
  Require(IsFailure(ResultOf(future)));
}

SCENARIO(Borrow, TryFailsAsACoroutineEnds, 3) {
  Pending gate;
  Pending failing;
  Future<Value> future = FailWhileLending(
      [&](Local& local) { return UseInACoroutine(local, gate.Take()); },
      failing.Take());
  Concurrently([&] { Open(gate); }, [&] { failing.promise.Set(Failure()); });
  Require(IsFailure(ResultOf(future)));
}

SCENARIO(Borrow, AllFailsAsAFunctionThatHidesItsLoanRuns, 3) {
  Pending gate;
  Pending failing;
  Future<Value> future = Lend([&](Local& local) {
    const auto use = [pointer = &local](Value) { return pointer->Use(); };
    return All(gate.Take().Then(Inline(), BorrowingIf(false, use)),
               failing.Take())
        .Then(Inline(), [](std::tuple<Value, Value>) { return Value{0}; });
  });
  Concurrently([&] { Open(gate); }, [&] { failing.promise.Set(Failure()); });
  Require(IsFailure(ResultOf(future)));
}

// As an adapter does for a read, which may have taken bytes when it is stopped.
Future<Value> Patiently(Future<Value> future) {
  return internal::Access::Wrap<Value>(
      internal::AsBorrower(internal::Access::Release(std::move(future)),
                           std::source_location::current(), /*patient=*/true));
}

SCENARIO(Borrow, APatientTimeoutTakesTheWorksAnswer, 2) {
  ManualClock clock;
  Pending work;
  work.AnswerCancellation();
  Future<Value> future = LendOn(
      clock, [&](Local&) { return Within(Patiently(work.Take()), kLimit); });
  bool set = false;
  Concurrently([&] { set = work.promise.Set(1); },
               [&] { clock.Advance(kLimit); });
  const Result<Value> result = ResultOf(future);
  Require(set ? Holds(result, 1) : IsTimedOut(result));
}

SCENARIO(Borrow, APatientTimeoutRacesWithCancel, 1) {
  ManualClock clock;
  Pending work;
  work.AnswerCancellation();
  Future<Value> future = LendOn(clock, [&](Local&) {
    return WithinOr(Patiently(work.Take()), kLimit, Value{7});
  });
  bool set = false;
  Concurrently([&] { set = work.promise.Set(1); },
               [&] { clock.Advance(kLimit); }, [&] { future.Cancel(); });
  const Result<Value> result = ResultOf(future);
  Require(set ? Holds(result, 1) : Holds(result, 7) || IsCancelled(result));
}

}  // namespace
}  // namespace erelong::explore
