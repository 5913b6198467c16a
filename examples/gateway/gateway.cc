// An HTTP gateway. It forwards each GET to a backend under a timeout, and holds
// no thread while it waits. /metrics, /pending and /waiting show what it is
// doing.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <future>
#include <iostream>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/flags/commandlineflag.h"
#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/limit.h"
#include "erelong/futures/timeout.h"
#include "examples/gateway/backend_client.h"
#include "examples/gateway/metrics.h"
#include "examples/gateway/server.h"

ABSL_FLAG(std::string, backend_address, "127.0.0.1",
          "The backend's IP address.");
ABSL_FLAG(int, backend_port, 0, "The backend's port. Required.");
ABSL_FLAG(absl::Duration, timeout, absl::Seconds(1),
          "How long the backend may take.");
ABSL_FLAG(int, max_in_flight, 8192, "Requests beyond this many get a 503.");
ABSL_FLAG(int, threads, 2, "The number of event loops.");
ABSL_FLAG(bool, blocking, false,
          "For comparison: one of 1,000 threads waits for each call.");

namespace gateway {
namespace {

using ::erelong::Future;
using ::erelong::Inline;

enum Outcome : uint8_t { kOk, kFailed, kOverLimit, kTimedOut, kCancelled };
constexpr std::array<std::string_view, 5> kOutcomeNames = {
    "ok", "backend_failed", "over_limit", "timed_out", "cancelled"};

class Gateway {
 public:
  Gateway(const boost::asio::ip::tcp::endpoint& backend, EventLoops& loops)
      : loops_(loops), backend_(backend, loops) {
    if (absl::GetFlag(FLAGS_blocking)) {
      waiters_.emplace(
          erelong::ThreadPoolOptions{.name = "waiter", .threads = 1000});
    }
  }

  absl::Status status() const {
    return waiters_ ? waiters_->status() : absl::OkStatus();
  }

  Future<Response> Route(Request request, EventLoop& loop) {
    if (request.target == "/metrics") {
      return erelong::Ready(
          Response{200, Format(Measure()), "text/plain; version=0.0.4"});
    }
    if (request.target == "/pending") {
      return erelong::Ready(
          Response{200, erelong::DefaultTimer().DumpPending()});
    }
    return Forward(std::move(request.target), loop)
        .Handle(Inline(), [this](absl::StatusOr<Response> result) {
          return Conclude(std::move(result));
        });
  }

 private:
  Future<Response> Forward(std::string target, EventLoop& loop) {
    auto call = [this, target = std::move(target), &loop] {
      return erelong::WithDeadline(timeout_,
                                   [&] { return backend_.Get(target, loop); });
    };
    if (!waiters_) return limiter_.Run(Inline(), std::move(call));
    return limiter_.Run(*waiters_,
                        [call = std::move(call)] { return Block(call()); });
  }

  // The old way, which BlockingGet() refuses on a pool's thread.
  static absl::StatusOr<Response> Block(Future<Response> future) {
    std::promise<absl::StatusOr<Response>> promise;
    std::future<absl::StatusOr<Response>> result = promise.get_future();
    std::move(future).Finally(
        Inline(),
        [promise = std::move(promise)](absl::StatusOr<Response> value) mutable {
          promise.set_value(std::move(value));
        });
    return result.get();
  }

  Response Conclude(absl::StatusOr<Response> result) {
    const auto count = [this](Outcome outcome, Response response) {
      ++outcomes_[outcome];
      return response;
    };
    // A 1xx is not an answer, and a 5xx is the backend's failure.
    if (result.ok() && result->code >= 200 && result->code < 500) {
      return count(kOk, *std::move(result));
    }
    switch (result.status().code()) {
      case absl::StatusCode::kDeadlineExceeded:
        return count(kTimedOut, {504, "the backend timed out\n"});
      case absl::StatusCode::kResourceExhausted:
        return count(kOverLimit, {503, "too many requests in flight\n"});
      case absl::StatusCode::kCancelled:
        return count(kCancelled, {503, "cancelled\n"});
      default:
        return count(kFailed, {502, "the backend failed\n"});
    }
  }

  Metrics Measure() const {
    Metrics metrics;
    for (size_t i = 0; i < outcomes_.size(); ++i) {
      metrics.requests.emplace(kOutcomeNames[i], outcomes_[i]);
    }
    metrics.in_flight = limiter_.running();
    for (const EventLoop& loop : loops_) {
      metrics.executors.emplace(erelong::Executor(loop.executor).name(),
                                loop.executor.stats());
    }
    if (waiters_) metrics.executors.emplace("waiter", waiters_->stats());
    metrics.timer = erelong::DefaultTimer().stats();
    return metrics;
  }

  const EventLoops& loops_;
  const absl::Duration timeout_ = absl::GetFlag(FLAGS_timeout);
  BackendClient backend_;
  erelong::ConcurrencyLimiter limiter_{
      {.max_running = absl::GetFlag(FLAGS_max_in_flight), .max_queued = 0}};
  std::optional<erelong::ThreadPool> waiters_;
  std::array<std::atomic<int64_t>, kOutcomeNames.size()> outcomes_ = {};
};

absl::Status Run() {
  for (const auto* flag :
       {&FLAGS_backend_port, &FLAGS_max_in_flight, &FLAGS_threads}) {
    if (absl::GetFlag(*flag) > 0) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("--", absl::GetFlagReflectionHandle(*flag).Name(),
                     " must be set, to at least 1"));
  }
  if (absl::GetFlag(FLAGS_timeout) <= absl::ZeroDuration()) {
    return absl::InvalidArgumentError("--timeout must be positive");
  }
  const auto backend = ParseEndpoint(absl::GetFlag(FLAGS_backend_address),
                                     absl::GetFlag(FLAGS_backend_port));
  if (!backend.ok()) return backend.status();

  EventLoops loops = StartEventLoops(absl::GetFlag(FLAGS_threads));
  Gateway gateway(*backend, loops);
  if (absl::Status status = gateway.status(); !status.ok()) return status;
  return Serve(loops, [&](Request request, EventLoop& loop) {
    return gateway.Route(std::move(request), loop);
  });
}

}  // namespace
}  // namespace gateway

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = gateway::Run();
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
