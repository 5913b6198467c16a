#include "erelong/executors/conformance.h"

#include <array>
#include <atomic>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/synchronization/blocking_counter.h"
#include "absl/synchronization/notification.h"
#include "erelong/base/context.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/executors/internal/trampoline.h"

namespace erelong {

void ExecutorConformance::Shutdown() {
  if (const auto shutdown = std::exchange(running_.shutdown, {})) shutdown();
}

namespace {

// A task as a Finally stage is one: it ignores bounds, and hears if it is
// dropped.
class Probe final : public internal::TaskNode {
 public:
  using OnEnd = std::function<void(absl::Status)>;

  static absl::Status Submit(const Executor& executor, OnEnd on_end) {
    auto* probe = new Probe(std::move(on_end));
    if (executor == Inline()) {
      internal::RunInline(probe);
      return absl::OkStatus();
    }
    absl::Status status = internal::BackendOf(executor)->Enqueue(
        probe, internal::Admission::kUnbounded);
    if (!status.ok()) delete probe;
    return status;
  }

  void Run() noexcept override { Abandon(absl::OkStatus()); }

  void Abandon(absl::Status why) noexcept override {
    on_end_(std::move(why));
    delete this;
  }

 private:
  explicit Probe(OnEnd on_end) : on_end_(std::move(on_end)) {}

