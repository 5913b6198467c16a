// Composition on real threads. The races say most under the sanitizers.

#include <algorithm>
#include <array>
#include <atomic>
#include <barrier>
#include <cstddef>
#include <memory>
#include <ranges>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/loop.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/shared.h"
#include "erelong/futures/timeout.h"
#include "gmock/gmock.h"
#include "tests/compose/support.h"

namespace erelong {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;

// Counted, and on the heap, so that a leak or a late use shows.
using Value = std::shared_ptr<int>;

// Makes thousands of `Round`s, and has three threads go through them side by
// side, each calling Act() with its number. Then it calls each one's Check().
template <typename Round>
void RaceThrough() {
  constexpr int kThreads = 3;
  constexpr size_t kRounds = 4'000;
  // A barrier for each round would mostly time the wake-ups.
  constexpr size_t kRoundsPerBarrier = 8;
  const Value value = std::make_shared<int>(7);
  {
    std::vector<Round> rounds(kRounds);
    std::barrier barrier(kThreads);
    std::array<std::jthread, kThreads> threads;
    for (int thread = 0; thread < kThreads; ++thread) {
      threads[thread] = std::jthread([&, thread] {
        for (size_t i = 0; i < kRounds; ++i) {
          if (i % kRoundsPerBarrier == 0) barrier.arrive_and_wait();
          rounds[i].Act(thread, value);
        }
      });
    }
    for (std::jthread& thread : threads) thread.join();
    for (Round& round : rounds) round.Check();
  }
  EXPECT_EQ(value.use_count(), 1);
}

// Three inputs, each of which answers cancellation from inside its hook.
struct Inputs {
  std::vector<Future<Value>> Make() {
    std::vector<Future<Value>> futures(promises.size());
    for (size_t i = 0; i < promises.size(); ++i) {
      std::tie(promises[i], futures[i]) = MakePromise<Value>();
      promises[i].OnCancel([promise = promises[i]](absl::Status why) {
        promise.Set(std::move(why));
      });
    }
    return futures;
  }

