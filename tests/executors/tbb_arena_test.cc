#include "erelong/executors/tbb_arena.h"

#include <atomic>
#include <memory>
#include <thread>

#include "absl/status/status.h"
#include "absl/synchronization/notification.h"
#include "gtest/gtest.h"
#include "oneapi/tbb/global_control.h"
#include "oneapi/tbb/parallel_for.h"
#include "tests/executors/helpers.h"

namespace erelong {
namespace {

using enum absl::StatusCode;

TEST(TbbArena, RefusesEveryTaskWithTheErrorOfAnInvalidOption) {
  const TbbArena arena({.name = "compute", .threads = 0});
  EXPECT_TRUE(IsError(arena.status(), kInvalidArgument,
                      "\"compute\": TbbArenaOptions.threads must be"));
  EXPECT_EQ(arena.Execute([] { ADD_FAILURE(); }), arena.status());
}

TEST(TbbArena, RefusesAnArenaWhoseSlotsAreAllReserved) {
  tbb::task_arena reserved(2, 2);
  const TbbArena arena(reserved);
  EXPECT_TRUE(
      IsError(arena.status(), kInvalidArgument, "reserved_for_masters"));
  EXPECT_EQ(arena.Execute([] { ADD_FAILURE(); }), arena.status());
}

TEST(TbbArena, RunsTasksWhereOnlyTheMandatoryWorkerCan) {
  const tbb::global_control one_thread(
      tbb::global_control::max_allowed_parallelism, 1);
  tbb::task_arena one_slot(1, 1);
  std::atomic<int> ran = 0;
  MustExecute(TbbArena(one_slot), [&] { ++ran; });
  MustExecute(TbbArena({.threads = 1}), [&] { ++ran; });
  EXPECT_EQ(ran, 2);
}

TEST(TbbArena, ATaskRunsParallelAlgorithmsInTheApplicationsArena) {
  tbb::task_arena application(2, 1);
  std::atomic<int> sum = 0;
  MustExecute(TbbArena(application), [&] {
    EXPECT_EQ(tbb::this_task_arena::max_concurrency(), 2);
    tbb::parallel_for(0, 100, [&](int i) { sum += i; });
  });
  EXPECT_EQ(sum, 4950);
}

TEST(TbbArena, CountsItsTasksBeforeAndDuringShutdown) {
  Gate gate;
  TbbArena arena({.threads = 1});
  gate.Occupy(arena);
  MustExecute(arena, [] {});
  EXPECT_EQ(arena.stats(), (ExecutorStats{.queued = 1, .running = 1}));
  std::jthread closer([&] { arena.Shutdown(); });
  int queued = 1;
  for (; arena.Execute([] {}).ok(); ++queued) std::this_thread::yield();
  EXPECT_EQ(arena.stats(),
            (ExecutorStats{.queued = queued, .running = 1, .refused = 1}));
  gate.Open();
  arena.Shutdown();
  EXPECT_EQ(arena.stats(),
            (ExecutorStats{.executed = queued + 1, .refused = 1}));
}

TEST(TbbArena, TheLastOwnerMayLetGoInOneOfItsTasks) {
  absl::Notification submitted;
  absl::Notification destroyed;
  auto arena = std::make_unique<TbbArena>();
  const Executor handle = *arena;
  MustExecute(handle, [&] {
    submitted.WaitForNotification();
    arena.reset();
    destroyed.Notify();
  });
  submitted.Notify();
  destroyed.WaitForNotification();
  EXPECT_TRUE(IsError(handle.Execute([] {}), kUnavailable, "shut down"));
}

TEST(TbbArena, ShutdownDoesNotHoldTheWorkerThatItsTasksNeed) {
  const tbb::global_control one_worker(
      tbb::global_control::max_allowed_parallelism, 2);
  absl::Notification ran;
  MustExecute(TbbArena({.threads = 1}), [&] {
    MustExecute(TbbArena({.threads = 1}), [&] { ran.Notify(); });
  });
  ran.WaitForNotification();
}

}  // namespace
}  // namespace erelong
