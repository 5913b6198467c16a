// Runs each example as its reader would, and checks what it prints.

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "absl/base/config.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/examples/run_program.h"

namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Le;
using ::testing::Lt;
using ::testing::Not;

std::string RunExample(std::string_view command, int exit_code = EXIT_SUCCESS) {
  return erelong::RunProgram(absl::StrCat("examples/", command), exit_code);
}

// The `nth` number after the first `label`.
double NumberAfter(const std::string& output, std::string_view label,
                   int nth = 0) {
  const size_t at = output.find(label);
  CHECK(at != std::string::npos) << "no '" << label << "' in:\n" << output;
  const char* rest = output.c_str() + at + label.size();
  double number = 0;
  for (int i = 0; i <= nth; ++i) {
    char* end = nullptr;
    number = std::strtod(rest + std::strcspn(rest, "0123456789"), &end);
    rest = end;
  }
  return number;
}

TEST(AsyncService, AccountsForTenRequestsByDefault) {
  const std::string output = RunExample("async_service");
  EXPECT_EQ(NumberAfter(output, "sent:") + NumberAfter(output, "\ntimed out:") +
                NumberAfter(output, "\nfailed:"),
            10);
  EXPECT_GT(NumberAfter(output, "peak memory:"), 0);
}

TEST(AsyncService, ServesManyRequestsOnFewThreads) {
  const std::string output = RunExample(
      "async_service --requests=5000 --latency=50ms --limit=1h "
      "--failure_rate=0");
  EXPECT_EQ(NumberAfter(output, "sent:"), 5000);
  EXPECT_LT(NumberAfter(output, "threads:"), 30);
  EXPECT_THAT(output, ContainsRegex("progress: [0-9]+ of 5000"));
}

TEST(AsyncService, LogsTimeoutsApartFromFailures) {
  const std::string slow =
      RunExample("async_service --latency=24h --limit=1ms");
  EXPECT_EQ(NumberAfter(slow, "\ntimed out:"), 10);
  EXPECT_THAT(slow, AllOf(HasSubstr("request 0 timed out: DEADLINE_EXCEEDED"),
                          Not(HasSubstr(" failed: "))));

  const std::string down =
      RunExample("async_service --latency=0 --limit=1h --failure_rate=1");
  EXPECT_EQ(NumberAfter(down, "\nfailed:"), 10);
  EXPECT_THAT(down, AllOf(HasSubstr("request 0 failed: UNAVAILABLE"),
                          Not(HasSubstr(" timed out: "))));
}

TEST(AsyncService, BlockingModeDoesTheSameWorkOnAThousandThreads) {
  const std::string_view command =
      "async_service --requests=100 --latency=5ms --limit=1h --failure_rate=.5";
  const std::string blocking = RunExample(absl::StrCat(command, " --blocking"));
  EXPECT_GT(NumberAfter(blocking, "threads:"), 1000);
  EXPECT_EQ(NumberAfter(blocking, "sent:"),
            NumberAfter(RunExample(command), "sent:"));
}

TEST(PerStageExecutors, RunsEachStageWhereItSays) {
  const std::string output = RunExample("per_stage_executors --request=10");
  const double receiver = NumberAfter(output, "receive on");
  EXPECT_EQ(NumberAfter(output, "parse   on"), receiver);
  EXPECT_NE(NumberAfter(output, "compute on"), receiver);
  EXPECT_NE(NumberAfter(output, "compute on"),
            NumberAfter(output, "send    on"));
  EXPECT_THAT(output, ContainsRegex(R"(\(send-[01]\): the sum is 385)"));
}

TEST(PerStageExecutors, AParseErrorSkipsTheLaterStages) {
  EXPECT_THAT(RunExample("per_stage_executors --request=ten", EXIT_FAILURE),
              AllOf(HasSubstr("INVALID_ARGUMENT: 'ten' is not a number"),
                    Not(HasSubstr("compute on"))));
}

TEST(CallbackApi, CarriesValuesErrorsAndCancellation) {
  EXPECT_THAT(RunExample("callback_api"),
              AllOf(HasSubstr("success: hello\nerror: NOT_FOUND: missing"),
                    HasSubstr("aborted call 3\ncancel: CANCELLED: stuck"),
                    HasSubstr("timeout: DEADLINE_EXCEEDED"),
                    HasSubstr("aborted call 4")));
}

class SearchFanout : public testing::TestWithParam<std::string> {};

TEST_P(SearchFanout, EnrichesACompleteResult) {
  EXPECT_THAT(RunExample(GetParam() + " --stuck_shards=0 --budget=1h"),
              HasSubstr("50 of 50 shards answered\n"
                        "best hit: shard 0, a snippet with a score of 50\n"));
}

TEST_P(SearchFanout, LeavesOutWhatIsLate) {
  EXPECT_THAT(
      RunExample(GetParam() + " --budget=1500ms --enrichment_latency=1h"),
      HasSubstr("47 of 50 shards answered\n"
                "best hit: shard 3, (no snippet)\n"));
}

