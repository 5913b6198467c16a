// The thread pool and Serial, alone and under futures.

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/executors/internal/blocking.h"
#include "erelong/executors/internal/latch.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/executors/plugin.h"
#include "erelong/executors/serial.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/loop.h"
#include "tests/explore/scenario.h"

namespace erelong::explore {
namespace {

using internal::Latch;

// Lets the workers run until they all sleep.
void LetWorkersSleep() { SleepFor(1); }

// Submits a task while `other` runs. The task must run once if it is accepted.
template <typename Other, typename Finish>
void SubmitDuring(const Executor& executor, Other other, Finish finish) {
  int runs = 0;
  absl::Status accepted;
  Concurrently([&] { accepted = executor.Execute([&] { ++runs; }); }, other);
  finish();
  Require(runs == (accepted.ok() ? 1 : 0));
}

// Each task waits for the other, so both workers must wake.
void MeetOn(ThreadPool& pool) {
  Latch first;
  Latch second;
  const auto meet = [&](Latch& mine, Latch& theirs) {
    Require(pool.Execute([&mine, &theirs] {
                  mine.Open();
                  theirs.Wait();
                })
                .ok());
  };
  meet(first, second);
  meet(second, first);
  first.Wait();
  second.Wait();
  pool.Shutdown();
}

SCENARIO(ThreadPool, WakesAWorkerThatIsFallingAsleep, 3) {
  ThreadPool pool({.threads = 1});
  for (Value round = 0; round < 2; ++round) {
    Require(Holds(Async(pool, [round] { return round; }).BlockingGet(), round));
  }
}

SCENARIO(ThreadPool, WakesASecondWorkerWhenTheFirstBlocks, 1) {
  ThreadPool pool({.threads = 2});
  MeetOn(pool);
}

SCENARIO(ThreadPool, WakesTwoWorkersThatSleep, 1) {
  ThreadPool pool({.threads = 2});
  LetWorkersSleep();
  MeetOn(pool);
}

SCENARIO(ThreadPool, HandsOnFromAWorkerThatPolls, 1) {
  internal::usable_cores = 2;
  ThreadPool pool({.threads = 2});
  MeetOn(pool);
}

SCENARIO(ThreadPool, AWorkerThatPollsRunsSmallBatchesInOrder, 1) {
  internal::usable_cores = 2;
  ThreadPool pool({.threads = 1});
  int runs = 0;
  for (int batch = 0; batch < 2; ++batch) {
    Require(pool.Execute([&runs, batch] { Require(runs++ == batch); }).ok());
    Require(Async(pool, [] {}).BlockingGet().ok());
  }
  Require(runs == 2);
}

SCENARIO(ThreadPool, ALoneWorkersOwnTaskOvertakesNoOther, 2) {
  ThreadPool pool({.threads = 1});
  Latch queued;
  Latch done;
  bool ran = false;
  Require(pool.Execute([&] {
                Require(pool.Execute([] {}).ok());
                queued.Wait();
                Require(pool.Execute([&] {
                              Require(ran);
                              done.Open();
                            })
                            .ok());
              })
              .ok());
  Require(pool.Execute([&] { ran = true; }).ok());
  queued.Open();
  done.Wait();
  pool.Shutdown();
}

SCENARIO(ThreadPool, AWorkerThatStandsByTakesOverFromOneThatBlocks, 1) {
  internal::usable_cores = 2;
  ThreadPool pool({.threads = 2});
  Latch done;
  const auto block = [&] {
    Require(pool.Execute([&] { done.Open(); }).ok());
    done.Wait();
  };
  Require(pool.Execute([&] { Require(pool.Execute(block).ok()); }).ok());
  done.Wait();
  pool.Shutdown();
}

SCENARIO(ThreadPool, RunsWhatItAcceptsDuringShutdown, 2) {
  ThreadPool pool({.threads = 1});
  SubmitDuring(pool, [&] { pool.Shutdown(); }, [] {});
}

SCENARIO(ThreadPool, TwoWorkersRunWhatItAcceptsDuringShutdown, 1) {
  ThreadPool pool({.threads = 2});
  SubmitDuring(pool, [&] { pool.Shutdown(); }, [] {});
}

SCENARIO(ThreadPool, EachShutdownWaitsForTheTasks, 2) {
  ThreadPool pool({.threads = 1});
  bool ran = false;
  Require(pool.Execute([&] { ran = true; }).ok());
  const auto shut_down = [&] {
    pool.Shutdown();
    Require(ran);
  };
  Concurrently(shut_down, shut_down);
}

SCENARIO(ThreadPool, AHandleIsUsedWhileThePoolIsDestroyed, 2) {
  std::optional<ThreadPool> pool(std::in_place,
                                 ThreadPoolOptions{.threads = 1});
  Pending work;
  Receiver receiver;
  receiver.Receive(work.Take(), *pool);
  Concurrently([&] { work.promise.Set(1); }, [&] { pool.reset(); });
  Require(Holds(receiver.result(), 1) ||
          absl::IsUnavailable(receiver.result().status()));
}

SCENARIO(ThreadPool, ItsOwnTaskDestroysIt, 3) {
  auto pool = std::make_unique<ThreadPool>(ThreadPoolOptions{.threads = 1});
  const Executor executor = *pool;
  Require(executor.Execute([&pool] { pool.reset(); }).ok());
  Join(1);
}

SCENARIO(ThreadPool, ABoundedQueueGivesEveryPlaceBack, 1) {
  ThreadPool pool({.threads = 1, .max_queued = 1});
  const auto submit = [&] {
    const absl::Status status = Async(pool, [] {}).BlockingGet();
    Require(status.ok() || absl::IsResourceExhausted(status));
  };
  Concurrently(submit, submit);
  Require(Async(pool, [] {}).BlockingGet().ok());
}

SCENARIO(ThreadPool, ACancelledTaskEitherRunsOrYieldsTheReason, 3) {
  ThreadPool pool({.threads = 1});
  bool ran = false;
  Future<void> future = Async(pool, [&] { ran = true; });
  future.Cancel();
  const absl::Status status = future.BlockingGet();
  Require(ran ? status.ok() : absl::IsCancelled(status));
}

SCENARIO(ThreadPool, ItsCountsAreNeverNegative, 3) {
  ThreadPool pool({.threads = 1});
  Require(pool.Execute([] {}).ok());
  const ExecutorStats stats = pool.stats();
  Require(stats.queued >= 0 && stats.running >= 0);
}

Future<Value> AwaitOn(Executor executor, Future<Value> future) {
  co_await SwitchTo(std::move(executor));
  co_return co_await std::move(future);
}

SCENARIO(ThreadPool, ACoroutineEndsThoughThePoolShutsDown, 2) {
  ThreadPool pool({.threads = 1});
  Pending work;
  Future<Value> future = AwaitOn(pool, work.Take());
  Concurrently([&] { work.promise.Set(1); }, [&] { pool.Shutdown(); });
  const Result<Value> result = ResultOf(future);
  Require(Holds(result, 1) || absl::IsUnavailable(result.status()));
}

SCENARIO(Serial, TasksOnTwoWorkersDoNotOverlap, 1) {
  ThreadPool pool({.threads = 2});
  const Serial serial(pool);
  int runs = 0;
  LetWorkersSleep();
  for (int i = 0; i < 2; ++i) Require(serial.Execute([&] { ++runs; }).ok());
  pool.Shutdown();
  Require(runs == 2);
}

SCENARIO(Serial, KeepsEachThreadsOrderAndLosesNoTask, 3) {
  const Serial serial(Inline());
  int runs = 0;
  const auto submit = [&](int& last) {
    for (int i = 1; i <= 2; ++i) {
      Require(serial
                  .Execute([&runs, &last, i] {
                    Require(std::exchange(last, i) == i - 1);
                    ++runs;
                  })
                  .ok());
    }
  };
  int one = 0;
  int other = 0;
  Concurrently([&] { submit(one); }, [&] { submit(other); });
  Require(runs == 4);
}

SCENARIO(Serial, RunsWhatItAcceptsWhileThePoolShutsDown, 1) {
  ThreadPool pool({.threads = 1});
  const Serial serial(pool);
  SubmitDuring(
      serial, [&] { SubmitDuring(serial, [&] { pool.Shutdown(); }, [] {}); },
      [] {});
}

SCENARIO(Serial, RunsWhatItAcceptsWhenThePoolIsFull, 1) {
  ThreadPool pool({.threads = 1, .max_queued = 1});
  const Serial serial(pool);
  bool ran = false;
  absl::Status accepted;
  SubmitDuring(
      serial, [&] { accepted = serial.Execute([&] { ran = true; }); },
      [&] { pool.Shutdown(); });
  Require(ran == accepted.ok());
}

SCENARIO(Serial, ALongQueueYieldsWhileThePoolShutsDown, 2) {
  constexpr int kMoreThanATurn = 18;
  ThreadPool pool({.threads = 1});
  const Serial serial(pool);
  int runs = 0;
  Latch queued;
  const auto fill = [&] {
    for (int i = 0; i < kMoreThanATurn; ++i) {
      Require(serial.Execute([&runs, i] { Require(runs++ == i); }).ok());
    }
    queued.Open();
  };
  Require(serial.Execute(fill).ok());
  queued.Wait();
  pool.Shutdown();
  Require(runs == kMoreThanATurn);
}

template <typename Fn>
void RunRefused(const Executor& executor, Fn fn) {
  internal::BackendOf(executor)->RunRefused(internal::NewTask(std::move(fn)));
}

// The tasks share a plain count, so any two that overlap race.
void RefuseDuringShutdown(ThreadPool& pool, const Executor& executor) {
  int runs = 0;
  Require(executor.Execute([&] { ++runs; }).ok());
  Concurrently([&] { RunRefused(executor, [&] { ++runs; }); },
               [&] {
                 pool.Shutdown();
                 RunRefused(executor, [&] { ++runs; });
               });
  Require(runs == 3);
}

SCENARIO(ThreadPool, RefusedTasksTakeTurnsWithItsOneThread, 2) {
  ThreadPool pool({.threads = 1});
  RefuseDuringShutdown(pool, pool);
}

SCENARIO(Serial, RefusedTasksTakeTurnsWithItsOwn, 1) {
  ThreadPool pool({.threads = 2});
  LetWorkersSleep();
  RefuseDuringShutdown(pool, Serial(pool));
}

SCENARIO(Serial, ATurnThatMeetsARefusedTaskIsNotLost, 3) {
  const Serial serial(Inline());
  int runs = 0;
  Concurrently([&] { Require(serial.Execute([&] { ++runs; }).ok()); },
               [&] { RunRefused(serial, [&] { ++runs; }); });
  Require(runs == 2);
}

SCENARIO(Plugin, RefusedTasksTakeTurnsWithItsOwn, 3) {
  struct Keeper : ExecutorPlugin {
    absl::Status Submit(Task& task) override {
      tasks.push_back(std::move(task));
      return absl::OkStatus();
    }
    std::vector<Task> tasks;
  };
  const auto keeper = std::make_shared<Keeper>();
  const Executor executor = MakeExecutor("loop", keeper);
  int runs = 0;
  for (int i = 0; i < 2; ++i) Require(executor.Execute([&] { ++runs; }).ok());
  const auto refuse = [&] { RunRefused(executor, [&] { ++runs; }); };
  Concurrently(
      [&] {
        for (Task& task : keeper->tasks) task();
      },
      refuse, refuse);
  Require(runs == 4);
}

void WaitInASection(Latch& latch) {
  const internal::BlockingSection section;
  Require(section.status().ok());
  latch.Wait();
}

// Two tasks wait for a third, and share a plain count with it.
SCENARIO(ThreadPool, WaitersTakeTurnsWithTheSparesOfOneThread, 1) {
  Latch event;
  int steps = 0;
  ThreadPool pool({.threads = 1});
  const auto wait = [&] {
    ++steps;
    WaitInASection(event);
    ++steps;
  };
  Require(pool.Execute(wait).ok() && pool.Execute(wait).ok());
  Require(pool.Execute([&] {
                event.Open();
                ++steps;
              })
              .ok());
  pool.Shutdown();
  Require(steps == 5);
}

SCENARIO(ThreadPool, AWaiterGetsItsSeatFromASpareThatIsFallingAsleep, 2) {
  Latch event;
  Latch ended;
  ThreadPool pool({.threads = 1, .max_spare_threads = 1});
  Require(pool.Execute([&] {
                for (int i = 0; i < 2; ++i) WaitInASection(event);
                ended.Open();
              })
              .ok());
  event.Open();
  ended.Wait();
}

SCENARIO(ThreadPool, ASpareRunsWhatBothWorkersWaitFor, 0) {
  Latch event;
  ThreadPool pool({.threads = 2});
  LetWorkersSleep();
  for (int i = 0; i < 2; ++i)
    Require(pool.Execute([&] { WaitInASection(event); }).ok());
  Require(pool.Execute([&] { event.Open(); }).ok());
}

SCENARIO(ThreadPool, AWaiterReturnsToARefusedTaskOfAClosedPool, 2) {
  Latch closed;
  Latch event;
  int steps = 0;
  ThreadPool pool({.threads = 1});
  Require(pool.Execute([&] {
                pool.Shutdown();
                closed.Open();
                WaitInASection(event);
                ++steps;
              })
              .ok());
  closed.Wait();
  RunRefused(pool, [&] {
    event.Open();
    ++steps;
  });
  pool.Shutdown();
  Require(steps == 2);
}

// Is a husk from the start. One that is lost or ended twice shows as a leak or
// a double free.
class Husk final : public internal::TaskNode {
 public:
  explicit Husk(internal::ExecutorBackend& backend) : backend_(backend) {}

