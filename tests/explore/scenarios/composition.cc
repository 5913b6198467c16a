// Combinators, shares and scopes.

#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/shared.h"
#include "erelong/futures/timeout.h"
#include "tests/explore/scenario.h"

namespace erelong::explore {
namespace {

Future<Value> SumOfAll(Future<Value> first, Future<Value> second) {
  return All(std::move(first), std::move(second))
      .Then(Inline(), [](std::tuple<Value, Value> both) {
        return 10 * std::get<0>(both) + std::get<1>(both);
      });
}

std::vector<Future<Value>> Sorted(Pending& first, Pending& second) {
  std::vector<Future<Value>> inputs;
  inputs.push_back(first.Take());
  inputs.push_back(second.Take());
  return InCompletionOrder(std::move(inputs));
}

SCENARIO(All, InputsArriveWhileItStarts, 3) {
  Pending first;
  Pending second;
  Receiver receiver;
  Concurrently([&] { receiver.Receive(SumOfAll(first.Take(), second.Take())); },
               [&] { std::exchange(first.promise, {}).Set(1); },
               [&] { std::exchange(second.promise, {}).Set(2); });
  Require(Holds(receiver.result(), 12));
}

SCENARIO(All, AFailureRacesWithAValue, 4) {
  Pending first;
  Pending second;
  Future<Value> future = SumOfAll(first.Take(), second.Take());
  Concurrently([&] { std::exchange(first.promise, {}).Set(Failure()); },
               [&] { std::exchange(second.promise, {}).Set(2); });
  Require(IsFailure(ResultOf(future)));
}

SCENARIO(All, CancelRacesWithItsInputs, 2) {
  Pending first;
  Pending second;
  Future<Value> future = SumOfAll(first.Take(), second.Take());
  Concurrently([&] { std::exchange(first.promise, {}).Set(1); },
               [&] { std::exchange(second.promise, {}).Set(2); },
               [&] { future.Cancel(); });
  const Result<Value> result = ResultOf(future);
  Require(Holds(result, 12) || IsCancelled(result));
}

SCENARIO(Race, AnInputAnswersFromItsHookWhileOthersFinish, 3) {
  Pending first;
  Pending second;
  Pending loser;
  loser.AnswerCancellation();
  Future<Value> future = Race(first.Take(), second.Take(), loser.Take());
  Concurrently([&] { std::exchange(first.promise, {}).Set(1); },
               [&] { std::exchange(second.promise, {}).Set(2); });
  Require(loser.promise.cancelled());
  const Result<Value> result = ResultOf(future);
  Require(Holds(result, 1) || Holds(result, 2));
}

SCENARIO(Race, IsDroppedWhileAnInputWins, 3) {
  Pending winner;
  Pending loser;
  loser.AnswerCancellation();
  Future<Value> future = Race(winner.Take(), loser.Take());
  Concurrently([&] { std::exchange(winner.promise, {}).Set(1); },
               [&] { future = {}; });
  Require(loser.promise.cancelled());
}

SCENARIO(Any, TheOneValueBeatsFailures, 2) {
  Pending first;
  Pending second;
  Pending third;
  Future<Value> future = Any(first.Take(), second.Take(), third.Take());
  Concurrently([&] { std::exchange(first.promise, {}).Set(Failure()); },
               [&] { std::exchange(second.promise, {}).Set(2); },
               [&] { std::exchange(third.promise, {}).Set(Failure()); });
  Require(Holds(ResultOf(future), 2));
}

SCENARIO(InCompletionOrder, EachResultComesOutOnce, 4) {
  Pending first;
  Pending second;
  std::vector<Future<Value>> outputs = Sorted(first, second);
  Concurrently([&] { std::exchange(first.promise, {}).Set(1); },
               [&] { std::exchange(second.promise, {}).Set(2); });
  Require(ResultOf(outputs[0]).value_or(0) * ResultOf(outputs[1]).value_or(0) ==
          2);
}

SCENARIO(InCompletionOrder, CancelsTheInputThatNobodyWaitsFor, 2) {
  Pending first;
  Pending second;
  second.AnswerCancellation();
  std::vector<Future<Value>> outputs = Sorted(first, second);
  Concurrently([&] { std::exchange(first.promise, {}).Set(1); },
               [&] { outputs[0] = {}; }, [&] { outputs[1] = {}; });
  Require(second.promise.cancelled());
}

SCENARIO(Share, ConsumersJoinWhileTheResultArrives, 3) {
  Pending work;
  const SharedFuture<Value> shared = Share(work.Take());
  Receiver first;
  Receiver second;
  Concurrently([&] { std::exchange(work.promise, {}).Set(1); },
               [&] { first.Receive(shared.future()); },
               [&] { second.Receive(shared.future()); });
  Require(Holds(first.result(), 1) && Holds(second.result(), 1));
}

SCENARIO(Share, OneConsumerLeavesAndTheOtherGetsTheResult, 3) {
  Pending work;
  SharedFuture<Value> shared = Share(work.Take());
  Future<Value> leaves = shared.future();
  Future<Value> stays = shared.future();
  Concurrently([&] { work.promise.Set(1); }, [&] { leaves = {}; },
               [&] { shared = {}; });
  Require(!work.promise.cancelled());
  Require(Holds(ResultOf(stays), 1));
}

SCENARIO(Share, TheLastToLeaveCancelsTheProducer, 2) {
  Pending work;
  work.AnswerCancellation();
  SharedFuture<Value> shared = Share(work.Take());
  Future<Value> first = shared.future();
  Future<Value> second = shared.future();
  Concurrently([&] { first = {}; }, [&] { second = {}; }, [&] { shared = {}; });
  Require(work.promise.cancelled());
}

SCENARIO(Share, EveryoneLeavesWhileTheResultArrives, 3) {
  Pending work;
  SharedFuture<Value> shared = Share(work.Take());
  Future<Value> consumer = shared.future();
  Concurrently([&] { std::exchange(work.promise, {}).Set(1); },
               [&] { consumer = {}; }, [&] { shared = {}; });
}

SCENARIO(Share, AnErrorIsReportedAtMostOnceAsItsConsumerLeaves, 4) {
  Pending work;
  SharedFuture<Value> shared = Share(work.Take());
  Future<Value> consumer = shared.future();
  Concurrently([&] { work.promise.Set(Failure()); }, [&] { consumer = {}; });
  shared = {};
  // A copy that reaches a consumer just as it is cancelled stays quiet.
  Require(TakeUnhandledErrors() <= 1);
}

// Work that waits for a promise, which it leaves in `promise`.
Future<Value> StartWork(Scope& scope, Promise<Value>& promise, bool& ended) {
  return scope.Run([&] {
    Pending work;
    work.AnswerCancellation();
    promise = work.promise;
    return work.Take().Observe(Inline(),
                               [&](const Result<Value>&) { ended = true; });
  });
}

SCENARIO(Scope, JoinWaitsForWorkThatEndsMeanwhile, 2) {
  Scope scope;
  Promise<Value> promise;
  bool ended = false;
  StartWork(scope, promise, ended).Detach();
  Concurrently([&] { promise.Set(1); },
               [&] { Require(scope.Join().BlockingGet().ok() && ended); });
}

SCENARIO(Scope, RunIsEitherRefusedOrWaitedFor, 3) {
  Scope scope;
  bool ran = false;
  bool ran_before_join = false;
  absl::Status status;
  Concurrently([&] { status = scope.Run([&] { ran = true; }).BlockingGet(); },
               [&] {
                 Require(scope.Join().BlockingGet().ok());
                 ran_before_join = ran;
               });
  Require(ran_before_join ? status.ok() : absl::IsUnavailable(status) && !ran);
}

SCENARIO(Scope, CancelReachesWorkThatIsStarting, 2) {
  Scope scope;
  Promise<Value> promise;
  bool ended = false;
  Future<Value> future;
  Concurrently([&] { future = StartWork(scope, promise, ended); },
               [&] { scope.Cancel(); });
  Require(IsCancelled(ResultOf(future)));
  Require(scope.Join().ready());
}

SCENARIO(Scope, IsDestroyedWhileItsWorkEnds, 2) {
  std::optional<Scope> scope(std::in_place);
  Promise<Value> promise;
  bool ended = false;
  Receiver receiver;
  receiver.Receive(StartWork(*scope, promise, ended));
  Concurrently([&] { std::exchange(promise, {}).Set(1); },
               [&] { scope.reset(); });
  Require(Holds(receiver.result(), 1) || IsCancelled(receiver.result()));
  // The destructor reports a thread that is too slow for its patience.
  Require(TakeUnhandledErrors() <= 1);
}

SCENARIO(Shield, KeepsCancellationFromWorkThatIsFailing, 4) {
  Pending work;
  Future<Value> future = Shield([&] { return work.Take(); });
  Concurrently([&] { work.promise.Set(Failure()); }, [&] { future = {}; });
  Require(!work.promise.cancelled());
  Require(TakeUnhandledErrors() == 1);
}

}  // namespace
}  // namespace erelong::explore
