// What retries and hedging do for a backend with a slow tail, and what a
// limiter does for one that is overloaded.
//
// It runs in a Simulation, so it ends at once and its figures repeat exactly.
// With --real_time the same code runs on the real clock.
//
//   bazel run //examples:tail_latency

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/flags/flag.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "erelong/executors/default.h"
#include "erelong/futures/future.h"
#include "erelong/futures/hedge.h"
#include "erelong/futures/limit.h"
#include "erelong/futures/retry.h"
#include "erelong/futures/simulation.h"
#include "erelong/futures/timeout.h"
#include "examples/support/backends.h"
#include "examples/support/command_line.h"
#include "examples/support/load.h"

ABSL_FLAG(int, calls, 3000, "How many calls each trial makes.");
ABSL_FLAG(uint32_t, seed, 1, "Picks the slow and the failing calls.");
ABSL_FLAG(bool, real_time, false, "Use the real clock and real threads.");

namespace {

using absl::Milliseconds;
using erelong::DefaultExecutor;
using erelong::Future;

using Call = std::function<Future<void>()>;
using Policy = std::function<Future<void>(const Call&)>;

Future<void> Plain(const Call& call) { return call(); }

// Gives up on an attempt that is slow, and tries again.
Future<void> WithRetries(const Call& call) {
  return erelong::Retry(
      DefaultExecutor(),
      {.initial_backoff = Milliseconds(5), .attempt_timeout = Milliseconds(20)},
      call);
}

// Lets an attempt that is slow run on, and starts another beside it.
Future<void> WithHedging(const Call& call) {
  return erelong::Hedge(DefaultExecutor(),
                        {.delay = Milliseconds(12), .max_attempts = 3}, call);
}

void TryOnSlowTail(std::string_view name, const Policy& policy, int calls) {
  const auto backend =
      std::make_shared<examples::SlowTailBackend>(absl::GetFlag(FLAGS_seed));
  const examples::Trial trial =
      examples::OfferLoad(calls, /*per_second=*/3000, [&] {
        return erelong::WithDeadline(absl::Seconds(1), [&] {
          return policy([backend] { return backend->Call(); });
        });
      });
  absl::PrintF("%-10s %7.1f %7.1f %8.1f%% %10.1f%%\n", name,
               absl::ToDoubleMilliseconds(trial.p50),
               absl::ToDoubleMilliseconds(trial.p99),
               100.0 * trial.successes / calls,
               100.0 * (backend->calls() - calls) / calls);
}

void TryOnOverload(std::string_view name, const Policy& policy, int calls) {
  const auto backend = std::make_shared<examples::QueueingBackend>();
  const int per_second = 3 * examples::QueueingBackend::kCallsPerSecond;
  const examples::Trial trial = examples::OfferLoad(calls, per_second, [&] {
    return erelong::WithDeadline(Milliseconds(100), [&] {
      return policy([backend] { return backend->Call(); });
    });
  });
  absl::PrintF("%-10s %7.0f\n", name,
               trial.successes / absl::ToDoubleSeconds(trial.length));
}

}  // namespace

int main(int argc, char** argv) {
  examples::Init(argc, argv, "Compares retries, hedging and load shedding.");
  const int calls = examples::FlagInRange(FLAGS_calls, 1, 100'000);
  std::optional<erelong::Simulation> simulation;
  if (!absl::GetFlag(FLAGS_real_time)) {
    simulation.emplace(
        erelong::SimulationOptions{.seed = absl::GetFlag(FLAGS_seed)});
  }

  absl::PrintF("A backend with a slow tail, in %s time\n",
               simulation ? "virtual" : "real");
  absl::PrintF("            p50 ms  p99 ms   success  extra load\n");
  TryOnSlowTail("plain", Plain, calls);
  TryOnSlowTail("retry", WithRetries, calls);
  TryOnSlowTail("hedge", WithHedging, calls);

  // Without a limiter the backend's queue grows until every answer is too late.
  // With one, what cannot be served in time is refused at once.
  erelong::ConcurrencyLimiter limiter({.max_running = 16, .max_queued = 32});
  auto with_limiter = [&limiter](const Call& call) {
    return limiter.Run(DefaultExecutor(), call);
  };
  absl::PrintF(
      "\nAnswers in time a second, at 3x the %d that a backend can give\n",
      examples::QueueingBackend::kCallsPerSecond);
  TryOnOverload("no limiter", Plain, calls);
  TryOnOverload("limiter", with_limiter, calls);
}
