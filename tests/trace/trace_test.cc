#include "erelong/futures/trace.h"

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace erelong {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

std::vector<std::string> Events(const Trace& trace) {
  return absl::StrSplit(trace.ToJson(), '\n', [](std::string_view line) {
    return line.starts_with(R"({"ph":"X")");
  });
}

TEST(TraceTest, RecordsTheSiteExecutorWaitAndRunTimeOfEachStage) {
  ThreadPool pool({.name = "send", .threads = 1});
  const Trace trace;
  auto [promise, future] = MakePromise<void>();
  const int line = __LINE__ + 2;
  auto serve = [&, &future = future] {
    return std::move(future).Then(pool, [] {}).Then(Inline(), [] {});
  };
  trace.Run(serve).Detach();
  promise.Set();
  pool.Shutdown();
  const auto stage_on = [&](std::string_view executor) {
    return AllOf(HasSubstr(absl::StrCat("trace_test.cc:", line)),
                 HasSubstr(absl::StrCat(R"("executor":")", executor)),
                 ContainsRegex(R"("dur":[0-9.]+,.*"queue_wait_us":[0-9.]+)"));
  };
  EXPECT_THAT(Events(trace), ElementsAre(stage_on("send"), stage_on("inline")));
}

TEST(TraceTest, LeavesOutSkippedStagesAndWorkOutsideRun) {
  const Trace trace;
  const absl::Status status =
      trace
          .Run([] {
            return Failed(absl::AbortedError("no")).Then(Inline(), [] {});
          })
          .Recover(Inline(), [](absl::Status) {})
          .BlockingGet();
  EXPECT_TRUE(status.ok());
  EXPECT_THAT(Events(trace), IsEmpty());
}

TEST(TraceTest, RecordsEachResumptionOfACoroutine) {
  ThreadPool pool({.name = "send", .threads = 1});
  const Trace trace;
  trace.Run([&]() -> Future<void> { co_await SwitchTo(pool); }).Detach();
  pool.Shutdown();
  EXPECT_THAT(Events(trace), ElementsAre(HasSubstr(R"("executor":"send")")));
}

TEST(TraceTest, AnExecutorsNameStaysText) {
  ThreadPool pool({.name = "a\"\\x\n\x01'é", .threads = 1});
  const Trace trace;
  trace.Run([&] { return Async(pool, [] {}); }).Detach();
  pool.Shutdown();
  EXPECT_THAT(Events(trace),
              ElementsAre(HasSubstr(R"("executor":"a\"\\x\n\u0001'é")")));
}

TEST(TraceTest, CountsTheStagesBeyondItsBound) {
  const Trace trace({.max_stages = 2});
  for (int i = 0; i < 5; ++i) {
    trace.Run([] { return Async(Inline(), [] {}); }).Detach();
  }
  EXPECT_THAT(Events(trace), SizeIs(2));
  EXPECT_THAT(trace.ToJson(), HasSubstr(R"("dropped_stages":3)"));
}

TEST(TraceTest, WorkMayOutliveIt) {
  auto [promise, future] = MakePromise<int>();
  Future<int> doubled = Trace().Run([&future = future] {
    return std::move(future).Then(Inline(),
                                  [](int value) { return 2 * value; });
  });
  promise.Set(21);
  EXPECT_EQ(doubled.BlockingGet().value_or(0), 42);
}

}  // namespace
}  // namespace erelong
