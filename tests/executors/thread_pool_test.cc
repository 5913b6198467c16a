#include "erelong/executors/thread_pool.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <fstream>
#include <functional>
#include <latch>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/notification.h"
#include "gtest/gtest.h"
#include "tests/executors/helpers.h"

namespace erelong {
namespace {

using enum absl::StatusCode;

// Calls `fn(i)` for each `i` below `threads`, in tasks that all run at once.
void RunTogether(ThreadPool& pool, int threads,
                 const std::function<void(int)>& fn) {
  // Not a latch, whose wait may end in code that ThreadSanitizer cannot see.
  const auto arrived = std::make_shared<std::barrier<>>(threads + 1);
  for (int i = 0; i < threads; ++i) {
    MustExecute(pool, [&fn, arrived, i] {
      fn(i);
      arrived->arrive_and_wait();
    });
  }
  arrived->arrive_and_wait();
}

std::set<std::string> ThreadNames(const std::string& name) {
  ThreadPool pool({.name = name, .threads = 2});
  char names[2][16] = {};
  RunTogether(pool, 2, [&](int i) {
    pthread_getname_np(pthread_self(), names[i], sizeof names[i]);
  });
  return {names[0], names[1]};
}

TEST(ThreadPool, NamesItsThreads) {
  EXPECT_EQ(ThreadNames("send"), (std::set<std::string>{"send-0", "send-1"}));
  EXPECT_EQ(ThreadNames("a-name-that-is-too-long"),
            (std::set<std::string>{"a-name-that-i-0", "a-name-that-i-1"}));
}

TEST(ThreadPool, RefusesEveryTaskWithTheErrorOfAnInvalidOption) {
  const std::pair<ThreadPoolOptions, const char*> cases[] = {
      {{.name = "send", .threads = 0},
       "\"send\": ThreadPoolOptions.threads must be"},
      {{.threads = -1}, "threads must be"},
      {{.threads = 1'000'000'000}, "threads must be"},
      {{.max_spare_threads = -1}, "max_spare_threads must be"},
      {{.max_queued = 0}, "max_queued must be"},
      {{.max_queued = -5}, "max_queued must be"}};
  for (const auto& [options, text] : cases) {
    const ThreadPool pool(options);
    EXPECT_TRUE(IsError(pool.status(), kInvalidArgument, text));
    EXPECT_EQ(pool.Execute([] { ADD_FAILURE(); }), pool.status());
  }
}

// The other worker stands by during the chain, and must notice its end.
TEST(ThreadPool, ATaskThatBlocksAfterAChainOfShortOnesStrandsNone) {
  for (int round = 0; round < 20; ++round) {
    absl::Notification done;
    std::function<void(int)> link;
    ThreadPool pool({.threads = 2});
    link = [&](int left) {
      if (left == 0) return done.Notify();
      MustExecute(pool, [&link, left] { link(left - 1); });
      if (left == 1) done.WaitForNotification();
    };
    link(2000);
    done.WaitForNotification();
    pool.Shutdown();
    EXPECT_EQ(pool.stats().executed, 2000);
    EXPECT_EQ(pool.stats().queued, 0);
    EXPECT_EQ(pool.stats().running, 0);
  }
}

TEST(ThreadPool, OneThreadKeepsItsOwnTasksInOrderWithOthers) {
  ThreadPool pool({.threads = 1});
  std::vector<int> order;
  const auto add = [&](int id) {
    MustExecute(pool, [&order, id] { order.push_back(id); });
  };
  absl::Notification added;
  MustExecute(pool, [&] {
    add(1);
    std::thread(add, 2).join();
    add(3);
    EXPECT_EQ(pool.stats().queued, 3);
    added.Notify();
  });
  added.WaitForNotification();
  pool.Shutdown();
  EXPECT_EQ(order, (std::vector<int>{1, 2, 3}));
}

// A lost wake-up, or a task stuck behind one that blocks, would hang this.
TEST(ThreadPool, TasksThatBlockNeverStrandTheOthers) {
  for (const int threads : {2, 3, 16}) {
    ThreadPool pool({.threads = threads});
    std::atomic<int> ran = 0;
    for (int round = 0; round < 200; ++round) {
      RunTogether(pool, threads, [&](int /*i*/) { ++ran; });
    }
    EXPECT_EQ(ran, 200 * threads);
  }
}

TEST(ThreadPool, ATaskMayWaitForOneThatItSubmits) {
  ThreadPool pool({.threads = 2});
  int depth = 0;
  RunTogether(pool, 1, [&](int /*i*/) {
    RunTogether(pool, 1, [&](int /*i*/) { depth = 2; });
  });
  EXPECT_EQ(depth, 2);
}

TEST(ThreadPool, TasksThatResubmitThemselvesDoNotStarveOtherSubmitters) {
  std::atomic<int> others = 0;
  std::latch stopped(2);
  std::function<void()> spin;
  ThreadPool pool({.threads = 2});
  spin = [&] { others == 4 ? stopped.count_down() : MustExecute(pool, spin); };
  MustExecute(pool, spin);
  MustExecute(pool, spin);
  for (int i = 0; i < 4; ++i) {
    std::jthread([&] { MustExecute(pool, [&] { ++others; }); }).join();
  }
  stopped.wait();
}

TEST(ThreadPool, OneThreadKeepsTheOrderAcrossSubmitters) {
  Gate gate;
  std::string order;
  ThreadPool pool({.threads = 1});
  gate.Occupy(pool);
  for (const char c : std::string("abcdef")) {
    std::jthread([&] { MustExecute(pool, [&, c] { order += c; }); }).join();
  }
  gate.Open();
  pool.Shutdown();
  EXPECT_EQ(order, "abcdef");
}

TEST(ThreadPool, IdleThreadsSleep) {
  ThreadPool pool({.threads = 2});
  pid_t ids[2] = {};
  RunTogether(pool, 2,
              [&](int i) { ids[i] = static_cast<pid_t>(syscall(SYS_gettid)); });
  for (const pid_t id : ids) {
    std::string state;
    while (state != "S") {
      std::string skipped;
      std::ifstream stat(absl::StrCat("/proc/self/task/", id, "/stat"));
      ASSERT_TRUE(stat >> skipped >> skipped >> state);
    }
  }
}

TEST(ThreadPool, BoundsAndCountsItsQueue) {
  Gate gate;
  absl::Notification emptied;
  ThreadPool pool({.name = "send", .threads = 1, .max_queued = 2});
  gate.Occupy(pool);
  MustExecute(pool, [] {});
  MustExecute(pool, [&] { emptied.Notify(); });
  EXPECT_TRUE(IsError(pool.Execute([] {}), kResourceExhausted,
                      "\"send\": its queue is full"));
  EXPECT_EQ(pool.stats(),
            (ExecutorStats{.queued = 2, .running = 1, .refused = 1}));

  gate.Open();
  emptied.WaitForNotification();
  MustExecute(pool, [] {});
  MustExecute(pool, [] {});
  pool.Shutdown();
  EXPECT_TRUE(IsError(pool.Execute([] {}), kUnavailable, "shut down"));
  EXPECT_EQ(pool.stats(), (ExecutorStats{.executed = 5, .refused = 2}));
  EXPECT_EQ(pool.status(), absl::OkStatus());
}

TEST(ThreadPool, TheDestructorRunsWhatWasAcceptedAndAHandleOutlivesIt) {
  std::atomic<int> ran = 0;
  std::optional<ThreadPool> pool(std::in_place, ThreadPoolOptions{.name = "p"});
  const Executor handle = *pool;
  for (int i = 0; i < 1000; ++i) MustExecute(handle, [&] { ++ran; });
  pool.reset();
  EXPECT_EQ(ran, 1000);
  EXPECT_EQ(handle.name(), "p");
  EXPECT_TRUE(IsError(handle.Execute([] {}), kUnavailable, "\"p\""));
}

TEST(ThreadPool, EveryCallerOfShutdownWaitsForTheTasks) {
  Gate gate;
  bool ran = false;
  ThreadPool pool({.threads = 1});
  gate.Occupy(pool);
  MustExecute(pool, [&] { ran = true; });
  std::vector<std::jthread> callers(4);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      pool.Shutdown();
      EXPECT_TRUE(ran);
    });
  }
  while (pool.Execute([] {}).ok()) std::this_thread::yield();
  gate.Open();
}

TEST(ThreadPool, AllItsThreadsMayCallShutdown) {
  ThreadPool pool({.threads = 3});
  std::latch started(3);
  RunTogether(pool, 3, [&](int /*i*/) {
    started.arrive_and_wait();
    pool.Shutdown();
  });
  pool.Shutdown();
  EXPECT_EQ(pool.stats().executed, 3);
}

TEST(ThreadPool, TheLastOwnerMayLetGoOnOneOfItsThreads) {
  const auto gate = std::make_shared<Gate>();
  absl::Notification later_task_ran;
  auto pool = std::make_shared<ThreadPool>(ThreadPoolOptions{.threads = 1});
  const std::weak_ptr<ThreadPool> watch = pool;
  gate->Occupy(*pool);
  MustExecute(*pool, [pool, gate] {});
  MustExecute(*pool, [&] { later_task_ran.Notify(); });
  pool.reset();
  gate->Open();
  later_task_ran.WaitForNotification();
  EXPECT_TRUE(watch.expired());
}

// A stage owns the handle that it is submitted through, so the pool may be gone
// before that call returns. The sanitizers would see a late access.
TEST(ThreadPool, MayBeDestroyedWhileTheSubmissionOfItsLastTaskReturns) {
  for (int round = 0; round < 200; ++round) {
    absl::Notification ran;
    std::optional<ThreadPool> pool(std::in_place,
                                   ThreadPoolOptions{.threads = 2});
    auto handle = std::make_unique<Executor>(*pool);
    const std::jthread submitter([&, &executor = *handle] {
      MustExecute(executor, [&, owned = std::move(handle)] { ran.Notify(); });
    });
    ran.WaitForNotification();
    pool.reset();
  }
}

}  // namespace
}  // namespace erelong
