// Holds a great many timeouts at once, and then a tenth as many. A request must
// cost about the same time and memory in both, and the memory must come back.

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/log/absl_check.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/timer.h"
#include "tests/faults/stopwatch.h"
#include "tests/support/helpers.h"

ABSL_FLAG(int, requests, 10'000'000, "How many are in flight at the peak");

namespace erelong {
namespace {

struct Cost {
  double nanos;
  double bytes;
};

// Starts `count` requests, and then answers them.
Cost Burst(int count) {
  std::vector<Promise<int>> promises(count);
  int64_t sum = 0;
  const int64_t idle = ResidentBytes();
  const Stopwatch stopwatch;
  for (Promise<int>& stored : promises) {
    auto [promise, future] = MakePromise<int>();
    stored = std::move(promise);
    Within(std::move(future), absl::Hours(1))
        .Then(Inline(), [](int reply) { return reply + 1; })
        .Finally(Inline(), [&sum](Result<int> reply) { sum += reply.value(); });
  }
  ABSL_CHECK_EQ(DefaultTimer().pending(), count);
  const int64_t held = ResidentBytes() - idle;
  for (Promise<int>& promise : promises) std::exchange(promise, {}).Set(1);
  const double nanos = absl::ToDoubleNanoseconds(stopwatch.elapsed());
  // The pool gives idle memory back within a few seconds.
  const Deadline patience = Deadline::After(absl::Seconds(30));
  while (ResidentBytes() - idle >= held / 10 && !patience.expired()) {
    ABSL_CHECK_OK(Sleep(absl::Milliseconds(100)).BlockingGet());
  }
  const int64_t kept = ResidentBytes() - idle;

  const Cost cost = {nanos / count, static_cast<double>(held) / count};
  absl::PrintF("%9d in flight: %.1f ns and %.1f bytes each; %d KiB kept\n",
               count, cost.nanos, cost.bytes, kept >> 10);
  ABSL_CHECK_EQ(sum, int64_t{2} * count);
  ABSL_CHECK_EQ(DefaultTimer().pending(), 0);
  ABSL_CHECK_LT(kept, held / 10) << "memory did not return";
  return cost;
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void Run(int count) {
  constexpr int kRuns = 3;
  constexpr double kMaxRatio = 1.5;
  ABSL_QCHECK_GE(count, 5'000'000)
      << "--requests must be enough to outweigh the allocator's reserve";
  std::vector<double> time_ratios;
  std::vector<double> memory_ratios;
  for (int run = 0; run < kRuns; ++run) {
    const Cost many = Burst(count);
    const Cost few = Burst(count / 10);
    time_ratios.push_back(many.nanos / few.nanos);
    memory_ratios.push_back(many.bytes / few.bytes);
  }
  absl::PrintF("median ratios: time %.2f, memory %.2f\n", Median(time_ratios),
               Median(memory_ratios));
  ABSL_CHECK_LE(Median(time_ratios), kMaxRatio);
  ABSL_CHECK_LE(Median(memory_ratios), kMaxRatio);
}

}  // namespace
}  // namespace erelong

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  erelong::Run(absl::GetFlag(FLAGS_requests));
}