  std::array<Promise<Value>, 3> promises;
};

template <typename T>
void ExpectDoneOrCancelled(Future<T>& future) {
  ASSERT_TRUE(future.ready());
  const Result<T> result = future.BlockingGet();
  EXPECT_TRUE(result.ok() || IsCancelled(result.status())) << result.status();
}

TEST(Races, InputsFinishWhileALoserAnswersFromItsHook) {
  struct Round : Inputs {
    void Act(int thread, const Value& value) { promises[thread].Set(value); }
    void Check() { EXPECT_THAT(race, SucceedsWith(testing::Pointee(7))); }

    Future<Value> race = Race(Make());
  };
  RaceThrough<Round>();
}

TEST(Races, AQuorumIsReachedWhileItIsCancelled) {
  struct Round : Inputs {
    void Act(int thread, const Value& value) {
      if (thread == 2) return quorum.Cancel();
      promises[thread].Set(value);
    }
    void Check() {
      ExpectDoneOrCancelled(quorum);
      EXPECT_TRUE(promises[2].cancelled());
    }

    Future<std::vector<Value>> quorum = FirstN(Make(), 2);
  };
  RaceThrough<Round>();
}

TEST(Races, InputsArriveWhileTheirPlacesAreWithdrawn) {
  struct Round : Inputs {
    void Act(int thread, const Value& value) {
      if (thread == 2) return sorted.resize(1);
      promises[thread].Set(value);
    }
    void Check() {
      EXPECT_THAT(sorted[0], SucceedsWith(testing::Pointee(7)));
      EXPECT_TRUE(promises[2].cancelled());
    }

    std::vector<Future<Value>> sorted = InCompletionOrder(Make());
  };
  RaceThrough<Round>();
}

TEST(Races, ConsumersComeAndGoWhileAShareCompletes) {
  struct Round {
    void Act(int thread, const Value& value) {
      if (thread == 0) work.first.Set(value);
      if (thread == 1) leaver.Cancel();
      if (thread == 2) joiner = std::exchange(shared, {}).future();
    }
    void Check() {
      ExpectDoneOrCancelled(leaver);
      EXPECT_THAT(joiner, SucceedsWith(testing::Pointee(7)));
      EXPECT_FALSE(work.first.cancelled());
    }

    std::pair<Promise<Value>, Future<Value>> work = MakePromise<Value>();
    SharedFuture<Value> shared = Share(std::move(work.second));
    Future<Value> leaver = shared.future();
    Future<Value> joiner;
  };
  RaceThrough<Round>();
}

TEST(Races, TheLastOfAShareToLeaveCancelsItsProducer) {
  struct Round : Inputs {
    void Act(int thread, const Value& /*value*/) {
      if (thread == 2) {
        shared = {};
      } else {
        consumers[thread] = {};
      }
    }
    void Check() { EXPECT_TRUE(promises[0].cancelled()); }

    SharedFuture<Value> shared = Share(Race(Make()));
    std::array<Future<Value>, 2> consumers = {shared.future(), shared.future()};
  };
  RaceThrough<Round>();
}

Future<Value> AwaitEach(std::vector<Future<Value>> futures) {
  co_await SwitchTo(Inline());
  Value last;
  for (Future<Value>& future : futures) last = co_await Try(std::move(future));
  co_return last;
}

TEST(Races, ACoroutineMovesOnWhileItIsCancelled) {
  struct Round : Inputs {
    void Act(int thread, const Value& value) {
      if (thread == 2) return coroutine.Cancel();
      promises[thread].Set(value);
    }
    void Check() {
      EXPECT_THAT(coroutine, FailsWith(kCancelled));
      EXPECT_TRUE(promises[2].cancelled());
    }

    Future<Value> coroutine = AwaitEach(Make());
  };
  RaceThrough<Round>();
}

TEST(Races, ARunStartsWhileItsScopeIsCancelledAndJoined) {
  struct Round : Inputs {
    void Act(int thread, const Value& /*value*/) {
      if (thread == 0) scope.Cancel();
      if (thread == 1) {
        joined = scope.Join().Then(Inline(), [this] { return running; });
      }
      if (thread == 2) {
        run = scope.Run([this] {
          running = true;
          return Any(Make()).Observe(
              Inline(), [this](const Result<Value>&) { running = false; });
        });
      }
    }
    void Check() {
      ASSERT_TRUE(run.ready() && joined.ready());
      EXPECT_THAT(run.BlockingGet().status().code(),
                  testing::AnyOf(kCancelled, kUnavailable));
      EXPECT_THAT(joined, SucceedsWith(false));
    }

    Scope scope;
    bool running = false;
    Future<Value> run;
    Future<bool> joined;
  };
  RaceThrough<Round>();
}

std::thread::id ThreadOf(const Executor& pool) {
  return Async(pool, std::this_thread::get_id).BlockingGet().value();
}

TEST(Pools, ACoroutineResumesWhereItStartedUntilItSwitches) {
  ThreadPool home({.threads = 1});
  ThreadPool away({.threads = 1});
  std::vector<std::thread::id> threads;
  const auto note = [&] { threads.push_back(std::this_thread::get_id()); };
  const auto body = [&]() -> Future<void> {
    co_await Try(Sleep(Ms(1)));
    note();
    co_await Try(Async(away, [] {}));
    note();
    co_await SwitchTo(away);
    note();
    co_await Try(Async(home, [] {}));
    note();
  };
  ASSERT_THAT(Async(home, body), Succeeds());
  EXPECT_THAT(threads, ElementsAre(ThreadOf(home), ThreadOf(home),
                                   ThreadOf(away), ThreadOf(away)));
}

TEST(Pools, RequestsThatShareAThreadKeepTheirOwnContextAndDeadline) {
  static constexpr ContextKey<int> kId;
  ThreadPool pool({.threads = 1});
  const auto sees = [](const int* id, Deadline deadline) {
    return kId.Get() == id && CurrentDeadline() == deadline;
  };
  const auto request = [&]() -> Future<bool> {
    const int* id = kId.Get();
    const Deadline deadline = CurrentDeadline();
    for (int hop = 0; hop < 100; ++hop) {
      co_await SwitchTo(pool);
      if (!sees(id, deadline)) co_return false;
    }
    co_return true;
  };
  const auto start = [&](int id) {
    return WithValue(kId, id,
                     [&] { return WithDeadline(absl::Hours(id), request); });
  };
  EXPECT_THAT(All(start(1), start(2), request()),
              SucceedsWith(FieldsAre(true, true, true)));
}

TEST(Pools, JoinWaitsForARunningTaskThatATimeoutAbandoned) {
  ThreadPool pool({.threads = 1});
  Scope scope;
  absl::Notification started;
  absl::Notification released;
  Future<void> task = scope.Run([&] {
    return Async(pool, [&] {
      started.Notify();
      released.WaitForNotification();
    });
  });
  started.WaitForNotification();
  EXPECT_THAT(Within(std::move(task), Ms(1)), FailsWith(kDeadlineExceeded));
  scope.Cancel();
  const Future<void> joined = scope.Join();
  EXPECT_THAT(joined, IsPending());
  released.Notify();
  EXPECT_THAT(joined, Succeeds());
}

TEST(Pools, MapConcurrentKeepsItsLimitAndOrder) {
  constexpr int kLimit = 3;
  const auto items = std::views::iota(0, Scaled(50'000));
  ThreadPool pool({.threads = 4});
  std::atomic<int> running = 0;
  const auto echo = [&](int item) {
    EXPECT_LE(++running, kLimit);
    return Async(pool, [&running, item] {
      --running;
      return item;
    });
  };
  const auto values = MapConcurrent(pool, items, kLimit, echo).BlockingGet();
  ASSERT_TRUE(values.ok());
  EXPECT_TRUE(std::ranges::equal(*values, items));
}

TEST(Pools, AScopeStopsEndlessLoops) {
  ThreadPool pool({.threads = 2});
  Scope scope;
  std::array<int, 4> counts = {};
  std::array<absl::Notification, 4> busy;
  for (size_t i = 0; i < counts.size(); ++i) {
    const auto step = [&, i] {
      if (++counts[i] == 1'000) busy[i].Notify();
      return Repeat::kAgain;
    };
    scope.Run([&] { return Loop(pool, step); }).Detach();
  }
  for (const absl::Notification& loop : busy) loop.WaitForNotification();
  scope.Cancel();
  ASSERT_THAT(scope.Join(), Succeeds());
  const std::array<int, 4> at_join = counts;
  pool.Shutdown();
  EXPECT_EQ(counts, at_join);
}

}  // namespace
}  // namespace erelong
