// The timer's threads, and timeouts on a manual clock and on a real timer.

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "erelong/executors/internal/blocking.h"
#include "erelong/executors/internal/latch.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/manual_clock.h"
#include "erelong/timers/timer.h"
#include "tests/explore/scenario.h"

namespace erelong::explore {
namespace {

using internal::Latch;

constexpr absl::Duration kLimit = absl::Microseconds(100);
constexpr absl::Duration kGrace = absl::Milliseconds(5);
// More than the timer's tick and its least interval between polls.
constexpr absl::Duration kSlack = absl::Microseconds(100);

TimerOptions Standbys(int count) {
  return {.standby_threads = count, .take_over_after = kGrace};
}

// Calls `fn` after `delay`. It must not be early, and the timer's threads must
// not sleep more than `lateness` past its time.
template <typename Fn>
void ScheduleOnTime(Timer& timer, absl::Duration delay, absl::Duration lateness,
                    Fn fn) {
  const int64_t due =
      internal::NanosOf(timer.Now()) + absl::ToInt64Nanoseconds(delay);
  const int64_t idle = IdleTime();
  const auto check = [=, &timer] {
    Require(internal::NanosOf(timer.Now()) >= due);
    Require(absl::Nanoseconds(IdleTime() - idle) <= delay + lateness);
    fn();
  };
  Require(timer.Schedule(delay, check).ok());
}

void SleepOn(Timer& timer, absl::Duration delay, absl::Duration lateness) {
  // Shared, since Open() may still be running when Wait() returns.
  const auto fired = std::make_shared<Latch>();
  ScheduleOnTime(timer, delay, lateness, [fired] { fired->Open(); });
  fired->Wait();
}

Future<Value> Limited(Timer& timer, Future<Value> future) {
  return WithTimer(timer, [&] { return Within(std::move(future), kLimit); });
}

SCENARIO(Timer, WakesForAnEarlierDeadline, 3) {
  Timer timer(Standbys(0));
  const absl::StatusOr<TimerHandle> far =
      timer.Schedule(absl::Hours(1), [](const absl::Status&) {});
  SleepOn(timer, kLimit, kSlack);
}

SCENARIO(Timer, WakesFromIdleness, 3) {
  Timer timer(Standbys(0));
  SleepOn(timer, kLimit, kSlack);
  SleepOn(timer, kLimit, kSlack);
}

SCENARIO(Timer, TwoThreadsStartItAtOnce, 2) {
  Timer timer(Standbys(0));
  Concurrently([&] { SleepOn(timer, kLimit, kSlack); },
               [&] { SleepOn(timer, 10 * kLimit, kSlack); });
  Require(timer.stats().threads == 1);
}

SCENARIO(Timer, CancelRacesWithFiring, 3) {
  int runs = 0;
  int callbacks = 0;
  bool cancelled = false;
  {
    Timer timer(Standbys(0));
    const absl::StatusOr<TimerHandle> handle =
        timer.Schedule(kLimit, [&, tracked = Tracked(callbacks)] { ++runs; });
    cancelled = handle->Cancel();
    Require(timer.pending() == 0);
  }
  Require(runs == (cancelled ? 0 : 1) && callbacks == 0);
}

SCENARIO(Timer, CancelRacesWithDestruction, 2) {
  std::optional<Timer> timer(std::in_place, Standbys(0));
  int runs = 0;
  bool cancelled = false;
  absl::StatusOr<TimerHandle> handle =
      timer->Schedule(kLimit, [&](const absl::Status&) { ++runs; });
  Concurrently([&] { cancelled = std::exchange(*handle, {}).Cancel(); },
               [&] { timer.reset(); });
  Require(runs == (cancelled ? 0 : 1));
}

SCENARIO(Timer, ItsOwnCallbackDestroysItAndTheRestOfTheBatchRuns, 2) {
  auto timer = std::make_unique<Timer>(Standbys(1));
  int runs = 0;
  const auto count = [&](const absl::Status&) { ++runs; };
  Require(timer->Schedule(kLimit + absl::Nanoseconds(1), count).ok());
  Latch destroyed;
  const auto destroy = [&] {
    timer.reset();
    destroyed.Open();
  };
  Require(timer->Schedule(kLimit, destroy).ok());
  destroyed.Wait();
  Require(runs == 1);
}

SCENARIO(Timer, AStandbyTakesOverFromABlockedCallback, 2) {
  Latch unblocked;
  Timer timer(Standbys(1));
  ScheduleOnTime(timer, kLimit, kSlack, [&] { unblocked.Wait(); });
  SleepOn(timer, kLimit, kGrace + kSlack);
  unblocked.Open();
}

SCENARIO(Timer, AStandbyThatWentIdleTakesOver, 2) {
  Latch unblocked;
  Timer timer(Standbys(1));
  SleepOn(timer, kLimit, kSlack);
  SleepFor(absl::ToInt64Nanoseconds(10 * kGrace));
  ScheduleOnTime(timer, kLimit, kSlack, [&] { unblocked.Wait(); });
  SleepOn(timer, 2 * kLimit, kGrace + kSlack);
  unblocked.Open();
}

SCENARIO(Timer, AThreadThatWasReplacedTakesOverInItsTurn, 2) {
  Latch first;
  Latch second;
  Timer timer(Standbys(1));
  for (Latch* unblocked : {&first, &second}) {
    ScheduleOnTime(timer, kLimit, kGrace + kSlack, [=] { unblocked->Wait(); });
    SleepOn(timer, 2 * kLimit, kGrace + kSlack);
    unblocked->Open();
  }
}

SCENARIO(Timer, TwoStandbysTakeOverFromTwoBlockedCallbacks, 1) {
  Latch unblocked;
  Timer timer(Standbys(2));
  for (int i = 0; i < 2; ++i) {
    ScheduleOnTime(timer, kLimit, kGrace + kSlack, [&] { unblocked.Wait(); });
  }
  SleepOn(timer, 2 * kLimit, 2 * kGrace + kSlack);
  unblocked.Open();
}

SCENARIO(Timer, AStandbyTakesOverAtOnceFromACallbackThatSaysItWaits, 2) {
  Latch unblocked;
  Timer timer(
      {.standby_threads = 1, .take_over_after = absl::InfiniteDuration()});
  ScheduleOnTime(timer, kLimit, kSlack, [&] {
    const internal::BlockingSection section;
    Require(section.status().ok());
    unblocked.Wait();
  });
  SleepOn(timer, kLimit, kSlack);
  unblocked.Open();
}

SCENARIO(Timer, ACensusCountsWhatStaysPending, 2) {
  ManualClock clock;
  Timer& timer = clock.timer();
  const auto schedule = [&](absl::Duration delay) {
    return *timer.Schedule(delay, [](const absl::Status&) {});
  };
  const TimerHandle stays = schedule(absl::Hours(1));
  const TimerHandle leaves = schedule(absl::Hours(2));
  const TimerHandle fires = schedule(kLimit);
  Concurrently([&] { Require(timer.PendingBySite().size() == 1); },
               [&] { Require(leaves.Cancel()); },
               [&] { clock.Advance(kLimit); });
  Require(timer.pending() == 1);
}

SCENARIO(Within, SetRacesWithTheTimeout, 4) {
  ManualClock clock;
  Pending work;
  Receiver receiver;
  receiver.Receive(Limited(clock.timer(), work.Take()));
  Concurrently([&] { std::exchange(work.promise, {}).Set(1); },
               [&] { clock.Advance(kLimit); });
  Require(Holds(receiver.result(), 1) || IsTimedOut(receiver.result()));
}

SCENARIO(Within, SetRacesWithTheTimeoutAndCancel, 2) {
  ManualClock clock;
  Pending work;
  work.AnswerCancellation();
  Future<Value> future = Limited(clock.timer(), work.Take());
  Concurrently([&] { std::exchange(work.promise, {}).Set(1); },
               [&] { clock.Advance(kLimit); }, [&] { future.Cancel(); });
  const Result<Value> result = ResultOf(future);
  Require(Holds(result, 1) || IsTimedOut(result) || IsCancelled(result));
  Require(clock.timer().pending() == 0);
}

SCENARIO(Within, SetAndTheTimeoutRaceWithItsStart, 2) {
  ManualClock clock;
  Pending work;
  Receiver receiver;
  Concurrently([&] { receiver.Receive(Limited(clock.timer(), work.Take())); },
               [&] { std::exchange(work.promise, {}).Set(1); },
               [&] { clock.Advance(kLimit); });
  Require(Holds(receiver.result(), 1) || IsTimedOut(receiver.result()));
  Require(clock.timer().pending() == 0);
}

SCENARIO(Within, MarksTheWorkBeforeTheConsumerHears, 3) {
  ManualClock clock;
  Pending work;
  Future<Value> future = Limited(clock.timer(), work.Take());
  Concurrently([&] { clock.Advance(kLimit); },
               [&] {
                 Require(IsTimedOut(future.BlockingGet()));
                 Require(work.promise.cancelled());
               });
}

SCENARIO(Within, NestedTimeoutsRaceWithSet, 1) {
  ManualClock inner;
  ManualClock outer;
  Pending work;
  Future<Value> future =
      Limited(outer.timer(), Limited(inner.timer(), work.Take()));
  Concurrently([&] { std::exchange(work.promise, {}).Set(1); },
               [&] { inner.Advance(kLimit); }, [&] { outer.Advance(kLimit); });
  const Result<Value> result = ResultOf(future);
  Require(Holds(result, 1) || IsTimedOut(result));
}

SCENARIO(Within, SetRacesWithTheTimersDestruction, 3) {
  std::optional<ManualClock> clock(std::in_place);
  Pending work;
  Future<Value> future = Limited(clock->timer(), work.Take());
  Concurrently([&] { std::exchange(work.promise, {}).Set(1); },
               [&] { clock.reset(); });
  const Result<Value> result = ResultOf(future);
  Require(Holds(result, 1) || absl::IsUnavailable(result.status()));
}

SCENARIO(Sleep, StartsTheTimerAsItIsDestroyed, 1) {
  std::optional<Timer> timer(std::in_place, Standbys(1));
  Pending work;
  Future<void> future = WithTimer(*timer, [&] {
    return work.Take().Then(Inline(), [](Value) { return Sleep(kLimit); });
  });
  Concurrently([&] { work.promise.Set(1); }, [&] { timer.reset(); });
  const absl::Status status = ResultOf(future);
  Require(status.ok() || absl::IsUnavailable(status));
}

SCENARIO(WithinOr, TheFallbackIsUsedOrDestroyed, 1) {
  ManualClock clock;
  Pending work;
  Future<Value> future = WithTimer(
      clock.timer(), [&] { return WithinOr(work.Take(), kLimit, Value{7}); });
  Concurrently([&] { std::exchange(work.promise, {}).Set(1); },
               [&] { clock.Advance(kLimit); }, [&] { future.Cancel(); });
  const Result<Value> result = ResultOf(future);
  Require(Holds(result, 1) || Holds(result, 7) || IsCancelled(result));
}

SCENARIO(Within, ARequestCrossesTheTimerAndAPool, 1) {
  Timer timer(Standbys(0));
  ThreadPool pool({.threads = 1});
  Pending work;
  Future<Value> future =
      Limited(timer, work.Take()).Then(pool, [](Value n) { return n + 1; });
  work.promise.Set(1);
  const Result<Value> result = future.BlockingGet();
  Require(Holds(result, 2) || IsTimedOut(result));
  Require(timer.pending() == 0);
}

}  // namespace
}  // namespace erelong::explore
