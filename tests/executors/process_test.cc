// Executors at the edges of a process: its start, its exit, its limits.

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "absl/log/log_entry.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/synchronization/notification.h"
#include "erelong/executors/default.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/internal/blocking.h"
#include "erelong/executors/serial.h"
#include "erelong/executors/tbb_arena.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/future.h"
#include "gtest/gtest.h"
#include "tests/executors/helpers.h"

namespace {
// How many more threads may be created, or a negative number for no limit.
constinit std::atomic<int> threads_left = -1;
constexpr int kClockStopped = -1;
constinit std::atomic<int> seconds_skipped = 0;
}  // namespace

// The linker sends the calls of these two functions here.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" decltype(pthread_create) __real_pthread_create;
extern "C" int __wrap_pthread_create(pthread_t* thread,
                                     const pthread_attr_t* attributes,
                                     void* (*body)(void*), void* argument) {
  if (threads_left == 0) return EAGAIN;
  --threads_left;
  return __real_pthread_create(thread, attributes, body, argument);
}

extern "C" decltype(clock_gettime) __real_clock_gettime;
extern "C" int __wrap_clock_gettime(clockid_t clock, timespec* now) {
  const int result = __real_clock_gettime(clock, now);
  const int skipped = seconds_skipped;
  if (skipped != kClockStopped) {
    now->tv_sec += skipped;
  } else if (clock == CLOCK_MONOTONIC) {
    static const timespec stopped_at = *now;
    *now = stopped_at;
  }
  return result;
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace erelong {
namespace {

using testing::ExitedWithCode;

bool RunsATask(const Executor& executor) {
  absl::Notification ran;
  if (!executor.Execute([&] { ran.Notify(); }).ok()) return false;
  ran.WaitForNotification();
  return true;
}

bool ExecutorsWork() {
  return RunsATask(ThreadPool({.threads = 2})) &&
         RunsATask(Serial(DefaultExecutor()));
}

struct UsesExecutorsOutsideMain {
  ~UsesExecutorsOutsideMain() {
    if (ExecutorsWork()) std::fputs("worked after main\n", stderr);
  }
  const bool worked_before_main = ExecutorsWork();
} const outside_main;

class ProcessDeathTest : public testing::Test {
 protected:
  ProcessDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
  ~ProcessDeathTest() override { threads_left = -1; }
};

// NOLINTBEGIN(concurrency-mt-unsafe): exit() among threads is under test.

TEST_F(ProcessDeathTest, ExecutorsWorkInStaticConstructorsAndDestructors) {
  EXPECT_TRUE(outside_main.worked_before_main);
  EXPECT_EXIT(std::exit(0), ExitedWithCode(0), "worked after main");
}

void KeepBusy(const Executor& executor) {
  executor.Execute([executor] { KeepBusy(executor); }).IgnoreError();
}

[[noreturn]] void ExitWhileBusy() {
  static const ThreadPool destroyed_at_exit({.threads = 2});
  const ThreadPool never_destroyed({.threads = 2});
  Gate gate;
  gate.Occupy(never_destroyed);
  KeepBusy(never_destroyed);
  KeepBusy(destroyed_at_exit);
  KeepBusy(Serial(destroyed_at_exit));
  if (DefaultExecutor() != Inline()) KeepBusy(DefaultExecutor());
  std::exit(3);
}

TEST_F(ProcessDeathTest, ExitsWhilePoolsAreBusy) {
  EXPECT_EXIT(ExitWhileBusy(), ExitedWithCode(3), "");
}

[[noreturn]] void ExitWhileAnArenaIsBusy() {
  const TbbArena arena;
  Gate gate;
  gate.Occupy(arena);
  KeepBusy(arena);
  std::exit(3);
}

TEST_F(ProcessDeathTest, ExitsWhileAnArenaIsBusy) {
  EXPECT_EXIT(ExitWhileAnArenaIsBusy(), ExitedWithCode(3), "");
}

void UseANewArenaAfterFork() {
  MustExecute(TbbArena({.threads = 1}), [] {});
  if (fork() == 0) {
    const absl::Status refusal = TbbArena({.threads = 1}).Execute([] {});
    std::_Exit(absl::IsFailedPrecondition(refusal) ? 5 : 1);
  }
  int status = 0;
  wait(&status);
  std::_Exit(WEXITSTATUS(status));
}

TEST_F(ProcessDeathTest, AChildIsRefusedEvenByANewArena) {
  EXPECT_EXIT(UseANewArenaAfterFork(), ExitedWithCode(5), "fork");
}

void ExitFromATask() {
  static const ThreadPool destroyed_at_exit({.threads = 2});
  MustExecute(destroyed_at_exit, [] { std::exit(4); });
  absl::Notification().WaitForNotification();
}

TEST_F(ProcessDeathTest, ATaskMayCallExit) {
  EXPECT_EXIT(ExitFromATask(), ExitedWithCode(4), "");
}

// NOLINTEND(concurrency-mt-unsafe)

TEST_F(ProcessDeathTest, APoolThatCannotCreateAThreadRefusesWithTheCause) {
  for (const int possible : {0, 2}) {
    threads_left = possible;
    const ThreadPool pool({.name = "send", .threads = 3});
    EXPECT_TRUE(IsError(pool.status(), absl::StatusCode::kUnavailable,
                        "cannot start thread \"send-"));
    EXPECT_EQ(pool.Execute([] { ADD_FAILURE(); }), pool.status());
  }
}

// oneTBB throws. Only a build with exceptions has the noexcept that stops that
// short of GoogleTest's own catch.
#ifdef __cpp_exceptions
TEST_F(ProcessDeathTest, AnArenaThatCannotCreateAWorkerEndsTheProcess) {
  EXPECT_DEATH((threads_left = 0, RunsATask(TbbArena())), "pthread_create");
}
#endif

[[noreturn]] void FloodTheLog() {
  for (int i = 0; i < 100; ++i) ReportUnhandledError(absl::AbortedError("old"));
  seconds_skipped = 2;
  ReportUnhandledError(absl::AbortedError("new"));
  std::_Exit(0);
}

TEST_F(ProcessDeathTest, TheLogOfUnhandledErrorsCountsWhatItsRateLimitSkips) {
  EXPECT_EXIT(FloodTheLog(), ExitedWithCode(0),
              "ABORTED: old.*more unhandled errors were not logged.*new");
}

// Logs ten errors of a hundred, however slowly it runs.
void OverflowTheLog() {
  seconds_skipped = kClockStopped;
  for (int i = 0; i < 100; ++i) ReportUnhandledError(absl::AbortedError("old"));
}

// NOLINTBEGIN(concurrency-mt-unsafe): exit() among threads is under test.

TEST_F(ProcessDeathTest, TheCountOfUnloggedErrorsComesThoughSilenceFollows) {
  struct ExitsOnTheCount : absl::LogSink {
    void Send(const absl::LogEntry& entry) override {
      if (absl::StrContains(entry.text_message(), "90 more")) std::_Exit(0);
    }
  };
  const auto flood_and_wait = [] {
    ExitsOnTheCount sink;
    absl::AddLogSink(&sink);
    OverflowTheLog();
    seconds_skipped = 0;
    absl::Notification().WaitForNotification();
  };
  EXPECT_EXIT(flood_and_wait(), ExitedWithCode(0), "");
}

TEST_F(ProcessDeathTest, TheCountOfUnloggedErrorsComesAtExit) {
  EXPECT_EXIT((threads_left = 0, OverflowTheLog(), std::exit(0)),
              ExitedWithCode(0), "90 more unhandled errors were not logged");
}

// NOLINTEND(concurrency-mt-unsafe)

TEST_F(ProcessDeathTest, AWaitIsRefusedUntilASpareThreadCanStart) {
  const ThreadPool pool({.name = "send", .threads = 1});
  const auto section = [&] {
    return Async(pool, [] { return internal::BlockingSection().status(); })
        .BlockingGet();
  };
  threads_left = 0;
  EXPECT_TRUE(IsError(section(), absl::StatusCode::kUnavailable,
                      "cannot start thread \"send-1"));
  threads_left = -1;
  EXPECT_EQ(section(), absl::OkStatus());
}

TEST(Signals, AreBlockedOnAnArenasWorkersAndLeftAloneOnItsCreator) {
  const auto blocks_sigterm = [] {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    return sigismember(&mask, SIGTERM) == 1;
  };
  const TbbArena arena;
  EXPECT_TRUE(Async(arena, blocks_sigterm).BlockingGet().value());
  EXPECT_FALSE(blocks_sigterm());
}

}  // namespace
}  // namespace erelong
