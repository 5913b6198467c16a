// WaitQueue, Semaphore, AsyncMutex, Event and WorkGate.

#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/matchers.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/shed.h"
#include "erelong/futures/sync/event.h"
#include "erelong/futures/sync/mutex.h"
#include "erelong/futures/sync/semaphore.h"
#include "erelong/futures/sync/work_gate.h"
#include "erelong/futures/timeout.h"
#include "erelong/futures/wait_queue.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace erelong {
namespace {

using enum absl::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;

class WaitQueueTest : public SimulatedTest {
 protected:
  Future<int> Wait() {
    WaitQueue<int>::Waiter waiter(room_);
    std::unique_lock lock(room_);
    const bool queued = waiters_->Push(waiter);
    lock.unlock();
    return queued ? waiter.Await() : waiter.Answer(room_.FullError());
  }

  WaitQueue<int>::Turn Pop() {
    const std::lock_guard lock(room_);
    return waiters_->Pop();
  }

  WaitRoom room_{"max_waiting", 3};
  std::optional<WaitQueue<int>> waiters_{std::in_place, room_};
};

TEST_F(WaitQueueTest, LeavesNoWaiterUnanswered) {
  const Future<int> served = Wait();
  const Future<int> dropped = Wait();
  const Future<int> left = Wait();
  EXPECT_THAT(Wait(), FailsWith(kResourceExhausted));
  Pop().Set(7);
  static_cast<void>(Pop());
  waiters_.reset();
  EXPECT_THAT(served, SucceedsWith(7));
  EXPECT_THAT(dropped, FailsWith(kAborted));
  EXPECT_THAT(left, FailsWith(kAborted));
}

TEST_F(WaitQueueTest, AnOfferFailsIfTheWaiterGaveUpAfterItsTurnCame) {
  const Future<int> timed = Within(Wait(), Ms(1));
  WaitQueue<int>::Turn turn = Pop();
  simulation_.Advance(Ms(1));
  int value = 7;
  EXPECT_FALSE(turn.Offer(value));
  EXPECT_THAT(timed, FailsWith(kDeadlineExceeded));
}

TEST_F(WaitQueueTest, AWaiterThatIsCancelledBeforeItQueuesLeavesAtOnce) {
  Scope scope;
  Future<int> waiter;
  const Future<void> run = scope.Run([&] {
    scope.Cancel();
    waiter = Wait();
  });
  EXPECT_THAT(waiter, FailsWith(kCancelled));
  EXPECT_EQ(room_.stats().waiting, 0);
}

using SemaphoreTest = SimulatedTest;

TEST_F(SemaphoreTest, ServesWaitersInOrderAndLetsNobodyOvertake) {
  Semaphore semaphore(2);
  std::optional<Permit> first = semaphore.TryAcquire();
  Future<Permit> second = semaphore.Acquire();
  Future<Permit> third = semaphore.Acquire();
  Future<Permit> fourth = semaphore.Acquire();
  EXPECT_TRUE(second.ready());
  EXPECT_THAT(third, IsPending());
  first.reset();
  EXPECT_FALSE(semaphore.TryAcquire());
  EXPECT_THAT(third, Succeeds());
  EXPECT_THAT(fourth, IsPending());
  EXPECT_EQ(semaphore.stats().held, 2);
  EXPECT_EQ(semaphore.stats().waiting, 1);
  third = {};
  EXPECT_THAT(fourth, Succeeds());
  second = {};
  fourth = {};
  EXPECT_EQ(semaphore.stats().held, 0);
  EXPECT_EQ(semaphore.stats().waited, 2);
}

TEST_F(SemaphoreTest, RefusesWhenTheQueueIsFull) {
  Semaphore semaphore({.permits = 1, .max_waiting = 0});
  std::optional<Permit> held = semaphore.TryAcquire();
  EXPECT_THAT(semaphore.Acquire(),
              FailsWith(kResourceExhausted, HasSubstr("max_waiting is 0")));
  EXPECT_TRUE(IsShed(semaphore.Acquire().BlockingGet().status()));
  EXPECT_EQ(semaphore.stats().refused, 2);
  held.reset();
  EXPECT_THAT(semaphore.Acquire(), Succeeds());
}

TEST_F(SemaphoreTest, NamesABadOption) {
  Semaphore none(0);
  EXPECT_THAT(none.Acquire(), FailsWith(kInvalidArgument,
                                        HasSubstr("SemaphoreOptions.permits")));
  Semaphore negative({.permits = 1, .max_waiting = -1});
  EXPECT_THAT(negative.status().message(),
              HasSubstr("SemaphoreOptions.max_waiting"));
  EXPECT_FALSE(negative.TryAcquire());
  EXPECT_THAT(AsyncMutex({.max_waiting = -1}).Lock(),
              FailsWith(kInvalidArgument, HasSubstr("AsyncMutexOptions")));
  EXPECT_THAT(Event({.max_waiting = -1}).Wait(),
              FailsWith(kInvalidArgument, HasSubstr("EventOptions")));
}

TEST_F(SemaphoreTest, ACancelledWaiterLeavesAtOnce) {
  Semaphore semaphore(1);
  std::optional<Permit> held = semaphore.TryAcquire();
  Future<Permit> leaves = semaphore.Acquire();
  Future<Permit> stays = semaphore.Acquire();
  leaves.Cancel();
  EXPECT_THAT(leaves, FailsWith(kCancelled));
  EXPECT_EQ(semaphore.stats().waiting, 1);
  EXPECT_EQ(semaphore.stats().gave_up, 1);
  held.reset();
  EXPECT_THAT(stays, Succeeds());
}

TEST_F(SemaphoreTest, ThePermitPassesAWaiterThatIsCancelledAsItComes) {
  Semaphore semaphore(1);
  std::optional<Permit> held = semaphore.TryAcquire();
  // Both are marked as cancelled before either's hook runs.
  Work<Permit> before;
  Work<Permit> after;
  before.promise.OnCancel([&] { held.reset(); });
  after.promise.OnCancel([&] { held.reset(); });
  Future<Permit> head = Race(before.Take(), semaphore.Acquire(), after.Take());
  Future<Permit> next = semaphore.Acquire();
  head = {};
  EXPECT_THAT(next, Succeeds());
}

TEST_F(SemaphoreTest, AnAcquireThatLosesARaceKeepsNoPermit) {
  Semaphore a(1);
  Semaphore b(1);
  EXPECT_TRUE(simulation_.Await(Race(a.Acquire(), b.Acquire())).ok());
  std::optional<Permit> held_a = a.TryAcquire();
  std::optional<Permit> held_b = b.TryAcquire();
  ASSERT_TRUE(held_a && held_b);
  Future<Permit> either = Race(a.Acquire(), b.Acquire());
  Future<Permit> next = b.Acquire();
  held_a.reset();
  held_b.reset();
  EXPECT_THAT(either, Succeeds());
  EXPECT_THAT(next, Succeeds());
}

TEST_F(SemaphoreTest, APermitForAStageThatNeverRunsGoesOn) {
  Semaphore semaphore(1);
  std::optional<Permit> held = semaphore.TryAcquire();
  Future<void> queued = semaphore.Acquire().Then(queue_, [](Permit) {});
  Future<Permit> next = semaphore.Acquire();
  held.reset();
  queued = {};
  EXPECT_THAT(next, Succeeds());
}

TEST_F(SemaphoreTest, ADetachedWaiterLeavesAtItsDeadline) {
  Semaphore semaphore(1);
  const std::optional<Permit> held = semaphore.TryAcquire();
  absl::Status heard;
  WithDeadline(Ms(5), [&] {
    semaphore.Acquire().Finally(Inline(), [&](absl::StatusOr<Permit> permit) {
      heard = permit.status();
    });
  }).Detach();
  simulation_.Advance(Ms(5));
  EXPECT_EQ(heard.code(), kDeadlineExceeded);
  EXPECT_EQ(semaphore.stats().waiting, 0);
}

TEST_F(SemaphoreTest, AScopeCancelsItsWaiters) {
  Semaphore semaphore(1);
  const std::optional<Permit> held = semaphore.TryAcquire();
  Scope scope;
  Future<Permit> waiter = scope.Run([&] { return semaphore.Acquire(); });
  EXPECT_THAT(scope.Shutdown(Ms(1)), Succeeds());
  EXPECT_THAT(waiter, FailsWith(kCancelled));
}

TEST_F(SemaphoreTest, ServesItsWaitersAfterItIsDestroyed) {
  std::optional<Semaphore> semaphore(std::in_place, 1);
  std::optional<Permit> held = semaphore->TryAcquire();
  Future<Permit> leaves = semaphore->Acquire();
  Future<Permit> stays = semaphore->Acquire();
  semaphore.reset();
  leaves = {};
  held.reset();
  EXPECT_THAT(stays, Succeeds());
}

TEST_F(SemaphoreTest, AMillionInlineWaitersNeedNoStack) {
  constexpr int kMany = Scaled(1'000'000);
  Semaphore semaphore({.permits = 1, .max_waiting = kMany});
  std::optional<Permit> held = semaphore.TryAcquire();
  int served = 0;
  for (int i = 0; i < kMany; ++i) {
    semaphore.Acquire().Finally(Inline(), [&, i](absl::StatusOr<Permit> got) {
      if (got.ok() && served == i) ++served;
    });
  }
  held.reset();
  EXPECT_EQ(served, kMany);
}

using MutexTest = SimulatedTest;

Future<void> Append(AsyncMutex* mutex, std::vector<int>* log, int id) {
  const Permit lock = co_await Try(mutex->Lock());
  log->push_back(id);
  co_await Try(Sleep(Ms(10)));
  log->push_back(id);
}

TEST_F(MutexTest, IsHeldAcrossAWaitAndSkipsAWaiterThatTimedOut) {
  AsyncMutex mutex;
  std::vector<int> log;
  Future<void> first = Append(&mutex, &log, 1);
  Future<void> late = Within(Append(&mutex, &log, 2), Ms(5));
  Future<void> last = Append(&mutex, &log, 3);
  EXPECT_TRUE(mutex.locked());
  EXPECT_FALSE(mutex.TryLock());
  EXPECT_THAT(late, FailsWith(kDeadlineExceeded));
  EXPECT_THAT(last, Succeeds());
  EXPECT_THAT(log, ElementsAre(1, 1, 3, 3));
  EXPECT_FALSE(mutex.locked());
}

Future<int> CountUnderLock(Executor pool, AsyncMutex* mutex, int* total) {
  int own = 0;
  for (int i = 0; i < Scaled(2000); ++i) {
    co_await SwitchTo(pool);
    const absl::StatusOr<Permit> lock =
        co_await Within(mutex->Lock(), absl::Microseconds(i % 50));
    if (!lock.ok()) continue;
    Future<void> added = Async(pool, [total] { ++*total; });
    co_await Try(std::move(added));
    ++own;
  }
  co_return own;
}

using MutexThreadsTest = CheckedTest;

TEST_F(MutexThreadsTest, TimeoutsLoseNoLock) {
  ThreadPool pool({.threads = 2});
  AsyncMutex mutex;
  int total = 0;
  const auto count = [&] { return CountUnderLock(pool, &mutex, &total); };
  const auto counts = All(count(), count(), count()).BlockingGet();
  ASSERT_TRUE(counts.ok());
  const auto [a, b, c] = *counts;
  EXPECT_EQ(total, a + b + c);
  EXPECT_THAT(mutex.Lock(), Succeeds());
}

using EventTest = SimulatedTest;

TEST_F(EventTest, WakesItsWaitersInOrderAndStaysSet) {
  Event event({.max_waiting = 3});
  std::vector<int> woken;
  for (int i = 0; i < 2; ++i) {
    event.Wait().Then(Inline(), [&, i] { woken.push_back(i); }).Detach();
  }
  Future<void> late = Within(event.Wait(), Ms(1));
  EXPECT_THAT(event.Wait(), FailsWith(kResourceExhausted));
  EXPECT_THAT(late, FailsWith(kDeadlineExceeded));
  EXPECT_EQ(event.stats().waiting, 2);
  event.Set();
  event.Set();
  EXPECT_THAT(woken, ElementsAre(0, 1));
  EXPECT_TRUE(event.is_set());
  EXPECT_TRUE(event.Wait().ready());
}

TEST_F(EventTest, FailsItsWaitersIfItIsDestroyedUnset) {
  EXPECT_THAT(Future<void>([] { return Event().Wait(); }()),
              FailsWith(kAborted));
}

TEST_F(EventTest, AWaiterMayDestroyIt) {
  std::optional<Event> event(std::in_place);
  event->Wait().Then(Inline(), [&] { event.reset(); }).Detach();
  Future<void> second = event->Wait();
  event->Set();
  EXPECT_THAT(second, Succeeds());
}

using WorkGateTest = SimulatedTest;

TEST_F(WorkGateTest, JoinWaitsForTheLastTicketEvenAfterTheGateIsGone) {
  std::optional<WorkGate> gate(std::in_place);
  absl::StatusOr<WorkGate::Ticket> ticket = gate->Enter();
  ASSERT_TRUE(ticket.ok());
  EXPECT_THAT(Within(gate->Join(), Ms(1)), FailsWith(kDeadlineExceeded));
  EXPECT_TRUE(gate->closed());
  EXPECT_EQ(gate->Enter().status().code(), kUnavailable);
  EXPECT_EQ(gate->stats().inside, 1);
  EXPECT_EQ(gate->stats().refused, 1);
  Future<void> joined = gate->Join();
  gate.reset();
  EXPECT_THAT(joined, IsPending());
  *ticket = {};
  EXPECT_THAT(joined, Succeeds());
}

TEST_F(WorkGateTest, RunCountsWorkThatATimeoutAbandoned) {
  WorkGate gate;
  Promise<int> stubborn;
  EXPECT_THAT(gate.Run([&] {
    Work work;
    stubborn = work.promise;
    return Within(work.Take(), Ms(1));
  }),
              FailsWith(kDeadlineExceeded));
  Future<void> joined = gate.Join();
  EXPECT_THAT(joined, IsPending());
  EXPECT_THAT(gate.Run([] {}), FailsWith(kUnavailable));
  stubborn.Set(1);
  EXPECT_THAT(joined, Succeeds());
}

}  // namespace
}  // namespace erelong
