// How late new 5 ms timeouts are while a crowd with one deadline cascades down
// the wheel, and then fires. Both come from one thread, so they share a shard.
// While it fires they wait their turn, so that lateness is shown but not
// bounded.

#include <algorithm>
#include <atomic>
#include <deque>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/functional/function_ref.h"
#include "absl/log/absl_check.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/timer.h"
#include "tests/faults/stopwatch.h"

ABSL_FLAG(int, crowd, 1'000'000, "How many timeouts fall due together");
ABSL_FLAG(absl::Duration, max_lateness, absl::Milliseconds(5),
          "The bound on the 99th percentile of lateness");

namespace erelong {
namespace {

constexpr absl::Duration kLimit = absl::Milliseconds(5);

// Starts a timeout every so often until `done`. Returns their p99 lateness.
absl::Duration Probe(std::string_view phase, absl::FunctionRef<bool()> done) {
  std::vector<Future<absl::Duration>> probes;
  const Stopwatch stopwatch;
  while (!done()) {
    const Stopwatch started;
    probes.push_back(
        FailAfter(kLimit).Handle(Inline(), [started](const absl::Status& s) {
          ABSL_CHECK(absl::IsDeadlineExceeded(s)) << s;
          return started.elapsed() - kLimit;
        }));
    absl::SleepFor(absl::Microseconds(500));
  }
  ABSL_CHECK(!probes.empty()) << phase << " was over before the first probe";
  const absl::Duration length = stopwatch.elapsed();
  std::vector<absl::Duration> lateness;
  lateness.reserve(probes.size());
  for (auto& probe : probes) lateness.push_back(probe.BlockingGet().value());
  std::ranges::sort(lateness);
  ABSL_CHECK_GE(lateness.front(), absl::ZeroDuration()) << "one fired early";
  const auto micros = [&](int percentile) {
    return absl::ToInt64Microseconds(
        lateness[(lateness.size() - 1) * percentile / 100]);
  };
  absl::PrintF(
      "%-9s %4d ms, %4d probes, late by: median %d us, p99 %d us, max %d us\n",
      phase, absl::ToInt64Milliseconds(length), lateness.size(), micros(50),
      micros(99), micros(100));
  return absl::Microseconds(micros(99));
}

void Run(int crowd, absl::Duration max_lateness) {
  const Deadline quiet_until = Deadline::After(absl::Milliseconds(500));
  Probe("idle", [&] { return quiet_until.expired(); });

  std::atomic<int> fired = 0;
  std::deque<Promise<void>> promises;
  const Deadline together = Deadline::After(absl::Seconds(2));
  for (int i = 0; i < crowd; ++i) {
    auto [promise, future] = MakePromise<void>();
    promises.push_back(std::move(promise));
    Within(std::move(future), together)
        .Finally(Inline(), [&fired](const absl::Status& status) {
          ABSL_CHECK(absl::IsDeadlineExceeded(status)) << status;
          ++fired;
        });
  }
  const absl::Duration cascading =
      Probe("cascading", [&] { return (together - 2 * kLimit).expired(); });
  Probe("firing", [&] { return fired == crowd; });
  ABSL_CHECK_EQ(DefaultTimer().pending(), 0);
  ABSL_CHECK_LE(cascading, max_lateness);
}

}  // namespace
}  // namespace erelong

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  erelong::Run(absl::GetFlag(FLAGS_crowd), absl::GetFlag(FLAGS_max_lateness));
}