TEST_P(SearchFanout, FailsIfNoShardAnswers) {
  EXPECT_EQ(RunExample(GetParam() + " --stuck_shards=50", EXIT_FAILURE),
            "UNAVAILABLE: no shard answered\n");
}

INSTANTIATE_TEST_SUITE_P(BothForms, SearchFanout,
                         testing::Values("search_fanout",
                                         "search_fanout_coroutine"),
                         [](const auto& test) { return test.param; });

TEST(GracefulShutdown, CancelsWhatOutlastsTheGracePeriod) {
  EXPECT_THAT(
      RunExample("graceful_shutdown --grace=100ms"),
      AllOf(HasSubstr("late request: UNAVAILABLE"),
            HasSubstr("slow request: CANCELLED: the scope is shutting down"),
            EndsWith("stopped\n")));
}

TEST(GracefulShutdown, LetsRequestsFinishWithinTheGracePeriod) {
  EXPECT_THAT(
      RunExample("graceful_shutdown --grace=1h --slow_request=100ms"),
      AllOf(HasSubstr("quick request: OK"), HasSubstr("slow request: OK"),
            Not(HasSubstr("CANCELLED")), EndsWith("stopped\n")));
}

// These run in virtual time, so their figures do not depend on the machine.
TEST(TailLatency, RetriesAndHedgesCutTheTailForALittleMoreLoad) {
  enum Column : uint8_t { kP50, kP99, kSuccess, kExtraLoad };
  const std::string output = RunExample("tail_latency --calls=1000");
  EXPECT_GE(NumberAfter(output, "\nplain", kP99), 200);
  EXPECT_LT(NumberAfter(output, "\nplain", kSuccess), 99);
  EXPECT_EQ(NumberAfter(output, "\nplain", kExtraLoad), 0);
  for (const std::string_view policy : {"\nretry", "\nhedge"}) {
    EXPECT_LT(NumberAfter(output, policy, kP50), 10);
    EXPECT_LT(NumberAfter(output, policy, kP99), 100);
    EXPECT_GT(NumberAfter(output, policy, kSuccess), 99);
    EXPECT_THAT(NumberAfter(output, policy, kExtraLoad), AllOf(Gt(2), Lt(15)));
  }
}

TEST(TailLatency, TheLimiterKeepsAnOverloadedBackendUseful) {
  const std::string output = RunExample("tail_latency --calls=3000");
  EXPECT_LT(NumberAfter(output, "\nno limiter"), 200);
  EXPECT_THAT(NumberAfter(output, "\nlimiter"), AllOf(Gt(900), Le(1000)));
}

TEST(Pipeline, WritesEveryRowInMemoryThatDoesNotGrow) {
  const std::string few = RunExample("pipeline --idle_timeout=1h");
  EXPECT_EQ(NumberAfter(few, "sum:"), 10'000.0 * 9'999);
#if !defined(ABSL_HAVE_ADDRESS_SANITIZER) && \
    !defined(ABSL_HAVE_THREAD_SANITIZER)
  const std::string many =
      RunExample("pipeline --idle_timeout=1h --rows=10000000");
  EXPECT_EQ(NumberAfter(many, "sum:"), 10'000'000.0 * 9'999'999);
  EXPECT_THAT(many, ContainsRegex("progress: [0-9]+ of 10000000"));
  EXPECT_LT(NumberAfter(many, "peak memory:"),
            NumberAfter(few, "peak memory:") + 8);
#endif
}

TEST(Pipeline, WritesAllThatItHasReadWhenItStopsOrStalls) {
  const std::string stopped = RunExample(
      "pipeline --rows=1000000000 --stop_after=100ms --idle_timeout=1h");
  EXPECT_EQ(NumberAfter(stopped, "written:"), NumberAfter(stopped, "read:"));
  const std::string stalled =
      RunExample("pipeline --stall_at=4000 --idle_timeout=1s", EXIT_FAILURE);
  EXPECT_THAT(stalled, HasSubstr("the stream gave no item for 1s"));
  EXPECT_EQ(NumberAfter(stalled, "written:"), 4000);
}

TEST(Flags, ABadValueIsNamed) {
  for (const auto& [command, error] : {
           std::pair("async_service --requests=0", "--requests must be from 1"),
           std::pair("async_service --limit=-1s", "--limit must be from 0"),
           std::pair("async_service --latency=inf", "--latency must be from 0"),
           std::pair("async_service --failure_rate=nan", "0 to 1, not nan"),
           std::pair("async_service 100", "'100' is not a flag"),
           std::pair("search_fanout --stuck_shards=51", "0 to 50, not 51"),
           std::pair("tail_latency --calls=0", "--calls must be from 1"),
           std::pair("graceful_shutdown --grace=soon", "Illegal value 'soon'"),
       }) {
    EXPECT_THAT(RunExample(command, EXIT_FAILURE), HasSubstr(error));
  }
}

}  // namespace
