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
using ::testing::Pair;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAre;

std::vector<std::string> Events(const Trace& trace,
                                std::string_view phase = "X") {
  const std::string start = absl::StrCat(R"({"ph":")", phase);
  return absl::StrSplit(trace.ToJson(), '\n', [&](std::string_view line) {
    return line.starts_with(start);
  });
}

std::string Field(std::string_view event, std::string_view name) {
  event.remove_prefix(event.find(absl::StrCat("\"", name, "\":")));
  return std::string(event.substr(0, event.find_first_of(",}")));
}

// Each link, as the lines of the two runs that a viewer would bind it to.
std::vector<std::pair<int, int>> Links(const Trace& trace) {
  const auto line_of = [&](std::string_view end) {
    int line = 0;
    for (const std::string& run : Events(trace)) {
      if (Field(run, "ts") != Field(end, "ts") ||
          Field(run, "tid") != Field(end, "tid"))
        continue;
      const std::string name = Field(run, "name");
      line = std::stoi(name.substr(name.rfind(':') + 1));
    }
    return line;
  };
  std::vector<std::pair<int, int>> links;
  for (const std::string& from : Events(trace, "s")) {
    for (const std::string& to : Events(trace, "f")) {
      if (Field(from, "id") == Field(to, "id"))
        links.emplace_back(line_of(from), line_of(to));
    }
  }
  return links;
}

testing::Matcher<std::string> Waits(std::string_view what, int line) {
  return ContainsRegex(
      absl::StrCat(what, " waits at .*trace_test.cc:", line, "\""));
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

TEST(TraceTest, ShowsAWaitFromWhenItBegins) {
  const Trace trace;
  Promise<void> kept;
  const int line = __LINE__;
  const auto serve = [&]() -> Future<void> {
    co_await SwitchTo(Inline());
    auto [promise, future] = MakePromise<void>();
    kept = promise;
    Future<void> staged = std::move(future).Then(Inline(), [] {});
    co_await Try(std::move(staged));
  };
  trace.Run(serve).Detach();
  const auto all =
      ElementsAre(Waits("promise", line + 3), Waits("stage", line + 5),
                  Waits("coroutine", line + 6));
  EXPECT_THAT(Events(trace, "b"), all);
  EXPECT_THAT(Events(trace, "e"), IsEmpty());
  kept.Set();
  EXPECT_THAT(Events(trace, "e"), all);
}

TEST(TraceTest, ShowsARunThatHasNotEnded) {
  const Trace trace;
  const auto look = [&] { return Events(trace, "B").size(); };
  EXPECT_EQ(trace.Run([&] { return Async(Inline(), look); })
                .BlockingGet()
                .value_or(0),
            1);
  EXPECT_THAT(Events(trace, "B"), IsEmpty());
}

TEST(TraceTest, LinksEachStageToTheNextThatRuns) {
  ThreadPool pool({.threads = 2});
  const Trace trace;
  const int line = __LINE__;
  const auto serve = [&] {
    Future<void> future = Async(pool, [] {});
    future = std::move(future).Recover(pool, [](absl::Status) {});
    future = std::move(future).Then(pool, [] {});
    return std::move(future).Then(Inline(), [] {});
  };
  EXPECT_TRUE(trace.Run(serve).BlockingGet().ok());
  pool.Shutdown();
  EXPECT_THAT(Links(trace),
              ElementsAre(Pair(line + 2, line + 4), Pair(line + 4, line + 5)));
}

TEST(TraceTest, LinksACoroutineToWhatItStartsAndAwaits) {
  ThreadPool pool({.threads = 1});
  const Trace trace;
  const int line = __LINE__;
  const auto child = [&]() -> Future<void> {
    co_await SwitchTo(pool);
    co_await SwitchTo(pool);
  };
  const auto parent = [&]() -> Future<void> {
    co_await SwitchTo(pool);
    co_await Try(child());
  };
  EXPECT_TRUE(trace.Run(parent).BlockingGet().ok());
  pool.Shutdown();
  EXPECT_THAT(
      Links(trace),
      UnorderedElementsAre(Pair(line + 6, line + 2), Pair(line + 2, line + 3),
                           Pair(line + 3, line + 7), Pair(line + 6, line + 7)));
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