  OnEnd on_end_;
};

// Submits `fn`, which must be accepted and run however full the queue is.
void MustRun(const Executor& executor, std::function<void()> fn) {
  EXPECT_EQ(Probe::Submit(executor,
                          [fn = std::move(fn)](const absl::Status& status) {
                            EXPECT_EQ(status, absl::OkStatus());
                            fn();
                          }),
            absl::OkStatus());
}

// Runs `body(0)` to `body(kThreads - 1)` side by side.
constexpr int kThreads = 4;
std::vector<std::jthread> OnThreads(const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) threads.emplace_back(body, i);
  return threads;
}

// Executes `fn`, and returns the error that reaches the unhandled error
// handler.
template <typename Fn>
absl::Status UnhandledErrorOf(const Executor& executor, Fn fn) {
  absl::Status seen;
  absl::Notification reported;
  UnhandledErrorHandler before =
      SetUnhandledErrorHandler([&](const absl::Status& error) {
        seen = error;
        reported.Notify();
      });
  EXPECT_EQ(executor.Execute(fn), absl::OkStatus());
  reported.WaitForNotification();
  SetUnhandledErrorHandler(std::move(before));
  return seen;
}

TEST_P(ExecutorConformance, RunsAMoveOnlyTaskAndThenDestroysIt) {
  int seen = 0;
  absl::Notification destroyed;
  ASSERT_EQ(executor().Execute([&seen, value = std::make_unique<int>(7),
                                guard = absl::Cleanup([&] {
                                  destroyed.Notify();
                                })] { seen = *value; }),
            absl::OkStatus());
  destroyed.WaitForNotification();
  EXPECT_EQ(seen, 7);
}

TEST_P(ExecutorConformance, RunsEachTaskOfManyThreadsOnce) {
  constexpr int kEach = 2000;
  std::vector<int> runs(size_t{kThreads} * kEach);
  absl::BlockingCounter left(kThreads * kEach);
  OnThreads([&](int thread) {
    for (int i = 0; i < kEach; ++i) {
      MustRun(executor(), [&, index = thread * kEach + i] {
        ++runs[index];
        left.DecrementCount();
      });
    }
  });
  left.Wait();
  EXPECT_EQ(runs, std::vector<int>(runs.size(), 1));
}

TEST_P(ExecutorConformance, WakesForEachLoneTask) {
  int round_trips = 0;
  for (int i = 1; i <= 300; ++i) {
    absl::Notification done;
    MustRun(executor(), [&] {
      ++round_trips;
      done.Notify();
    });
    done.WaitForNotification();
    ASSERT_EQ(round_trips, i);
  }
}

TEST_P(ExecutorConformance, RunsAChainOfTasksInBoundedStack) {
  static constinit thread_local int depth = 0;
  int left = 10'000;
  absl::Notification done;
  std::function<void()> step = [&] {
    if (--left == 0) return done.Notify();
    EXPECT_LE(++depth, 100);
    MustRun(executor(), step);
    --depth;
  };
  MustRun(executor(), step);
  done.WaitForNotification();
  EXPECT_EQ(left, 0);
}

TEST_P(ExecutorConformance, TakesATaskFromTheDestructorOfAnother) {
  absl::Notification done;
  absl::Cleanup submit = [&] { MustRun(executor(), [&] { done.Notify(); }); };
  ASSERT_EQ(executor().Execute([guard = std::move(submit)] {}),
            absl::OkStatus());
  done.WaitForNotification();
}

TEST_P(ExecutorConformance, ATaskSeesItsExecutorButNotTheSubmittersContext) {
  const internal::Context context;
  const internal::ScopedContext scope(&context);
  internal::ThreadState seen;
  absl::Notification done;
  MustRun(executor(), [&] {
    seen = internal::thread_state;
    done.Notify();
  });
  done.WaitForNotification();
  EXPECT_EQ(seen.executor, internal::BackendOf(executor()));
  EXPECT_EQ(seen.context, nullptr);
  EXPECT_EQ(internal::thread_state.context, &context);
}

TEST_P(ExecutorConformance, ReportsAnErrorThatATaskReturns) {
  EXPECT_EQ(
      UnhandledErrorOf(executor(), [] { return absl::DataLossError("x"); }),
      absl::DataLossError("x"));
}

#ifdef __cpp_exceptions
TEST_P(ExecutorConformance, ReportsAnExceptionAndGoesOn) {
  for (const char* what : {"first", "second"}) {
    const absl::Status error = UnhandledErrorOf(
        executor(), [what] { throw std::runtime_error(what); });
    EXPECT_EQ(error.code(), absl::StatusCode::kUnknown);
    EXPECT_EQ(error.message(), what);
  }
}
#endif

TEST_P(ExecutorConformance, RunsOneTaskAtATimeInOrder) {
  if (!GetParam().serial) GTEST_SKIP() << "not serial";
  constexpr int kEach = 2000;
  std::array<std::vector<int>, kThreads> order;
  std::atomic<int> running = 0;
  int total = 0;  // ThreadSanitizer checks that the tasks are ordered.
  absl::Notification done;
  OnThreads([&](int thread) {
    for (int i = 0; i < kEach; ++i) {
      MustRun(executor(), [&, thread, i] {
        // Relaxed, so that this check orders nothing itself.
        EXPECT_EQ(running.fetch_add(1, std::memory_order_relaxed), 0);
        order[thread].push_back(i);
        running.fetch_sub(1, std::memory_order_relaxed);
        if (++total == kThreads * kEach) done.Notify();
      });
    }
  });
  done.WaitForNotification();
  std::vector<int> expected(kEach);
  std::iota(expected.begin(), expected.end(), 0);
  for (const std::vector<int>& seen : order) EXPECT_EQ(seen, expected);
}

TEST_P(ExecutorConformance, WhenFullTakesOnlyTasksThatIgnoreBounds) {
  if (!GetParam().bounded) GTEST_SKIP() << "not bounded";
  // Shared, since the tasks that fill the queue may outlive this test's body.
  const auto open = std::make_shared<absl::Notification>();
  absl::Status status;
  for (int i = 0; status.ok() && i < 200'000; ++i) {
    status = executor().Execute([open] { open->WaitForNotification(); });
  }
  EXPECT_EQ(status.code(), absl::StatusCode::kResourceExhausted);
  constexpr int kExtra = 100;
  absl::BlockingCounter left(kExtra);
  for (int i = 0; i < kExtra; ++i) {
    MustRun(executor(), [&] { left.DecrementCount(); });
  }
  open->Notify();
  left.Wait();
}

TEST_P(ExecutorConformance, AfterShutdownRefusesAndDestroysTheTask) {
  if (!can_shut_down()) GTEST_SKIP() << "never shuts down";
  Shutdown();
  const auto ran = std::make_shared<bool>(false);
  EXPECT_EQ(executor().Execute([ran] { *ran = true; }).code(),
            absl::StatusCode::kUnavailable);
  EXPECT_EQ(Probe::Submit(executor(), [ran](auto) { *ran = true; }).code(),
            absl::StatusCode::kUnavailable);
  EXPECT_FALSE(*ran);
  EXPECT_EQ(ran.use_count(), 1);
}

TEST_P(ExecutorConformance, ShutdownLosesNoTaskThatRacesWithIt) {
  if (!can_shut_down()) GTEST_SKIP() << "never shuts down";
  for (int round = 0; round < 20; ++round) {
    const RunningExecutor racing = GetParam().start();
    std::atomic<int> accepted = 0;
    std::atomic<int> ended = 0;
    const Probe::OnEnd on_end = [&](const absl::Status& status) {
      EXPECT_TRUE(status.ok() ||
                  (GetParam().drops_on_shutdown && absl::IsUnavailable(status)))
          << status;
      ++ended;
    };
    absl::BlockingCounter submitting(kThreads);
    std::vector<std::jthread> threads = OnThreads([&](int /*thread*/) {
      submitting.DecrementCount();
      for (int i = 0; i < 1000; ++i) {
        const absl::Status status = Probe::Submit(racing.executor, on_end);
        if (absl::IsUnavailable(status)) return;
        EXPECT_EQ(status, absl::OkStatus());
        ++accepted;
      }
    });
    submitting.Wait();
    racing.shutdown();
    threads.clear();
    ASSERT_EQ(ended, accepted);
  }
}

}  // namespace
}  // namespace erelong
