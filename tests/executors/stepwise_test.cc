// Serial, plugins, Inline() and the error handler, driven step by step.

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/default.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/executor.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/executors/plugin.h"
#include "erelong/executors/serial.h"
#include "gtest/gtest.h"
#include "tests/executors/helpers.h"

namespace erelong {
namespace {

using enum absl::StatusCode;

class OnAQueue : public testing::Test {
 protected:
  // A task that adds `c` to `ran_`.
  std::function<void()> Mark(char c) {
    return [this, c] { ran_ += c; };
  }

  std::string ran_;
  UnhandledErrors errors_;
  std::shared_ptr<ManualQueue> queue_ = std::make_shared<ManualQueue>();
  Executor executor_ = MakeExecutor("queue", queue_);
};

using SerialTest = OnAQueue;

TEST_F(SerialTest, TakesOnePlaceAndOutlivesItsOwner) {
  {
    const Serial serial(executor_);
    for (const char c : {'a', 'b', 'c'}) MustExecute(serial, Mark(c));
    EXPECT_EQ(serial.stats(), ExecutorStats{.queued = 3});
  }
  EXPECT_EQ(queue_->tasks.size(), 1);
  queue_->RunAll();
  EXPECT_EQ(ran_, "abc");
}

TEST_F(SerialTest, LetsOtherTasksRunWhileItIsBusyAndIgnoresBoundsToGoOn) {
  const Serial serial(executor_);
  for (int i = 0; i < 100; ++i) MustExecute(serial, Mark('s'));
  MustExecute(executor_, Mark('o'));
  EXPECT_FALSE(queue_->tasks.front().ignores_bounds());
  queue_->RunOne();
  EXPECT_TRUE(queue_->tasks.back().ignores_bounds());
  queue_->RunAll();
  EXPECT_LT(ran_.find('o'), 50);
  EXPECT_EQ(serial.stats(), ExecutorStats{.executed = 100});
}

TEST_F(SerialTest, PassesOnARefusalAndRecovers) {
  const Serial serial(executor_);
  queue_->refusal = absl::ResourceExhaustedError("full");
  EXPECT_EQ(serial.Execute(Mark('a')), queue_->refusal);
  queue_->refusal = absl::OkStatus();
  MustExecute(serial, [&] {
    EXPECT_EQ(serial.stats(), (ExecutorStats{.running = 1, .refused = 1}));
  });
  MustExecute(executor_, Mark('b'));
  queue_->RunAll();
  EXPECT_EQ(ran_, "b");
}

TEST_F(SerialTest, FinishesItsQueueButStopsGrowingAfterShutdown) {
  const Serial serial(executor_);
  absl::Status last;
  std::function<void()> again = [&] { last = serial.Execute(again); };
  MustExecute(serial, again);
  for (int i = 0; i < 100; ++i) MustExecute(serial, Mark('s'));
  queue_->refusal = absl::UnavailableError("stopped");
  queue_->RunAll();
  EXPECT_EQ(ran_.size(), 100);
  EXPECT_TRUE(IsError(last, kUnavailable, "stopped"));
}

TEST_F(SerialTest, AbandonsItsTasksWhenItsTurnIsDropped) {
  const Serial serial(executor_);
  for (int i = 0; i < 40; ++i) MustExecute(serial, Mark('s'));
  queue_->tasks.clear();
  EXPECT_EQ(ran_, "");
  ASSERT_EQ(errors_.seen().size(), 40);
  EXPECT_TRUE(IsError(errors_.seen().back(), kUnavailable, "\"queue\""));
  EXPECT_EQ(serial.stats(), ExecutorStats{});
}

// The second submission comes in the middle of the first, as a racing one
// might.
TEST_F(SerialTest, ARefusalTakesOnlyItsOwnTaskOutOfTheQueue) {
  Executor serial = Inline();
  int calls = 0;
  serial = Serial(ExecutorOf([&](Task& /*task*/) {
    if (++calls == 1) {
      EXPECT_TRUE(IsError(serial.Execute(Mark('b')), kUnavailable, "second"));
      return absl::UnavailableError("first");
    }
    return absl::UnavailableError("second");
  }));
  EXPECT_TRUE(IsError(serial.Execute(Mark('a')), kUnavailable, "first"));
  EXPECT_EQ(ran_, "");
}

TEST_F(SerialTest, ARefusedTaskRunsIfARacingOneGotATurn) {
  Executor serial = Inline();
  int calls = 0;
  serial = Serial(ExecutorOf([&](Task& task) {
    if (++calls > 1) return queue_->Submit(task);
    MustExecute(serial, Mark('b'));
    return absl::ResourceExhaustedError("full");
  }));
  MustExecute(serial, Mark('a'));
  queue_->RunAll();
  EXPECT_EQ(ran_, "ab");
}

TEST_F(SerialTest, OnInlineDoesNotNestItsTasks) {
  const Serial serial(Inline());
  MustExecute(serial, [&] {
    MustExecute(serial, Mark('b'));
    ran_ += 'a';
  });
  EXPECT_EQ(ran_, "ab");
}

using PluginTest = OnAQueue;

TEST_F(PluginTest, ATaskKeepsItsPluginAliveUntilItHasRun) {
  MustExecute(executor_, Mark('a'));
  Task task = std::move(queue_->tasks.front());
  const std::weak_ptr<ManualQueue> plugin = std::exchange(queue_, nullptr);
  executor_ = Inline();
  EXPECT_FALSE(plugin.expired());
  task();
  EXPECT_EQ(ran_, "a");
  EXPECT_TRUE(plugin.expired());
  EXPECT_DEATH(task(), "this Task is empty");
}

TEST_F(PluginTest, ATaskThatIsOverwrittenIsAbandoned) {
  MustExecute(executor_, Mark('a'));
  MustExecute(executor_, Mark('b'));
  queue_->tasks[0] = std::move(queue_->tasks[1]);
  queue_->RunOne();
  EXPECT_EQ(ran_, "b");
  ASSERT_EQ(errors_.seen().size(), 1);
  EXPECT_TRUE(IsError(errors_.seen()[0], kUnavailable, "dropped the task"));
}

TEST_F(PluginTest, MistakesInSubmitBecomeRefusals) {
  const Executor leaves = ExecutorOf([](Task&) { return absl::OkStatus(); });
  EXPECT_TRUE(IsError(leaves.Execute(Mark('a')), kInternal, "left the task"));
  const Executor drops = ExecutorOf([](Task& task) {
    task = Task();
    return absl::OkStatus();
  });
  EXPECT_TRUE(IsError(drops.Execute(Mark('a')), kUnavailable, "dropped"));
  EXPECT_TRUE(IsError(MakeExecutor("none", nullptr).Execute(Mark('a')),
                      kInvalidArgument, "plugin is null"));
  EXPECT_EQ(ran_, "");
  EXPECT_TRUE(errors_.seen().empty());
}

TEST_F(PluginTest, AnErrorAfterKeepingTheTaskIsReportedAndTheTaskRuns) {
  MustExecute(ExecutorOf([&](Task& task) {
                queue_->tasks.push_back(std::move(task));
                return absl::DataLossError("late");
              }),
              Mark('a'));
  queue_->RunAll();
  EXPECT_EQ(ran_, "a");
  EXPECT_EQ(errors_.seen(), std::vector{absl::DataLossError("late")});
}

#ifdef __cpp_exceptions
TEST_F(PluginTest, AnExceptionIsARefusalBeforeOrAfterTheMove) {
  for (const bool move : {false, true}) {
    const Executor throws = ExecutorOf([&](Task& task) -> absl::Status {
      const Task taken = move ? std::move(task) : Task();
      throw std::runtime_error("no room");
    });
    EXPECT_TRUE(IsError(throws.Execute(Mark('a')), absl::StatusCode::kUnknown,
                        "no room"));
  }
  EXPECT_TRUE(errors_.seen().empty());
}
#endif

using HandleTest = OnAQueue;

TEST_F(HandleTest, CopiesAreEqualAndAMoveLeavesInline) {
  Executor copy = executor_;
  EXPECT_EQ(copy, executor_);
  const Executor moved = std::move(copy);
  EXPECT_EQ(moved.name(), "queue");
  // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  EXPECT_EQ(copy.name(), "inline");
}

TEST_F(HandleTest, TheDefaultIsTheSimulationsWhileThereIsOne) {
  struct FakeSimulation final : internal::SimulationHooks {
    internal::ExecutorBackend& executor() override { return *backend; }
    internal::TimerCore& timer() override { std::abort(); }
    uint64_t RandomBits() override { return 0; }
    absl::Status RunUntil(absl::FunctionRef<bool()>) override { std::abort(); }
    internal::ExecutorBackend* backend = nullptr;
  } simulation;
  simulation.backend = internal::BackendOf(executor_);
  internal::thread_state.simulation = &simulation;
  EXPECT_EQ(DefaultExecutor(), executor_);
  internal::thread_state.simulation = nullptr;
  EXPECT_NE(DefaultExecutor(), executor_);
  EXPECT_EQ(DefaultExecutor(), DefaultExecutor());
}

// Calls `fn` inside `depth` inline tasks.
void Nest(int depth, const std::function<void()>& fn) {
  if (depth == 0) return fn();
  MustExecute(Inline(), [&] { Nest(depth - 1, fn); });
}

using InlineTest = OnAQueue;

TEST_F(InlineTest, RunsAtOnceUpToTheLimit) {
  Nest(internal::kMaxInlineDepth - 1, [&] {
    MustExecute(Inline(), Mark('a'));
    ran_ += 'b';
  });
  EXPECT_EQ(ran_, "ab");
}

TEST_F(InlineTest, DeeperTasksWaitInOrderForTheOutermostCall) {
  Nest(1, [&] {
    Nest(internal::kMaxInlineDepth - 1, [&] {
      MustExecute(Inline(), Mark('b'));
      MustExecute(Inline(), Mark('c'));
    });
    ran_ += 'a';
  });
  EXPECT_EQ(ran_, "abc");
}

TEST_F(InlineTest, AThreadRunsWhatWaitsBeforeItBlocks) {
  Nest(internal::kMaxInlineDepth, [&] {
    MustExecute(Inline(), [&] { MustExecute(Inline(), Mark('a')); });
    internal::RunDeferred();
    EXPECT_EQ(ran_, "a");
    EXPECT_TRUE(internal::StackIsDeep());
  });
}

TEST_F(InlineTest, AMillionNestedTasksFitTheStack) {
  int left = 1'000'000;
  std::function<void()> step = [&] {
    if (--left > 0) Inline().Execute(std::ref(step)).IgnoreError();
  };
  step();
  EXPECT_EQ(left, 0);
}

using ErrorHandlerTest = OnAQueue;

TEST_F(ErrorHandlerTest, HearsErrorsButNotOk) {
  ReportUnhandledError(absl::OkStatus());
  ReportUnhandledError(absl::AbortedError("x"));
  EXPECT_EQ(errors_.seen(), std::vector{absl::AbortedError("x")});
}

TEST_F(ErrorHandlerTest, MayReplaceItselfWhileItRuns) {
  UnhandledErrorHandler before;
  before = SetUnhandledErrorHandler([&, text = std::string(100, 'a')](auto) {
    SetUnhandledErrorHandler(before);
    ran_ = text;
  });
  ReportUnhandledError(absl::AbortedError("first"));
  ReportUnhandledError(absl::AbortedError("second"));
  EXPECT_EQ(ran_, std::string(100, 'a'));
  EXPECT_EQ(errors_.seen(), std::vector{absl::AbortedError("second")});
}

// The log's rate limit is the process's, so these run in a process of their
// own.
template <typename Body>
void ExpectLog(Body body, const char* log) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((body(), std::_Exit(0)), testing::ExitedWithCode(0), log);
}

TEST_F(ErrorHandlerTest, ItsOwnErrorsAreLoggedSoThatItCannotLoop) {
  SetUnhandledErrorHandler(
      [](auto) { ReportUnhandledError(absl::AbortedError("inner")); });
  ExpectLog([] { ReportUnhandledError(absl::AbortedError("outer")); },
            "unhandled error: ABORTED: inner");
}

#ifdef __cpp_exceptions
TEST_F(ErrorHandlerTest, IfItThrowsBothErrorsAreLogged) {
  SetUnhandledErrorHandler([](auto) { throw 42; });
  ExpectLog([] { ReportUnhandledError(absl::AbortedError("lost")); },
            "ABORTED: lost.*not a std::exception");
}
#endif

}  // namespace
}  // namespace erelong
