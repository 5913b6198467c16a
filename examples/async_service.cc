// The main job: call a slow backend under a time limit, and send what it
// answers. No thread waits for the backend or for the limit, so a million
// requests need the same few threads as ten.
//
//   bazel run //examples:async_service
//   bazel run -c opt //examples:async_service -- --requests=1000000
//   bazel run -c opt //examples:async_service -- --requests=20000 --blocking

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <utility>

#include "absl/flags/flag.h"
#include "absl/log/check.h"
#include "absl/log/log.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "absl/synchronization/blocking_counter.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "examples/support/command_line.h"
#include "examples/support/process.h"

ABSL_FLAG(int, requests, 10, "How many requests to serve.");
ABSL_FLAG(absl::Duration, limit, absl::Seconds(1), "The limit on each.");
ABSL_FLAG(absl::Duration, latency, absl::Milliseconds(1500),
          "The backend takes from zero to this long.");
ABSL_FLAG(double, failure_rate, 0.1, "The share of its answers that fail.");
ABSL_FLAG(bool, blocking, false, "Wait the old way, on 1,000 threads.");
ABSL_FLAG(uint32_t, seed, 3, "Picks the latencies and the failures.");

namespace {

constexpr int kLogLines = 10;  // Of each kind.

// The pretend backend does as the request says.
struct Request {
  int id;
  absl::Duration latency;
  bool fails;
};

struct Response {
  int id;
};

absl::StatusOr<Response> Answer(const Request& request) {
  if (request.fails) return absl::UnavailableError("the backend is down");
  return Response{request.id};
}

erelong::Future<Response> CallBackend(const Request& request) {
  return erelong::Sleep(request.latency).Then(erelong::Inline(), [request] {
    return Answer(request);
  });
}

// The old way, for comparison: the call holds its thread until it ends.
absl::StatusOr<Response> CallBackendAndWait(const Request& request,
                                            absl::Duration limit) {
  absl::SleepFor(std::min(request.latency, limit));
  if (request.latency > limit) return absl::DeadlineExceededError("too slow");
  return Answer(request);
}

void Send(Response response) {
  LOG_FIRST_N(INFO, kLogLines) << "request " << response.id << " sent";
}

struct Outcomes {
  explicit Outcomes(int requests) : unfinished(requests) {}

  void Record(int id, const absl::Status& status) {
    if (status.ok()) {
      ++sent;
    } else if (absl::IsDeadlineExceeded(status)) {
      ++timed_out;
      LOG_FIRST_N(WARNING, kLogLines)
          << "request " << id << " timed out: " << status;
    } else {
      ++failed;
      LOG_FIRST_N(ERROR, kLogLines)
          << "request " << id << " failed: " << status;
    }
    LOG_EVERY_N_SEC(INFO, 1) << "progress: " << sent + timed_out + failed
                             << " of " << absl::GetFlag(FLAGS_requests);
    unfinished.DecrementCount();
  }

  std::atomic<int> sent = 0;
  std::atomic<int> timed_out = 0;
  std::atomic<int> failed = 0;
  absl::BlockingCounter unfinished;
};

}  // namespace

int main(int argc, char** argv) {
  examples::Init(argc, argv, "Serves requests under a time limit.");
  using examples::FlagInRange;
  const int requests = FlagInRange(FLAGS_requests, 1, 100'000'000);
  const absl::Duration limit = FlagInRange(FLAGS_limit, {}, absl::Hours(24));
  const absl::Duration latency =
      FlagInRange(FLAGS_latency, {}, absl::Hours(24));
  const double failure_rate = FlagInRange(FLAGS_failure_rate, 0, 1);

  Outcomes outcomes(requests);
  erelong::ThreadPool send_pool({.name = "send", .threads = 4});
  QCHECK_OK(send_pool.status());
  std::optional<erelong::ThreadPool> waiters;
  if (absl::GetFlag(FLAGS_blocking)) {
    waiters.emplace(
        erelong::ThreadPoolOptions{.name = "wait", .threads = 1000});
    QCHECK_OK(waiters->status());
  }

  const absl::Time start = absl::Now();
  std::mt19937 random(absl::GetFlag(FLAGS_seed));
  std::uniform_real_distribution<double> share(0, 1);
  for (int id = 0; id < requests; ++id) {
    const Request request{.id = id,
                          .latency = latency * share(random),
                          .fails = share(random) < failure_rate};

    // Within() returns at once. If the limit passes, it cancels the call.
    erelong::Future<Response> response =
        waiters ? erelong::Async(*waiters, std::bind_front(CallBackendAndWait,
                                                           request, limit))
                : erelong::Within(CallBackend(request), limit);

    // Then() runs only on success, and Finally() always.
    std::move(response)
        .Then(send_pool, Send)
        .Finally(erelong::Inline(), [&outcomes, id](absl::Status status) {
          outcomes.Record(id, status);
        });
  }
  outcomes.unfinished.Wait();

  absl::PrintF(
      "sent:        %d\n"
      "timed out:   %d\n"
      "failed:      %d\n"
      "threads:     %d\n"
      "peak memory: %.1f MiB\n"
      "elapsed:     %.2f s\n",
      outcomes.sent.load(), outcomes.timed_out.load(), outcomes.failed.load(),
      examples::ThreadCount(), examples::PeakMemoryMebibytes(),
      absl::ToDoubleSeconds(absl::Now() - start));
}
