// Futures at the edges of a process: its start, its exit, its limits, a fork.
//
// Each scenario runs in a new process, whose default timer and executor have
// not started. It reports through CHECKs, since that process has no test
// output.

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/base/config.h"
#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/time/time.h"
#include "erelong/executors/default.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/timer.h"
#include "gtest/gtest.h"
#include "tests/faults/one_core.h"
#include "tests/support/helpers.h"

namespace {
constinit std::atomic<bool> out_of_threads = false;
}  // namespace

// The linker sends the calls of pthread_create here.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" decltype(pthread_create) __real_pthread_create;
extern "C" int __wrap_pthread_create(pthread_t* thread,
                                     const pthread_attr_t* attributes,
                                     void* (*body)(void*), void* argument) {
  if (out_of_threads) return EAGAIN;
  return __real_pthread_create(thread, attributes, body, argument);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

// NOLINTBEGIN(concurrency-mt-unsafe): exit() among threads is under test.

namespace erelong {
namespace {

using ::testing::ExitedWithCode;

constexpr absl::Duration kSoon = absl::Milliseconds(1);
constexpr absl::Duration kLong = absl::Hours(1);

// One request that succeeds, and one that times out.
void CheckMainJob(const Executor& executor) {
  const auto serve = [&](Future<int> call, absl::Duration limit) {
    return Within(std::move(call), limit)
        .Then(executor, [](int reply) { return reply + 1; })
        .BlockingGet();
  };
  const auto reply = [] { return 1; };
  ABSL_CHECK_EQ(serve(Sleep(kSoon).Then(executor, reply), kLong).value(), 2);
  ABSL_CHECK(absl::IsDeadlineExceeded(
      serve(Sleep(kLong).Then(executor, reply), kSoon).status()));
}

void CheckNoThread(const absl::Status& status) {
  ABSL_CHECK(absl::IsUnavailable(status) &&
             absl::StrContains(status.message(), "cannot start thread"))
      << status;
}

class ProcessDeathTest : public testing::Test {
 protected:
  ProcessDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static void ExpectCleanExit(void (*scenario)(), const char* output = "") {
    EXPECT_EXIT((scenario(), std::exit(0)), ExitedWithCode(0), output);
  }
};

TEST_F(ProcessDeathTest, TimeoutsFailWithTheCauseUntilAThreadCanStart) {
  ExpectCleanExit([] {
    out_of_threads = true;
    std::array<Work<>, 2> work;
    CheckNoThread(Within(work[0].Take(), kLong).BlockingGet().status());
    CheckNoThread(WithinOr(work[1].Take(), kLong, 0).BlockingGet().status());
    for (const Work<>& each : work) CheckNoThread(each.reasons->at(0));
    CheckNoThread(Sleep(kSoon).BlockingGet());
    CheckNoThread(FailAfter(kSoon).BlockingGet());
    ABSL_CHECK_OK(Within(Ready(), kLong).BlockingGet());
    out_of_threads = false;
    CheckMainJob(Inline());
  });
}

TEST_F(ProcessDeathTest, StagesFailWithTheCauseIfTheirPoolHasNoThread) {
  ExpectCleanExit([] {
    out_of_threads = true;
    const ThreadPool pool;
    CheckNoThread(Async(pool, std::abort).BlockingGet());
    absl::Status heard;
    Ready().Finally(pool, [&](absl::Status s) { heard = std::move(s); });
    CheckNoThread(heard);
  });
}

TEST_F(ProcessDeathTest, TheDefaultExecutorWorksOnceItsThreadsCanStart) {
  ExpectCleanExit([] {
    out_of_threads = true;
    const Executor failed = DefaultExecutor();
    out_of_threads = false;
    CheckMainJob(DefaultExecutor());
    ABSL_CHECK(DefaultExecutor() == DefaultExecutor());
    if (failed != Inline()) CheckNoThread(failed.Execute([] {}));
  });
}

TEST_F(ProcessDeathTest, ASignalGoesToTheThreadThatWaitsForIt) {
  ExpectCleanExit([] {
    const ThreadPool pool({.threads = 1});
    CheckMainJob(pool);
    CheckMainJob(DefaultExecutor());
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, nullptr);
    kill(getpid(), SIGTERM);
    int signal = 0;
    ABSL_CHECK_EQ(sigwait(&term, &signal), 0);
  });
}

// The calling thread's number of cores, and its nice value.
std::pair<int, int> OwnSettings() {
  cpu_set_t cores;
  ABSL_PCHECK(sched_getaffinity(0, sizeof cores, &cores) == 0);
  return {CPU_COUNT(&cores), getpriority(PRIO_PROCESS, 0)};
}

TEST_F(ProcessDeathTest, TheDefaultsTakeTheProcessSettingsNotTheFirstCallers) {
  ExpectCleanExit([] {
    std::pair<int, int> expected = OwnSettings();
    const int pool_size = ThreadPoolOptions().threads;
    std::thread([&] {
      PinToOneCore();
      ABSL_PCHECK(setpriority(PRIO_PROCESS, 0, 19) == 0);
      ABSL_CHECK_EQ(ThreadPoolOptions().threads, pool_size);
      CheckMainJob(DefaultExecutor());
      // Without the privilege, no thread can become less nice.
      if (setpriority(PRIO_PROCESS, 0, expected.second) != 0)
        expected.second = 19;
    }).join();
    ABSL_CHECK(Async(DefaultExecutor(), OwnSettings).BlockingGet().value() ==
               expected);
    auto [promise, on_timer] = MakePromise<std::pair<int, int>>();
    ABSL_CHECK_OK(DefaultTimer().Schedule(
        kSoon, [p = promise] { p.Set(OwnSettings()); }));
    ABSL_CHECK(on_timer.BlockingGet().value() == expected);
  });
}

TEST_F(ProcessDeathTest, TimeoutsNeedNoStandbyThread) {
  ExpectCleanExit(
      [] {
        const Future<void> starts_the_timer = Sleep(kLong);
        out_of_threads = true;
        CheckMainJob(Inline());
      },
      "unhandled error.*cannot start thread");
}

// Calls `fn` from a handler of a timeout, on a thread of `timer`.
template <typename Fn>
void OnTimeout(Timer& timer, Fn fn) {
  Work<void> start;
  WithTimer(timer, [&] {
    return start.Take().Then(Inline(), [] { return FailAfter(kSoon); });
  }).Finally(Inline(), [fn](const absl::Status&) { fn(); });
  ABSL_CHECK_OK(timer.Schedule(kSoon, [p = start.promise] { p.Set(); }));
}

TEST_F(ProcessDeathTest, WithEveryStandbyBlockedTimeoutsAreLateButNotLost) {
  ExpectCleanExit([] {
    Timer& timer = DefaultTimer();
    static absl::NoDestructor<std::vector<Gate>> gates(
        1 + TimerOptions().standby_threads);
    for (Gate& gate : *gates) {
      OnTimeout(timer, [&gate] { gate.Block(); });
      gate.WaitUntilReached();
    }
    std::array<Work<>, 3> work;
    Future<int> late = Within(work[0].Take(), kSoon);
    Future<int> answered = Within(work[1].Take(), kSoon);
    Future<int> cancelled = Within(work[2].Take(), kSoon);

    // Another timer shows that many take-overs' worth of time has gone by.
    ABSL_CHECK_OK(WithTimer(Timer(), [] {
                    return Sleep(50 * kSoon).BlockingGet();
                  }).BlockingGet());
    ABSL_CHECK(!late.ready());
    ABSL_CHECK_EQ(timer.stats().threads, std::ssize(*gates));

    work[1].promise.Set(1);
    cancelled.Cancel();
    ABSL_CHECK_OK(answered.BlockingGet());
    ABSL_CHECK(absl::IsCancelled(cancelled.BlockingGet().status()));

    gates->front().Open();
    ABSL_CHECK(absl::IsDeadlineExceeded(late.BlockingGet().status()));
    ABSL_CHECK(work[0].promise.cancelled());
  });
}

TEST_F(ProcessDeathTest, OnOneCoreTimeoutsFireWhileAHandlerAndThePoolSpin) {
  ExpectCleanExit([] {
    PinToOneCore();
    static constinit std::atomic<int> spinning = 0;
    static constinit std::atomic<bool> done = false;
    const auto spin = [] {
      ++spinning;
      while (!done) {
      }
    };
    const ThreadPool pool({.threads = 1});
    Async(pool, spin).Detach();
    OnTimeout(DefaultTimer(), spin);
    while (spinning < 2) ABSL_CHECK_OK(Sleep(kSoon).BlockingGet());
    CheckMainJob(DefaultExecutor());
    done = true;
  });
}

// Requests that never stop coming, and that succeed, fail and time out.
Future<void> Churn(const Executor& executor, std::atomic<int>& rounds) {
  const int round = ++rounds;
  return Within(Sleep(absl::Microseconds(1 + round % 50))
                    .Then(executor,
                          [round] {
                            return round % 3 == 0 ? Boom() : absl::OkStatus();
                          }),
                absl::Microseconds(100))
      .Handle(executor, [executor, &rounds](const absl::Status& status) {
        return absl::IsUnavailable(status) ? Ready() : Churn(executor, rounds);
      });
}

void PutWorkInFlight() {
  static constinit std::atomic<int> rounds = 0;
  static const ThreadPool destroyed_at_exit({.threads = 2});
  static Work<> dropped_at_exit;
  dropped_at_exit.future = Within(dropped_at_exit.Take(), kLong);
  for (int i = 0; i < 100; ++i) {
    FailAfter(kLong).Finally(DefaultExecutor(), [](auto) { std::abort(); });
    Churn(DefaultExecutor(), rounds).Detach();
    Churn(destroyed_at_exit, rounds).Detach();
  }
  while (rounds < 2'000) ABSL_CHECK_OK(Sleep(kSoon).BlockingGet());
}

[[noreturn]] void Hang() {
  while (true) pause();
}

TEST_F(ProcessDeathTest, ExitIsCleanWithWorkInFlightAndAHandlerBlocked) {
  ExpectCleanExit([] {
    OnTimeout(DefaultTimer(), Hang);
    PutWorkInFlight();
  });
}

TEST_F(ProcessDeathTest, AHandlerOnTheTimersThreadMayCallExit) {
  ExpectCleanExit([] {
    PutWorkInFlight();
    OnTimeout(DefaultTimer(), [] { std::exit(0); });
    Hang();
  });
}

void CheckMainJobAndSay(const char* line) {
  CheckMainJob(DefaultExecutor());
  Failed(absl::InternalError(line)).Detach();
}

// Says which of this object's constructor and destructor are to use futures.
constexpr char kOutsideMain[] = "ERELONG_TEST_OUTSIDE_MAIN";

struct UsesFuturesOutsideMain {
  UsesFuturesOutsideMain() { UseIfAsked("constructor"); }
  ~UsesFuturesOutsideMain() { UseIfAsked("destructor"); }

  static void UseIfAsked(const char* place) {
    const char* places = std::getenv(kOutsideMain);
    if (places != nullptr && absl::StrContains(places, place)) {
      CheckMainJobAndSay(place);
    }
  }
};

// Before every other static object of the program, and destroyed after them.
[[gnu::init_priority(101)]] const UsesFuturesOutsideMain kUsesFutures;

TEST_F(ProcessDeathTest, FuturesWorkInStaticConstructorsAndDestructors) {
  setenv(kOutsideMain, "constructor destructor", /*replace=*/1);
  ExpectCleanExit([] {}, "INTERNAL: constructor(.|\n)*INTERNAL: destructor");
  unsetenv(kOutsideMain);
}

TEST_F(ProcessDeathTest, TheFirstUseMayBeInAStaticDestructor) {
  ExpectCleanExit([] { setenv(kOutsideMain, "destructor", /*replace=*/1); },
                  "INTERNAL: destructor");
}

TEST_F(ProcessDeathTest, FuturesWorkInThreadLocalDestructors) {
  ExpectCleanExit(
      [] {
        std::thread([] {
          static thread_local const auto at_thread_exit =
              OnDestroy([] { CheckMainJobAndSay("thread exit"); });
          CheckMainJob(DefaultExecutor());
        }).join();
      },
      "INTERNAL: thread exit");
}

bool OtherThreadsSleep() {
  return std::ranges::all_of(
      std::filesystem::directory_iterator("/proc/self/task"),
      [](const std::filesystem::path& task) {
        std::string stat;
        std::getline(std::ifstream(task / "stat"), stat);
        return task.filename() == std::to_string(syscall(SYS_gettid)) ||
               absl::StrContains(stat, ") S ");
      });
}

// Calls `fn` in a child process, and waits for that to succeed.
template <typename Fn>
void InAFork(Fn fn) {
  // A running thread may hold a lock, which the child would find held for ever.
  // One look may miss a thread that is woken behind it.
  for (int looks = 0; looks < 2; sched_yield()) {
    looks = OtherThreadsSleep() ? looks + 1 : 0;
  }
  const pid_t child = fork();
  ABSL_PCHECK(child >= 0);
  if (child == 0) {
    alarm(30);  // A hang must not outlive the test.
    fn();
    std::_Exit(0);
  }
  int status = 0;
  ABSL_PCHECK(waitpid(child, &status, 0) == child);
  ABSL_CHECK_EQ(status, 0);
}

TEST_F(ProcessDeathTest, AllWorksOnBothSidesOfAForkBeforeTheFirstThread) {
  ExpectCleanExit([] {
    Work work;
    const auto use_everything = [&] {
      CheckMainJob(DefaultExecutor());
      ABSL_CHECK(work.promise.Set(1));
      ABSL_CHECK_EQ(work.future.BlockingGet().value(), 1);
    };
    InAFork(use_everything);
    use_everything();
  });
}

TEST_F(ProcessDeathTest, ALaterForkLeavesTheParentsWorkAlone) {
  ExpectCleanExit([] {
    CheckMainJob(DefaultExecutor());
    Future<void> in_flight = Sleep(10 * kSoon).Then(DefaultExecutor(), [] {});
    InAFork([] {});
    ABSL_CHECK_OK(in_flight.BlockingGet());
    CheckMainJob(DefaultExecutor());
  });
}

void CheckRefusedAfterFork(const absl::Status& status) {
  ABSL_CHECK(absl::IsFailedPrecondition(status) &&
             absl::StrContains(status.message(), "fork()"))
      << status;
}

TEST_F(ProcessDeathTest, AChildIsRefusedByWhatHadStartedThreads) {
  ExpectCleanExit([] {
    std::optional<ThreadPool> pool(std::in_place);
    std::optional<Timer> timer(std::in_place);
    const auto sleep = [] { return Sleep(kSoon); };
    ABSL_CHECK_OK(WithTimer(*timer, sleep).BlockingGet());
    ABSL_CHECK_OK(sleep().BlockingGet());
    InAFork([&] {
      Work work;
      CheckRefusedAfterFork(Within(work.Take(), kLong).BlockingGet().status());
      ABSL_CHECK(work.promise.cancelled());
      CheckRefusedAfterFork(WithTimer(*timer, sleep).BlockingGet());
      CheckRefusedAfterFork(Async(*pool, std::abort).BlockingGet());
      pool.reset();
      timer.reset();
    });
  });
}

TEST_F(ProcessDeathTest, AChildMayAnswerOrCancelTheTimeoutsThatItInherits) {
  ExpectCleanExit([] {
    std::optional<Timer> timer(std::in_place);
    Work work;
    Future<int> answered = Within(work.Take(), kLong);
    Future<void> cancelled = WithTimer(*timer, [] { return Sleep(kLong); });
    InAFork([&] {
      // They belong to the parent, so the child's timer does not fail them.
      timer.reset();
      work.promise.Set(1);
      cancelled.Cancel();
      ABSL_CHECK_OK(answered.BlockingGet());
      ABSL_CHECK(absl::IsCancelled(cancelled.BlockingGet()));
    });
  });
}

// ThreadSanitizer ends such a child when it starts a thread.
#ifndef ABSL_HAVE_THREAD_SANITIZER
TEST_F(ProcessDeathTest, AChildMayStartATimerAndAPoolOfItsOwn) {
  ExpectCleanExit([] {
    CheckMainJob(DefaultExecutor());
    InAFork([] {
      ABSL_CHECK_OK(
          WithTimer(Timer(), [] { CheckMainJob(ThreadPool()); }).BlockingGet());
    });
  });
}
#endif

}  // namespace
}  // namespace erelong

// NOLINTEND(concurrency-mt-unsafe)
