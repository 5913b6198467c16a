// Work that must run although its executor has stopped, and how such an
// executor's errors are recognized.

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/synchronization/blocking_counter.h"
#include "absl/synchronization/notification.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/executors/refusal.h"
#include "erelong/executors/serial.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/future.h"
#include "gtest/gtest.h"
#include "tests/executors/helpers.h"

namespace erelong {
namespace {

template <typename Fn>
void RunRefused(const Executor& executor, Fn fn) {
  internal::BackendOf(executor)->RunRefused(internal::NewTask(std::move(fn)));
}

// Like a strand: a plugin that happens to run one task at a time.
Executor PluginOver(const Executor& executor) {
  return ExecutorOf([executor](Task& task) {
    return executor.Execute([task = std::move(task)]() mutable { task(); });
  });
}

struct Kind {
  std::string name;
  int threads;
  Executor (*over)(const Executor& pool);
};

class OneAtATime : public testing::TestWithParam<Kind> {
 protected:
  // Closes the pool, and leaves a task of `executor_` running until `gate_`
  // opens.
  void BeginToDrain() {
    absl::Notification closed;
    MustExecute(executor_, [&] {
      pool_.Shutdown();
      closed.Notify();
      gate_.Block();
    });
    closed.WaitForNotification();
  }

  Gate gate_;
  ThreadPool pool_{{.threads = GetParam().threads}};
  const Executor executor_ = GetParam().over(pool_);
};

INSTANTIATE_TEST_SUITE_P(
    Executors, OneAtATime,
    testing::Values(Kind{"Pool", 1, [](const Executor& pool) { return pool; }},
                    Kind{"Serial", 2,
                         [](const Executor& pool) {
                           return Executor(Serial(pool));
                         }},
                    Kind{"SerialOverSerial", 2,
                         [](const Executor& pool) {
                           return Executor(Serial(Serial(pool)));
                         }},
                    Kind{"Plugin", 1, PluginOver}),
    [](const auto& kind) { return kind.param.name; });

TEST_P(OneAtATime, FinallyHandlersDoNotOverlapAfterAShutdown) {
  constexpr int kHandlers = 400;
  std::map<int, int> unguarded;
  std::atomic<int> inside = 0;
  absl::BlockingCounter ended(kHandlers);
  std::vector<Promise<void>> promises;
  for (int i = 0; i < kHandlers; ++i) {
    auto [promise, future] = MakePromise<void>();
    promises.push_back(std::move(promise));
    std::move(future).Finally(executor_, [&, i](const absl::Status&) {
      EXPECT_EQ(++inside, 1);
      std::this_thread::yield();
      unguarded[i] = i;
      --inside;
      ended.DecrementCount();
    });
  }
  pool_.Shutdown();
  const ThreadPool other({.threads = 4});
  for (Promise<void>& promise : promises)
    MustExecute(other, [&] { promise.Set(); });
  ended.Wait();
  EXPECT_EQ(unguarded.size(), kHandlers);
}

TEST_P(OneAtATime, ARefusedTaskWaitsForAnAcceptedOneAndItsCallerDoesNot) {
  absl::Notification ran;
  BeginToDrain();
  RunRefused(executor_, [&] { ran.Notify(); });
  EXPECT_FALSE(ran.HasBeenNotified());
  gate_.Open();
  ran.WaitForNotification();
}

TEST_P(OneAtATime, RefusedTasksThatStartEachOtherTakeBoundedStack) {
  pool_.Shutdown();
  int left = 200'000;
  std::function<void()> step = [&] {
    if (--left > 0) RunRefused(executor_, step);
  };
  RunRefused(executor_, step);
  EXPECT_EQ(left, 0);
}

TEST(RefusedTask, OfASerialKeepsClearOfTheTasksOfALoneThreadBelowIt) {
  Gate gate;
  absl::Notification ran;
  ThreadPool pool({.threads = 1});
  gate.Occupy(pool);
  RunRefused(Serial(pool), [&] { ran.Notify(); });
  EXPECT_FALSE(ran.HasBeenNotified());
  gate.Open();
  ran.WaitForNotification();
}

TEST(RefusedTask, MayRunATurnOfItsSerialWithoutOverlappingIt) {
  const auto queue = std::make_shared<ManualQueue>();
  const Serial serial(MakeExecutor("queue", queue));
  std::string order;
  MustExecute(serial, [&] { order += "accepted"; });
  RunRefused(serial, [&] {
    queue->RunAll();
    order += "refused, ";
  });
  EXPECT_EQ(order, "refused, accepted");
}

TEST(RefusedTask, HoldsUpAPluginsAcceptedTaskUntilItEnds) {
  const auto queue = std::make_shared<ManualQueue>();
  const Executor executor = MakeExecutor("queue", queue);
  std::string order;
  MustExecute(executor, [&] { order += "accepted"; });
  std::jthread loop;
  RunRefused(executor, [&] {
    absl::Notification started;
    loop = std::jthread([&] {
      started.Notify();
      queue->RunAll();
    });
    started.WaitForNotification();
    for (int i = 0; i < 100; ++i) std::this_thread::yield();
    order += "refused, ";
  });
  loop.join();
  EXPECT_EQ(order, "refused, accepted");
}

TEST(IsRefusal, TellsAnExecutorThatHasStoppedFromOtherErrors) {
  const auto refusal_of = [](const Executor& executor) {
    return executor.Execute([] {});
  };
  const Executor gone = ThreadPool({.threads = 1});
  EXPECT_TRUE(IsRefusal(refusal_of(gone)));
  EXPECT_TRUE(IsRefusal(refusal_of(Serial(gone))));
  EXPECT_TRUE(IsRefusal(refusal_of(ThreadPool({.threads = 0}))));
  EXPECT_TRUE(IsRefusal(refusal_of(
      ExecutorOf([](Task&) { return absl::UnavailableError("stopped"); }))));
  EXPECT_TRUE(IsRefusal(refusal_of(ExecutorOf([](Task& task) {
    task = Task();
    return absl::OkStatus();
  }))));

  Gate gate;
  ThreadPool full({.threads = 1, .max_queued = 1});
  gate.Occupy(full);
  MustExecute(full, [] {});
  EXPECT_FALSE(IsRefusal(refusal_of(full)));
  gate.Open();
  EXPECT_FALSE(IsRefusal(absl::UnavailableError("no quorum")));
  EXPECT_FALSE(IsRefusal(absl::OkStatus()));
}

}  // namespace
}  // namespace erelong