  bool withdrawn() const noexcept override { return true; }
  void Abandon(absl::Status /*why*/) noexcept override { Run(); }
  void Run() noexcept override {
    backend_.NoteHuskFreed();
    delete this;
  }

 private:
  internal::ExecutorBackend& backend_;
};

// The last withdrawal starts a sweep, while a husk and a task are on their way.
template <typename Owner>
void SweepWhileItRuns(ThreadPool& pool, const Owner& owner) {
  constexpr int kWithdrawalsPerLook = 32;
  internal::ExecutorBackend& backend = *internal::BackendOf(Executor(owner));
  LetWorkersSleep();
  for (int i = 1; i < kWithdrawalsPerLook; ++i) {
    backend.NoteWithdrawn();
    backend.NoteHuskFreed();
  }
  int runs = 0;
  Require(
      backend.Enqueue(new Husk(backend), internal::Admission::kBounded).ok());
  Require(owner.Execute([&] { ++runs; }).ok());
  backend.NoteWithdrawn();
  pool.Shutdown();
  Require(runs == 1 && owner.stats().queued == 0 && owner.stats().running == 0);
}

SCENARIO(ThreadPool, ASweepRacesWithItsOneThread, 2) {
  ThreadPool pool({.threads = 1, .max_queued = 2});
  SweepWhileItRuns(pool, pool);
}

SCENARIO(ThreadPool, ASweepRacesWithTwoWorkers, 1) {
  ThreadPool pool({.threads = 2});
  SweepWhileItRuns(pool, pool);
}

SCENARIO(Serial, ASweepRacesWithATurn, 2) {
  ThreadPool pool({.threads = 1});
  SweepWhileItRuns(pool, Serial(pool));
}

SCENARIO(MapConcurrent, GivesEveryValueInOrder, 1) {
  ThreadPool pool({.threads = 2});
  const std::vector<Value> items = {1, 2, 3};
  const Result<std::vector<Value>> values =
      MapConcurrent(pool, items, 2, [](Value n) { return n; }).BlockingGet();
  Require(values.ok() && *values == items);
}

}  // namespace
}  // namespace erelong::explore
