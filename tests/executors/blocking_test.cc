// Waiting on a thread that belongs to an executor.

#include "erelong/executors/internal/blocking.h"

#include <atomic>
#include <cstddef>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/synchronization/blocking_counter.h"
#include "absl/synchronization/notification.h"
#include "erelong/executors/serial.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/future.h"
#include "gtest/gtest.h"
#include "tests/executors/helpers.h"

namespace erelong {
namespace {

using enum absl::StatusCode;
using internal::BlockingSection;

absl::Status WaitFor(const absl::Notification& event) {
  const BlockingSection section;
  if (section.status().ok()) event.WaitForNotification();
  return section.status();
}

absl::Status SectionOn(const Executor& executor) {
  return Async(executor, [] { return BlockingSection().status(); })
      .BlockingGet();
}

TEST(Blocking, EveryThreadOfAPoolMayWaitForWorkOnThatPool) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool({.threads = threads});
    for (int round = 0; round < 50; ++round) {
      std::vector<Future<int>> outer(2 * static_cast<size_t>(threads));
      for (Future<int>& future : outer) {
        future = Async(pool, [&] {
          return Async(pool, [&] { return round; }).BlockingGet();
        });
      }
      for (Future<int>& future : outer)
        EXPECT_EQ(future.BlockingGet().value(), round);
    }
  }
}

TEST(Blocking, APoolOfOneThreadStillRunsOneTaskAtATime) {
  constexpr int kTasks = 40;
  std::atomic<int> inside = 0;
  int steps = 0;
  const auto step = [&] {
    EXPECT_EQ(++inside, 1);
    std::this_thread::yield();
    ++steps;
    --inside;
  };
  absl::BlockingCounter ended(kTasks);
  const ThreadPool other({.threads = 2});
  const ThreadPool pool({.threads = 1});
  for (int i = 0; i < kTasks; ++i) {
    MustExecute(pool, [&] {
      for (int wait = 0; wait < 10; ++wait) {
        step();
        EXPECT_TRUE(Async(other, [] {}).BlockingGet().ok());
      }
      ended.DecrementCount();
    });
  }
  ended.Wait();
  EXPECT_EQ(steps, 10 * kTasks);
}

TEST(Blocking, PastTheLimitOfSparesAWaitIsRefusedUntilOneIsFree) {
  absl::Notification release;
  absl::BlockingCounter ended(2);
  const ThreadPool pool({.name = "send", .threads = 1, .max_spare_threads = 2});
  for (int i = 0; i < 2; ++i) {
    MustExecute(pool, [&] {
      EXPECT_EQ(WaitFor(release), absl::OkStatus());
      ended.DecrementCount();
    });
  }
  EXPECT_TRUE(IsError(SectionOn(pool), kResourceExhausted,
                      "\"send\", which has no spare thread left"));
  release.Notify();
  ended.Wait();
  EXPECT_EQ(SectionOn(pool), absl::OkStatus());
}

TEST(Blocking, ShutdownWaitsForWaitersAndTheirSpares) {
  for (const int threads : {1, 2}) {
    absl::Notification event;
    std::atomic<int> ended = 0;
    ThreadPool pool({.threads = threads});
    for (int i = 0; i < 10; ++i) {
      MustExecute(pool, [&] { ended += WaitFor(event).ok() ? 1 : 0; });
    }
    MustExecute(pool, [&] {
      pool.Shutdown();
      event.Notify();
    });
    pool.Shutdown();
    EXPECT_EQ(ended, 10);
    EXPECT_EQ(pool.stats(), (ExecutorStats{.executed = 11}));
  }
}

TEST(Blocking, AWaiterMayDestroyItsPoolAndThenWaitForARefusedTask) {
  absl::Notification ended;
  auto pool = std::make_unique<ThreadPool>(ThreadPoolOptions{.threads = 1});
  const Executor executor = *pool;
  MustExecute(executor, [&] {
    pool.reset();
    absl::Notification ran;
    Ready().Finally(executor, [&](const absl::Status&) { ran.Notify(); });
    EXPECT_EQ(WaitFor(ran), absl::OkStatus());
    ended.Notify();
  });
  ended.WaitForNotification();
}

TEST(Blocking, IsRefusedInASerialOrAPluginThoughAPoolRunsThem) {
  const ThreadPool pool({.threads = 2});
  EXPECT_TRUE(
      IsError(SectionOn(Serial(pool)), kFailedPrecondition, "\"serial\""));
  const Executor plugin = ExecutorOf([&](Task& task) {
    return pool.Execute([task = std::move(task)]() mutable { task(); });
  });
  EXPECT_TRUE(IsError(SectionOn(plugin), kFailedPrecondition, "\"test\""));
}

TEST(Blocking, IsRefusedInsideARegisteredEventLoop) {
  static thread_local bool in_loop = false;
  {
    const internal::EventLoopCheck check("the loop", [] { return in_loop; });
    EXPECT_EQ(BlockingSection().status(), absl::OkStatus());
    in_loop = true;
    EXPECT_TRUE(IsError(BlockingSection().status(), kFailedPrecondition,
                        "thread of the loop"));
  }
  EXPECT_EQ(BlockingSection().status(), absl::OkStatus());
}

TEST(Blocking, ABlockingGetThatIsRefusedIsAlsoReported) {
  UnhandledErrors errors;
  Work work;
  absl::Status result;
  MustExecute(Serial(Inline()),
              [&] { result = work.future.BlockingGet().status(); });
  EXPECT_TRUE(IsError(result, kFailedPrecondition, "BlockingGet()"));
  EXPECT_EQ(errors.Take(), std::vector{result});
}

}  // namespace
}  // namespace erelong
