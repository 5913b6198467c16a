// The hand-overs of futures/sync/.

#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/sync/batcher.h"
#include "erelong/futures/sync/event.h"
#include "erelong/futures/sync/resource_pool.h"
#include "erelong/futures/sync/semaphore.h"
#include "erelong/futures/sync/single_flight.h"
#include "erelong/futures/sync/work_gate.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/manual_clock.h"
#include "tests/explore/scenario.h"

namespace erelong::explore {
namespace {

constexpr absl::Duration kPause = absl::Milliseconds(1);

SCENARIO(Semaphore, HoldersDoNotOverlap, 3) {
  Semaphore semaphore(1);
  Value count = 0;
  const auto add = [&] {
    const Result<Permit> permit = semaphore.Acquire().BlockingGet();
    Require(permit.ok());
    ++count;
  };
  Concurrently(add, add);
  Require(count == 2 && semaphore.stats().held == 0);
}

SCENARIO(Semaphore, APermitPassesAWaiterThatIsCancelled, 3) {
  Semaphore semaphore(1);
  std::optional<Permit> held = semaphore.TryAcquire();
  Future<Permit> leaves = semaphore.Acquire();
  Future<Permit> stays = semaphore.Acquire();
  Concurrently([&] { held.reset(); }, [&] { leaves = {}; });
  Require(ResultOf(stays).ok());
  Require(semaphore.stats().held == 0);
}

SCENARIO(Semaphore, APermitComesAsATimeoutFires, 2) {
  ManualClock clock;
  Semaphore semaphore(1);
  std::optional<Permit> held = semaphore.TryAcquire();
  Future<Permit> timed = WithTimer(
      clock.timer(), [&] { return Within(semaphore.Acquire(), kPause); });
  Concurrently([&] { held.reset(); }, [&] { clock.Advance(kPause); });
  const Result<Permit> permit = ResultOf(timed);
  Require(semaphore.stats().held == (permit.ok() ? 1 : 0));
}

SCENARIO(Semaphore, ARaceTakesOnePermitOfTwo, 2) {
  Semaphore a(1);
  Semaphore b(1);
  std::optional<Permit> held_a = a.TryAcquire();
  std::optional<Permit> held_b = b.TryAcquire();
  Future<Permit> either = Race(a.Acquire(), b.Acquire());
  Concurrently([&] { held_a.reset(); }, [&] { held_b.reset(); });
  const Result<Permit> permit = ResultOf(either);
  Require(permit.ok() && a.stats().held + b.stats().held == 1);
}

SCENARIO(Semaphore, IsDestroyedAsAPermitPassesAndAWaiterLeaves, 2) {
  std::optional<Semaphore> semaphore(std::in_place, 1);
  std::optional<Permit> held = semaphore->TryAcquire();
  Future<Permit> waiter = semaphore->Acquire();
  Concurrently([&] { held.reset(); }, [&] { semaphore.reset(); },
               [&] { waiter = {}; });
}

SCENARIO(Semaphore, AWaiterQueuesAsItsScopeIsCancelled, 2) {
  Semaphore semaphore(1);
  const std::optional<Permit> held = semaphore.TryAcquire();
  Scope scope;
  Future<Permit> waiter;
  Concurrently([&] { waiter = scope.Run([&] { return semaphore.Acquire(); }); },
               [&] { scope.Cancel(); });
  Require(!ResultOf(waiter).ok() && semaphore.stats().waiting == 0);
}

SCENARIO(Semaphore, AJoinFindsAWaiterAnswered, 2) {
  Semaphore semaphore(1);
  std::optional<Permit> held = semaphore.TryAcquire();
  Scope scope;
  Future<Permit> waiter;
  scope.Run([&] { waiter = semaphore.Acquire(); }).Detach();
  Concurrently([&] { held.reset(); },
               [&] {
                 Require(scope.Join().BlockingGet().ok());
                 Require(ResultOf(waiter).ok());
               });
}

SCENARIO(Event, IsDestroyedAsAWaiterLeaves, 3) {
  std::optional<Event> event(std::in_place);
  Future<void> waiter = event->Wait();
  Concurrently([&] { event.reset(); }, [&] { waiter.Cancel(); });
  Require(!ResultOf(waiter).ok());
}

SCENARIO(Event, SetRacesWithWaitAndWithDestruction, 3) {
  std::optional<Event> event(std::in_place);
  Event& same = *event;
  Value value = 0;
  Concurrently(
      [&] {
        value = 1;
        same.Set();
      },
      [&] {
        Require(same.Wait().BlockingGet().ok() && value == 1);
        event.reset();
      });
}

SCENARIO(WorkGate, JoinSeesAllTheWorkThatEntered, 3) {
  WorkGate gate;
  Value count = 0;
  Value seen = 0;
  Concurrently(
      [&] {
        if (const auto ticket = gate.Enter(); ticket.ok()) ++count;
      },
      [&] {
        Require(gate.Join().BlockingGet().ok());
        seen = count;
      });
  Require(seen == count);
}

using Flights = SingleFlight<int, Value>;

Future<Value> Fly(Flights& flights, Pending& work) {
  return flights.Run(0, [work = &work] { return work->Take(); });
}

Future<Value> FlyAgain(Flights& flights) {
  return flights.Run(0, [] { return Value{2}; });
}

SCENARIO(SingleFlight, ACallerComesAsTheFlightEnds, 2) {
  Flights flights;
  Pending work;
  Future<Value> first = Fly(flights, work);
  Future<Value> second;
  Concurrently([&] { work.promise.Set(1); },
               [&] { second = FlyAgain(flights); });
  Require(Holds(ResultOf(first), 1));
  Require(Holds(ResultOf(second), flights.stats().started));
}

SCENARIO(SingleFlight, ACallerComesAsTheLastWaiterLeaves, 2) {
  Flights flights;
  Pending work;
  work.AnswerCancellation();
  Future<Value> first = Fly(flights, work);
  Future<Value> second;
  Concurrently([&] { first = {}; }, [&] { second = FlyAgain(flights); });
  work.promise.Set(1);
  Require(Holds(ResultOf(second), flights.stats().started));
}

SCENARIO(SingleFlight, EndsAsItsLastWaiterLeavesAndItsOwnerGoes, 2) {
  std::optional<Flights> flights(std::in_place);
  Pending work;
  Future<Value> only = Fly(*flights, work);
  Concurrently([&] { work.promise.Set(1); },
               [&] {
                 flights.reset();
                 only = {};
               });
}

using Loads = Batcher<int, Value>;

Loads::Reply Echo(const std::vector<int>& keys) {
  Loads::Reply reply;
  for (const int key : keys) reply[key] = key;
  return reply;
}

BatcherOptions Pairs(ManualClock& clock) {
  return {.max_size = 2, .max_delay = kPause, .timer = &clock.timer()};
}

SCENARIO(Batcher, TwoLoadsFillOneBatch, 2) {
  ManualClock clock;
  Loads batcher(Inline(), Pairs(clock), Echo);
  Concurrently([&] { Require(Holds(batcher.Load(1).BlockingGet(), 1)); },
               [&] { Require(Holds(batcher.Load(2).BlockingGet(), 2)); });
  Require(batcher.stats().batches == 1);
}

SCENARIO(Batcher, ALoadComesAsTimeIsUpOrTheLastWaiterLeaves, 1) {
  for (const bool leaves : {false, true}) {
    ManualClock clock;
    Loads batcher(Inline(), Pairs(clock), Echo);
    Future<Value> first = batcher.Load(1);
    Future<Value> second;
    Concurrently([&] { leaves ? first.Cancel() : clock.Advance(kPause); },
                 [&] { second = batcher.Load(2); });
    Future<void> closed = batcher.Close();
    const Result<Value> result = ResultOf(first);
    Require(Holds(result, 1) || (leaves && IsCancelled(result)));
    Require(Holds(ResultOf(second), 2) && ResultOf(closed).ok());
  }
}

using Pool = ResourcePool<Value>;

constexpr ResourcePoolOptions kOneForEver = {
    .max_size = 1,
    .connect_timeout = absl::InfiniteDuration(),
    .idle_timeout = absl::InfiniteDuration()};

Value Connect() { return 1; }

SCENARIO(ResourcePool, ALeasePassesAWaiterThatIsCancelled, 2) {
  Pool pool(Inline(), kOneForEver, Connect);
  Lease<Value> held = *pool.Acquire().BlockingGet();
  Future<Lease<Value>> leaves = pool.Acquire();
  Future<Lease<Value>> stays = pool.Acquire();
  Concurrently([&] { held.Return(); }, [&] { leaves = {}; });
  Require(ResultOf(stays).ok() && pool.stats().connected == 1);
}

SCENARIO(ResourcePool, ACallerComesAsALeaseEnds, 2) {
  for (const bool discard : {false, true}) {
    Pool pool(Inline(), kOneForEver, Connect);
    Lease<Value> held = *pool.Acquire().BlockingGet();
    Future<Lease<Value>> next;
    Concurrently([&] { discard ? held.Discard() : held.Return(); },
                 [&] { next = pool.Acquire(); });
    Require(ResultOf(next).ok());
    Require(pool.stats().connected == (discard ? 2 : 1));
  }
}

SCENARIO(ResourcePool, ACallerComesAsAResourceExpires, 1) {
  ManualClock clock;
  Pool pool(Inline(),
            {.max_size = 1, .idle_timeout = kPause, .timer = &clock.timer()},
            Connect);
  pool.Acquire().BlockingGet()->Return();
  Future<Lease<Value>> next;
  Concurrently([&] { clock.Advance(kPause); }, [&] { next = pool.Acquire(); });
  Require(ResultOf(next).ok());
  Require(pool.stats().connected == pool.stats().expired + 1);
}

SCENARIO(ResourcePool, AConnectEndsAsThePoolCloses, 2) {
  Pending work;
  std::optional<Pool> pool(std::in_place, Inline(), kOneForEver,
                           [work = &work] { return work->Take(); });
  Future<Lease<Value>> waiter = pool->Acquire();
  Future<void> closed;
  Concurrently([&] { work.promise.Set(1); },
               [&] {
                 closed = pool->Close();
                 pool.reset();
               });
  ResultOf(waiter).IgnoreError();
  Require(ResultOf(closed).ok());
}

}  // namespace
}  // namespace erelong::explore
