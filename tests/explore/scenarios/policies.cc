// Limiters, retries, hedges, breakers, alarms and periodic work.

#include <array>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/base/platform.h"
#include "erelong/executors/serial.h"
#include "erelong/futures/alarm.h"
#include "erelong/futures/circuit_breaker.h"
#include "erelong/futures/future.h"
#include "erelong/futures/hedge.h"
#include "erelong/futures/limit.h"
#include "erelong/futures/periodic.h"
#include "erelong/futures/retry.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/manual_clock.h"
#include "tests/explore/scenario.h"

namespace erelong::explore {
namespace {

constexpr absl::Duration kPause = absl::Milliseconds(1);

// A call that ends when `work` does.
Future<Value> Occupy(ConcurrencyLimiter& limiter, Pending& work) {
  return limiter.Run(Inline(), [&work] { return work.Take(); });
}

// A call that ends at once, with how many have run. Calls that overlap race.
Future<Value> Count(ConcurrencyLimiter& limiter, Value& calls) {
  return limiter.Run(Inline(), [&calls] { return ++calls; });
}

Future<Value> Pace(RateLimiter& limiter, ManualClock& clock) {
  return WithTimer(clock.timer(), [&] {
    return limiter.Run(Inline(),
                       [&clock] { return internal::NanosOf(clock.Now()); });
  });
}

// Attempts of which the first is `work`, and the others yield 2 at once.
class Attempts {
 public:
  explicit Attempts(Pending& work) : work_(work) {}

  auto Function() {
    return [this] {
      return started_.fetch_add(1) == 0 ? work_.Take() : Ready(Value{2});
    };
  }

  int started() const { return started_.load(); }

