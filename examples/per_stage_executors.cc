// Each stage names where it runs: the cheap one inline, the parallel one in a
// oneTBB arena, and the one that may block on a pool.
//
//   bazel run //examples:per_stage_executors -- --request=1000

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>
#include <utility>

#include "absl/flags/flag.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "erelong/executors/tbb_arena.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/future.h"
#include "examples/support/command_line.h"
#include "examples/support/process.h"
#include "oneapi/tbb/blocked_range.h"
#include "oneapi/tbb/parallel_reduce.h"

ABSL_FLAG(std::string, request, "1000", "Sum the squares up to this number.");

namespace {

// A stage that returns an error skips the Then() stages after it.
absl::StatusOr<int> Parse(const std::string& request) {
  absl::PrintF("parse   on %s\n", examples::ThisThread());
  int last = 0;
  if (!absl::SimpleAtoi(request, &last) || last < 0 || last > 1'000'000) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", request, "' is not a number from 0 to 1000000"));
  }
  return last;
}

// In an arena, oneTBB's algorithms spread over that arena's workers.
int64_t SumSquares(int last) {
  absl::PrintF("compute on %s\n", examples::ThisThread());
  using Range = tbb::blocked_range<int64_t>;
  auto add_part = [](const Range& part, int64_t sum) {
    for (int64_t n = part.begin(); n < part.end(); ++n) sum += n * n;
    return sum;
  };
  return tbb::parallel_reduce(Range(0, last + 1), int64_t{0}, add_part,
                              std::plus());
}

void Send(int64_t sum) {
  absl::PrintF("send    on %s: the sum is %d\n", examples::ThisThread(), sum);
}

}  // namespace

int main(int argc, char** argv) {
  examples::Init(argc, argv,
                 "Runs each stage of a request on its own executor.");
  const erelong::TbbArena arena({.name = "compute"});
  const erelong::ThreadPool send_pool({.name = "send", .threads = 2});

  auto [request, received] = erelong::MakePromise<std::string>();
  erelong::Future<void> sent = std::move(received)
                                   .Then(erelong::Inline(), Parse)
                                   .Then(arena, SumSquares)
                                   .Then(send_pool, Send);

  // An inline stage runs on the thread that completes the one before it.
  absl::PrintF("receive on %s\n", examples::ThisThread());
  request.Set(absl::GetFlag(FLAGS_request));

  // Blocking is for main() and tests. A service ends its chains with Finally().
  const absl::Status status = sent.BlockingGet();
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.ToString());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
