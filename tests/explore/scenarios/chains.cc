// Promises, hooks, stages that return futures, and coroutines.

#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "tests/explore/scenario.h"

namespace erelong::explore {
namespace {

Future<Value> AddOne(Future<Value> future) {
  return std::move(future).Then(Inline(), [](Value n) { return n + 1; });
}

// Waits for `first`, and then yields `second`.
Future<Value> Sequence(Future<Value> first, Future<Value> second) {
  return std::move(first).Then(Inline(),
                               [second = std::move(second)](Value) mutable {
                                 return std::move(second);
                               });
}

SCENARIO(Promise, SetRacesWithAttach, 4) {
  Pending work;
  Receiver receiver;
  Concurrently([&] { std::exchange(work.promise, {}).Set(1); },
               [&] { receiver.Receive(AddOne(AddOne(work.Take()))); });
  Require(Holds(receiver.result(), 3));
}

SCENARIO(Promise, SetWakesABlockedConsumerThatDestroysThePromise, 4) {
  std::optional<Pending> work(std::in_place);
  int hooks = 0;
  work->promise.OnCancel([tracked = Tracked(hooks)] {});
  Concurrently([&, &promise = work->promise] { promise.Set(1); },
               [&] {
                 Require(Holds(work->future.BlockingGet(), 1));
                 work.reset();
               });
  Require(hooks == 0);
}

SCENARIO(Promise, ExactlyOneOfTwoSetsWins, 3) {
  Pending work;
  Receiver receiver;
  Promise<Value> copy = work.promise;
  bool first_won = false;
  bool second_won = false;
  Concurrently([&] { first_won = std::exchange(work.promise, {}).Set(1); },
               [&] { second_won = std::exchange(copy, {}).Set(2); },
               [&] { receiver.Receive(work.Take()); });
  Require(first_won != second_won);
  Require(Holds(receiver.result(), first_won ? 1 : 2));
}

SCENARIO(Promise, ACopyThatDiesDoesNotBreakAPromiseThatIsSet, 3) {
  Pending work;
  Receiver receiver;
  Promise<Value> copy = work.promise;
  Concurrently([&] { Require(std::exchange(work.promise, {}).Set(1)); },
               [&] { copy = {}; }, [&] { receiver.Receive(work.Take()); });
  Require(Holds(receiver.result(), 1));
}

SCENARIO(Promise, TheLastCopyToDieBreaksIt, 3) {
  Pending work;
  Receiver receiver;
  Promise<Value> copy = work.promise;
  work.promise.OnCancel([] { Require(false); });
  Concurrently([&] { work.promise = {}; }, [&] { copy = {}; },
               [&] { receiver.Receive(work.Take()); });
  Require(absl::IsAborted(receiver.result().status()));
}

SCENARIO(Promise, AnErrorRacesWithDroppingTheFuture, 4) {
  Pending work;
  Future<Value> future = AddOne(work.Take());
  Concurrently([&] { std::exchange(work.promise, {}).Set(Failure()); },
               [&] { future = {}; });
  Require(TakeUnhandledErrors() <= 1);
}

SCENARIO(Promise, AnErrorThatRacesWithDetachIsReportedOnce, 4) {
  Pending work;
  Concurrently([&] { std::exchange(work.promise, {}).Set(Failure()); },
               [&] { AddOne(work.Take()).Detach(); });
  Require(TakeUnhandledErrors() == 1);
}

SCENARIO(Promise, SetRacesWithCancel, 4) {
  Pending work;
  Future<Value> future = AddOne(work.Take());
  Concurrently([&] { std::exchange(work.promise, {}).Set(1); },
               [&] { future.Cancel(); });
  const Result<Value> result = ResultOf(future);
  Require(Holds(result, 2) || IsCancelled(result));
}

SCENARIO(Promise, AStageDestroysThePromiseThatIsBeingSetDuringCancel, 3) {
  Pending outer;
  Pending inner;
  Future<Value> future = Sequence(
      outer.Take(), inner.Take().Observe(Inline(), [&](const Result<Value>&) {
        inner.promise = {};
      }));
  outer.promise.Set(1);
  Concurrently([&] { inner.promise.Set(2); }, [&] { future.Cancel(); });
  Require(Holds(ResultOf(future), 2));
}

SCENARIO(Hook, CompletionDestroysOneThatIsBeingAdded, 4) {
  Pending work;
  int hooks = 0;
  Concurrently(
      [&] { work.promise.Set(1); },
      [&] {
        work.promise.OnCancel([tracked = Tracked(hooks)] { Require(false); });
      });
  Require(hooks == 0);
}

SCENARIO(Hook, EachRunsOnceWhenAddedDuringCancel, 3) {
  Pending work;
  const auto add_hook = [&](int& calls) {
    work.promise.OnCancel([&calls](const absl::Status& reason) {
      Require(absl::IsDataLoss(reason));
      ++calls;
    });
  };
  int first = 0;
  int second = 0;
  Concurrently([&] { add_hook(first); }, [&] { add_hook(second); },
               [&] { work.future.Cancel(Failure()); });
  Require(first == 1 && second == 1);
  work.promise.Set(1);
}

SCENARIO(Hook, RunsAtMostOnceAmidSetAndDrop, 3) {
  Pending work;
  int hooks = 0;
  int calls = 0;
  Concurrently(
      [&] {
        work.promise.OnCancel([&, tracked = Tracked(hooks)] { ++calls; });
      },
      [&] { work.promise.Set(1); }, [&] { work.future = {}; });
  Require(calls <= 1 && hooks == 0);
}

SCENARIO(Hook, SetsThePromiseWhileTheProducerDoes, 4) {
  Pending work;
  work.AnswerCancellation();
  bool won = false;
  Concurrently([&] { won = std::exchange(work.promise, {}).Set(1); },
               [&] { work.future.Cancel(); });
  const Result<Value> result = ResultOf(work.future);
  Require(won ? Holds(result, 1) : IsCancelled(result));
}

SCENARIO(Flatten, BothPromisesAreSetDuringAttach, 3) {
  Pending outer;
  Pending inner;
  Receiver receiver;
  Concurrently(
      [&] { std::exchange(outer.promise, {}).Set(1); },
      [&] { std::exchange(inner.promise, {}).Set(2); },
      [&] { receiver.Receive(Sequence(outer.Take(), AddOne(inner.Take()))); });
  Require(Holds(receiver.result(), 3));
}

SCENARIO(Flatten, CancelAlwaysReachesTheInnerProducer, 4) {
  Pending outer;
  Pending inner;
  inner.AnswerCancellation();
  Future<Value> future = Sequence(outer.Take(), inner.Take());
  Concurrently([&] { outer.promise.Set(1); }, [&] { future.Cancel(); });
  Require(inner.promise.cancelled());
  Require(IsCancelled(ResultOf(future)));
}

SCENARIO(Flatten, CancelRacesWithBothPromises, 3) {
  Pending outer;
  Pending inner;
  Future<Value> future = Sequence(outer.Take(), inner.Take());
  Concurrently([&] { std::exchange(outer.promise, {}).Set(1); },
               [&] { std::exchange(inner.promise, {}).Set(2); },
               [&] { future.Cancel(); });
  const Result<Value> result = ResultOf(future);
  Require(Holds(result, 2) || IsCancelled(result));
}

SCENARIO(Flatten, ALateHookDoesNotBlockTheWayToTheInnerProducer, 3) {
  Pending outer;
  Pending inner;
  inner.AnswerCancellation();
  Future<Value> future = Sequence(outer.Take(), inner.Take());
  int hooks = 0;
  Concurrently([&] { outer.promise.Set(1); },
               [&] { outer.promise.OnCancel([tracked = Tracked(hooks)] {}); },
               [&] { future.Cancel(); });
  Require(hooks == 0);
  Require(IsCancelled(ResultOf(future)));
}

SCENARIO(Flatten, CancelFollowsTailCalls, 2) {
  Pending first;
  Pending second;
  Pending third;
  Pending last;
  last.AnswerCancellation();
  Future<Value> future = AddOne(
      Sequence(first.Take(),
               Sequence(second.Take(), Sequence(third.Take(), last.Take()))));
  first.promise.Set(1);
  Concurrently([&] { std::exchange(second.promise, {}).Set(2); },
               [&] { std::exchange(third.promise, {}).Set(3); },
               [&] { future.Cancel(); });
  Require(last.promise.cancelled());
  Require(IsCancelled(ResultOf(future)));
}

SCENARIO(Flatten, ATailCallRacesWithAttachAndItsOwnResult, 3) {
  Pending first;
  Pending second;
  Pending last;
  Receiver receiver;
  Future<Value> future =
      Sequence(first.Take(), Sequence(second.Take(), last.Take()));
  first.promise.Set(1);
  Concurrently([&] { std::exchange(second.promise, {}).Set(2); },
               [&] { std::exchange(last.promise, {}).Set(3); },
               [&] { receiver.Receive(std::move(future)); });
  Require(Holds(receiver.result(), 3));
}

Future<Value> Sum(Future<Value> first, Future<Value> second) {
  co_await SwitchTo(Inline());
  const Value one = co_await Try(std::move(first));
  const Value other = co_await Try(std::move(second));
  co_return one + other;
}

SCENARIO(Coroutine, SuspendsWhileItsInputsArrive, 3) {
  Pending first;
  Pending second;
  Receiver receiver;
  Concurrently([&] { receiver.Receive(Sum(first.Take(), second.Take())); },
               [&] { std::exchange(first.promise, {}).Set(1); },
               [&] { std::exchange(second.promise, {}).Set(2); });
  Require(Holds(receiver.result(), 3));
}

SCENARIO(Coroutine, CancelReachesWhatItAwaitsNext, 4) {
  Pending first;
  Pending second;
  second.AnswerCancellation();
  Future<Value> future = Sum(first.Take(), second.Take());
  Concurrently([&] { std::exchange(first.promise, {}).Set(1); },
               [&] { future.Cancel(); });
  Require(IsCancelled(ResultOf(future)));
}

SCENARIO(Coroutine, IsDroppedWhileItsInputsArrive, 3) {
  Pending first;
  Pending second;
  Future<Value> future = Sum(first.Take(), second.Take());
  Concurrently([&] { std::exchange(first.promise, {}).Set(1); },
               [&] { std::exchange(second.promise, {}).Set(2); },
               [&] { future = {}; });
}

}  // namespace
}  // namespace erelong::explore