 private:
  Pending& work_;
  internal::Atomic<int> started_{0};
};

Future<Value> Hedged(Attempts& attempts, ManualClock& clock) {
  return WithTimer(clock.timer(), [&] {
    return Hedge(Inline(), {.delay = kPause}, attempts.Function());
  });
}

SCENARIO(ConcurrencyLimiter, CallsFromTwoThreadsDoNotOverlap, 3) {
  ConcurrencyLimiter limiter({.max_running = 1});
  Value calls = 0;
  const auto call = [&] { Require(Count(limiter, calls).BlockingGet().ok()); };
  Concurrently(call, call);
  Require(calls == 2 && limiter.running() == 0);
}

SCENARIO(ConcurrencyLimiter, APermitPassesAWaiterThatIsCancelled, 3) {
  ConcurrencyLimiter limiter({.max_running = 1});
  Pending work;
  Value calls = 0;
  Future<Value> running = Occupy(limiter, work);
  Future<Value> leaves = Count(limiter, calls);
  Future<Value> stays = Count(limiter, calls);
  Concurrently([&] { work.promise.Set(1); }, [&] { leaves = {}; });
  Require(Holds(ResultOf(stays), calls));
  Require(limiter.running() == 0 && limiter.queued() == 0);
}

SCENARIO(ConcurrencyLimiter, IsDestroyedWhileAPermitPasses, 3) {
  std::optional<ConcurrencyLimiter> limiter(
      std::in_place, ConcurrencyLimiterOptions{.max_running = 1});
  Pending work;
  Value calls = 0;
  Future<Value> running = Occupy(*limiter, work);
  Future<Value> waiting = Count(*limiter, calls);
  Concurrently([&] { work.promise.Set(1); }, [&] { limiter.reset(); });
  Require(Holds(ResultOf(waiting), 1));
}

SCENARIO(ConcurrencyLimiter, AbandonedWorkEndsAsItsTimeoutFires, 2) {
  ManualClock clock;
  ConcurrencyLimiter limiter({.max_running = 1});
  Promise<Value> promise;
  Value calls = 0;
  Future<Value> running = WithTimer(clock.timer(), [&] {
    return limiter.Run(Inline(), [&] {
      Pending work;
      promise = work.promise;
      return Within(work.Take(), kPause);
    });
  });
  Future<Value> waiting = Count(limiter, calls);
  Concurrently([&] { clock.Advance(kPause); },
               [&] {
                 Require(calls == 0);
                 promise.Set(1);
               });
  const Result<Value> result = ResultOf(running);
  Require(Holds(result, 1) || IsTimedOut(result));
  Require(Holds(ResultOf(waiting), 1) && limiter.running() == 0);
}

SCENARIO(RateLimiter, CallsFromTwoThreadsStartApart, 3) {
  ManualClock clock;
  RateLimiter limiter({.per_second = 1});
  Future<Value> first;
  Future<Value> second;
  Concurrently([&] { first = Pace(limiter, clock); },
               [&] { second = Pace(limiter, clock); });
  Require(first.ready() != second.ready());
  clock.Advance(absl::Seconds(1));
  Require(ResultOf(first).ok() && ResultOf(second).ok());
}

SCENARIO(RateLimiter, ATurnPassesAWaiterThatIsCancelled, 2) {
  ManualClock clock;
  RateLimiter limiter({.per_second = 1});
  Require(Pace(limiter, clock).ready());
  Future<Value> leaves = Pace(limiter, clock);
  Future<Value> stays = Pace(limiter, clock);
  Concurrently([&] { clock.Advance(absl::Seconds(1)); }, [&] { leaves = {}; });
  clock.Advance(absl::Seconds(1));
  Require(ResultOf(stays).ok() && limiter.queued() == 0);
}

SCENARIO(RateLimiter, ABookingEndsAsAWaiterArrives, 2) {
  ManualClock clock;
  RateLimiter limiter({.per_second = 1});
  const Executor serial = Serial(Inline());
  Future<void> booked;
  Future<Value> waiting;
  // The serial executor is busy, so the call is booked and cannot start.
  const auto book_and_drop = [&] {
    booked =
        WithTimer(clock.timer(), [&] { return limiter.Run(serial, [] {}); });
    Concurrently([&] { booked = {}; }, [&] { waiting = Pace(limiter, clock); });
  };
  Require(serial.Execute(book_and_drop).ok());
  Require(ResultOf(waiting).ok());
}

SCENARIO(Alarm, IsBroughtForwardAsItsWaiterArrives, 2) {
  ManualClock clock;
  const Alarm alarm;
  const Deadline soon = clock.Now() + kPause;
  Future<void> rung;
  Concurrently(
      [&] { rung = WithTimer(clock.timer(), [&] { return alarm.Wait(); }); },
      [&] {
        WithTimer(clock.timer(), [&] { alarm.BringForward(soon); }).Detach();
      });
  Require(!rung.ready());
  clock.Advance(kPause);
  Require(ResultOf(rung).ok());
}

SCENARIO(Alarm, AMoveRacesWithCancel, 2) {
  ManualClock clock;
  const Alarm alarm;
  const Deadline soon = clock.Now() + kPause;
  Future<void> rung = WithTimer(clock.timer(), [&] { return alarm.Wait(); });
  Concurrently(
      [&] { rung.Cancel(); },
      [&] { WithTimer(clock.timer(), [&] { alarm.MoveTo(soon); }).Detach(); });
  Require(!ResultOf(rung).ok() && clock.timer().pending() == 0);
}

// A breaker that one failure opens, on a clock of its own.
struct Breaker {
  Future<Value> Run(Pending& work) {
    return WithTimer(clock.timer(), [&] {
      return breaker.Run(Inline(), [&work] { return work.Take(); });
    });
  }

  void Open() {
    Pending work;
    Future<Value> call = Run(work);
    work.promise.Set(absl::UnavailableError("down"));
    Require(!ResultOf(call).ok());
  }

