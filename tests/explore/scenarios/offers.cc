// A value that is offered is taken, kept or given back, and never lost.

#include <utility>

#include "absl/time/time.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/manual_clock.h"
#include "tests/explore/scenario.h"

namespace erelong::explore {
namespace {

constexpr absl::Duration kLimit = absl::Microseconds(100);

struct Producer : Pending {
  void Offer(Value value) {
    accepted = std::exchange(promise, {}).Offer(value, [this](Value) {
      ++given_back;
    });
  }

  // Whether the value is the consumer's for good.
  bool taken() const {
    Require(given_back <= (accepted ? 1 : 0));
    return accepted && given_back == 0;
  }

  bool accepted = false;
  int given_back = 0;
};

Future<Value> Limited(ManualClock& clock, Future<Value> future) {
  return WithTimer(clock.timer(),
                   [&] { return Within(std::move(future), kLimit); });
}

SCENARIO(Offer, ATimeoutEitherRefusesItOrPassesItOn, 3) {
  ManualClock clock;
  Producer work;
  Future<Value> future = Limited(clock, work.Take());
  Concurrently([&] { work.Offer(1); }, [&] { clock.Advance(kLimit); });
  const Result<Value> result = ResultOf(future);
  Require(work.accepted ? Holds(result, 1) : IsTimedOut(result));
  Require(work.given_back == 0);
}

SCENARIO(Offer, RacesWithATimeoutAndCancel, 1) {
  ManualClock clock;
  Producer work;
  Future<Value> future = Limited(clock, work.Take());
  Concurrently([&] { work.Offer(1); }, [&] { clock.Advance(kLimit); },
               [&] { future.Cancel(); });
  Require(Holds(ResultOf(future), 1) == work.accepted);
  Require(work.given_back == 0);
}

SCENARIO(Offer, RacesWithTheStartOfATimeout, 2) {
  ManualClock clock;
  Producer work;
  Future<Value> future;
  Concurrently([&] { work.Offer(1); },
               [&] {
                 future = Limited(clock, work.Take());
                 clock.Advance(kLimit);
               });
  Require(Holds(ResultOf(future), 1) == work.taken());
}

SCENARIO(Offer, ARaceAcceptsOneOfTwo, 3) {
  Producer first;
  Producer second;
  Future<Value> future = Race(first.Take(), second.Take());
  Concurrently([&] { first.Offer(1); }, [&] { second.Offer(2); });
  Require(first.accepted != second.accepted);
  Require(Holds(ResultOf(future), first.accepted ? 1 : 2));
}

SCENARIO(Offer, RacesWithARivalsValueAndCancel, 2) {
  Producer work;
  Pending rival;
  Future<Value> future = Race(work.Take(), rival.Take());
  Concurrently([&] { work.Offer(1); }, [&] { rival.promise.Set(2); },
               [&] { future.Cancel(); });
  Require(Holds(ResultOf(future), 1) == work.accepted);
  Require(work.given_back == 0);
}

SCENARIO(Offer, TwoRaceUnderATimeout, 1) {
  ManualClock clock;
  Producer first;
  Producer second;
  Future<Value> future = Limited(clock, Race(first.Take(), second.Take()));
  Concurrently([&] { first.Offer(1); }, [&] { second.Offer(2); },
               [&] { clock.Advance(kLimit); });
  const Result<Value> result = ResultOf(future);
  Require(Holds(result, 1) == first.accepted);
  Require(Holds(result, 2) == second.accepted);
}

SCENARIO(Offer, EitherItOrSetWins, 3) {
  Producer work;
  const Promise<Value> copy = work.promise;
  Receiver receiver;
  bool set = false;
  Concurrently([&] { work.Offer(1); }, [&] { set = copy.Set(2); },
               [&] { receiver.Receive(work.Take()); });
  Require(set != work.accepted && work.given_back == 0);
  Require(Holds(receiver.result(), set ? 2 : 1));
}

SCENARIO(Offer, AStageThatIsCancelledGivesItBack, 4) {
  Producer work;
  Future<Value> future = work.Take().Then(Inline(), [](Value n) { return n; });
  Concurrently([&] { work.Offer(1); }, [&] { future.Cancel(); });
  const Result<Value> result = ResultOf(future);
  Require(work.taken() ? Holds(result, 1) : IsCancelled(result));
}

SCENARIO(Offer, AFutureThatIsDroppedGivesItBack, 4) {
  Producer work;
  Concurrently([&] { work.Offer(1); }, [&] { work.future = {}; });
  Require(!work.taken());
}

}  // namespace
}  // namespace erelong::explore