  ManualClock clock;
  CircuitBreaker breaker{
      {.min_calls = 1, .open_for = kPause, .probe_timeout = kPause}};
};

SCENARIO(CircuitBreaker, OneOfTwoCallsIsTheProbe, 2) {
  Breaker touchy;
  Pending old;
  Future<Value> stale = touchy.Run(old);
  touchy.Open();
  touchy.clock.Advance(kPause);
  old.promise.Set(1);
  std::array<Pending, 2> works;
  std::array<Future<Value>, 2> calls;
  Concurrently([&] { calls[0] = touchy.Run(works[0]); },
               [&] { calls[1] = touchy.Run(works[1]); });
  Require(calls[0].ready() != calls[1].ready());
  for (Pending& work : works) work.promise.Set(1);
  Require(ResultOf(calls[0]).ok() != ResultOf(calls[1]).ok());
}

SCENARIO(CircuitBreaker, AProbeEndsAsItIsCancelled, 2) {
  Breaker touchy;
  touchy.Open();
  touchy.clock.Advance(kPause);
  Pending work;
  Future<Value> probe = touchy.Run(work);
  Concurrently([&] { work.promise.Set(1); }, [&] { probe = {}; });
  Pending next;
  next.promise.Set(2);
  Future<Value> call = touchy.Run(next);
  Require(Holds(ResultOf(call), 2));
}

SCENARIO(CircuitBreaker, AWatcherArrivesAsItOpens, 2) {
  Breaker touchy;
  Future<CircuitState> watcher;
  Concurrently([&] { touchy.Open(); },
               [&] {
                 watcher = WithTimer(touchy.clock.timer(), [&] {
                   return touchy.breaker.WaitForChange(CircuitState::kClosed);
                 });
               });
  const Result<CircuitState> state = ResultOf(watcher);
  Require(state.ok() && *state == CircuitState::kOpen);
}

SCENARIO(Every, CancelRacesWithARound, 2) {
  ManualClock clock;
  int alive = 0;
  Future<void> every =
      Every(Inline(), {.period = kPause, .timer = &clock.timer()},
            [tracked = Tracked(alive)] {});
  Concurrently([&] { clock.Advance(kPause); }, [&] { every.Cancel(); });
  Require(!ResultOf(every).ok() && alive == 0);
  Require(clock.timer().pending() == 0);
}

SCENARIO(Hedge, ASuccessRacesWithTheDelay, 2) {
  ManualClock clock;
  Pending work;
  Attempts attempts(work);
  Future<Value> future = Hedged(attempts, clock);
  Concurrently([&] { work.promise.Set(1); }, [&] { clock.Advance(kPause); });
  const Result<Value> result = ResultOf(future);
  Require(Holds(result, 1) || Holds(result, 2));
}

SCENARIO(Hedge, AFailureAndTheDelayStartOneBackup, 2) {
  ManualClock clock;
  Pending work;
  Attempts attempts(work);
  Future<Value> future = Hedged(attempts, clock);
  Concurrently([&] { work.promise.Set(absl::UnavailableError("down")); },
               [&] { clock.Advance(kPause); });
  Require(Holds(ResultOf(future), 2) && attempts.started() == 2);
}

SCENARIO(Hedge, CancelRacesWithAFailure, 2) {
  ManualClock clock;
  Pending work;
  Attempts attempts(work);
  Future<Value> future = Hedged(attempts, clock);
  Concurrently([&] { work.promise.Set(absl::UnavailableError("down")); },
               [&] { future.Cancel(); });
  const Result<Value> result = ResultOf(future);
  Require(Holds(result, 2) || IsCancelled(result));
  Require(clock.timer().pending() == 0);
}

SCENARIO(Hedge, EndsWhenTwoAttemptsFailAtOnce, 2) {
  ManualClock clock;
  std::array<Pending, 3> works;
  internal::Atomic<int> started{0};
  Future<Value> future = WithTimer(clock.timer(), [&] {
    return Hedge(Inline(), {.delay = kPause, .max_attempts = 3},
                 [&] { return works[started.fetch_add(1)].Take(); });
  });
  clock.Advance(kPause);
  works[2].promise.Set(2);
  Concurrently([&] { works[0].promise.Set(absl::UnavailableError("down")); },
               [&] { works[1].promise.Set(Failure()); });
  Require(ResultOf(future).ok() == (started.load() == 3));
  Require(clock.timer().pending() == 0);
}

SCENARIO(Retry, TwoCallsCannotSpendTheSameToken, 2) {
  ManualClock clock;
  RetryBudget budget({.max_tokens = 1});
  const auto call = [&](Future<void>& future) {
    future = WithTimer(clock.timer(), [&] {
      return Retry(Inline(), {.jitter = 0, .budget = &budget},
                   [] { return absl::UnavailableError("down"); });
    });
  };
  Future<void> first;
  Future<void> second;
  Concurrently([&] { call(first); }, [&] { call(second); });
  Require(clock.timer().pending() == 1);
  clock.Advance(absl::Seconds(1));
  Require(!ResultOf(first).ok() && !ResultOf(second).ok());
}

SCENARIO(Retry, CancelRacesWithAFailureAndLeavesNoPause, 3) {
  ManualClock clock;
  Pending work;
  Attempts attempts(work);
  Future<Value> future = WithTimer(clock.timer(), [&] {
    return Retry(Inline(), {.jitter = 0}, attempts.Function());
  });
  Concurrently([&] { work.promise.Set(absl::UnavailableError("down")); },
               [&] { future.Cancel(); });
  Require(!ResultOf(future).ok() && attempts.started() == 1);
  Require(clock.timer().pending() == 0);
}

}  // namespace
}  // namespace erelong::explore
