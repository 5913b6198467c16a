// Runs a mix of requests for a long time. Each must end once, with its own
// reply or an expected error, and free what it held. Memory must stay flat.

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <stop_token>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/log/absl_check.h"
#include "absl/log/absl_log.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "erelong/executors/default.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/serial.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/shared.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/timer.h"
#include "tests/faults/one_core.h"
#include "tests/faults/stopwatch.h"
#include "tests/support/helpers.h"

ABSL_FLAG(absl::Duration, duration, absl::Minutes(10), "How long to run");
ABSL_FLAG(int, in_flight, 4'000, "The most requests in flight");
ABSL_FLAG(uint32_t, seed, 1, "Picks the requests and their timings");
ABSL_FLAG(bool, one_core, false, "Runs every thread on the same core");

namespace erelong {
namespace {

using enum absl::StatusCode;

// Counts the requests, and holds clients back while too many are in flight.
class Ledger {
 public:
  explicit Ledger(int window) : window_(window) {}

  // The request is in flight until the last copy of the result is destroyed.
  std::shared_ptr<void> Admit() {
    std::unique_lock lock(mutex_);
    one_freed_.wait(lock, [this] { return HasRoom(); });
    ++started_;
    return OnDestroy([this] {
      const std::lock_guard relock(mutex_);
      ++freed_;
      one_freed_.notify_all();
    });
  }

  void Record(absl::StatusCode code) {
    const std::lock_guard lock(mutex_);
    ++results_[code];
  }

  void Settle() {
    std::unique_lock lock(mutex_);
    ABSL_CHECK(one_freed_.wait_for(lock, std::chrono::seconds(30),
                                   [this] { return IsEmpty(); }))
        << started_ - freed_ << " requests hang, or were leaked";
    int64_t ended = 0;
    for (const auto& [code, count] : results_) {
      absl::PrintF("%12d %s\n", count, absl::StatusCodeToString(code));
      ended += count;
    }
    absl::PrintF("%12d started\n", started_);
    ABSL_CHECK_EQ(ended, started_);
  }

 private:
  bool HasRoom() const { return started_ - freed_ < window_; }
  bool IsEmpty() const { return started_ == freed_; }

  const int window_;
  std::mutex mutex_;  // Guards the rest.
  std::condition_variable one_freed_;
  int64_t started_ = 0;
  int64_t freed_ = 0;
  std::map<absl::StatusCode, int64_t> results_;
};

// All of a request's work holds a copy, and its reply is its `id`.
struct Request {
  absl::Duration RandomTime() { return absl::Microseconds(random() % 4'000); }

  int64_t id;
  std::minstd_rand random;
  std::shared_ptr<void> ticket;
};

class Service {
 public:
  Future<int64_t> Serve(Request& request) {
    const absl::Duration limit = request.RandomTime();
    switch (request.random() % 11) {
      case 0:
        return Within(Call(request), limit).Then(bounded_, Keep(request));
      case 1:
        return WithinOr(Call(request), limit, request.id)
            .Then(serial_, Keep(request));
      case 2:
        return WithDeadline(limit, [&] {
          return Async(bounded_,
                       [this, request]() mutable { return Call(request); });
        });
      case 3: {
        Future<int64_t> first = Call(request);
        return Race(std::move(first), Call(request), FailAfter<int64_t>(limit));
      }
      case 4:
        return Within(All(Call(request), Sleep(limit / 2)), limit)
            .Then(Inline(), [](auto both) { return std::get<0>(both); });
      case 5: {
        Future<int64_t> call = Call(request).Then(bounded_, Keep(request));
        call.Cancel();
        return call;
      }
      case 6:
        // Dropped, and so kept from failing: its error might be there already.
        static_cast<void>(Harmless(Within(Call(request), absl::Hours(1))));
        return Call(request);
      case 7:
        return Within(Shield([&] { return Harmless(Call(request)); }), limit)
            .Then(Inline(), [id = request.id] { return id; });
      case 8: {
        const SharedFuture<int64_t> shared = Share(Call(request));
        return Any(Within(shared.future(), limit), shared.future());
      }
      case 9:
        return Within(CallTwice(request), 2 * limit);
      default:
        return Within(scope_.Run([&] { return Poll(request); }), 3 * limit);
    }
  }

  Future<void> Join() { return scope_.Join(); }

 private:
  struct Keep {
    explicit Keep(const Request& request) : ticket(request.ticket) {}
    int64_t operator()(int64_t reply) const { return reply; }
    std::shared_ptr<void> ticket;
  };

  static Future<void> Harmless(Future<int64_t> call) {
    return std::move(call).Handle(Inline(), [](const Result<int64_t>&) {});
  }

  // A backend that replies, fails or forgets, and may ignore cancellation.
  Future<int64_t> Call(Request& request) {
    auto [promise, future] = MakePromise<int64_t>();
    const auto fate = request.random() % 16;
    auto reply = [promise, fate, id = request.id, ticket = request.ticket] {
      if (fate != 0) promise.Set(fate == 1 ? Result<int64_t>(Boom()) : id);
    };
    TimerHandle handle =
        backend_.Schedule(request.RandomTime(), std::move(reply)).value();
    if (request.random() % 4 != 0) {
      promise.OnCancel([handle = std::move(handle)] { handle.Cancel(); });
    }
    return std::move(future);
  }

  Future<int64_t> CallTwice(Request request) {
    co_await Try(Call(request));
    co_return co_await Call(request);
  }

  // Returns its own next round, two times in three.
  Future<int64_t> Poll(Request& request) {
    Future<int64_t> call = Call(request);
    return std::move(call).Then(
        DefaultExecutor(), [this, request](int64_t reply) mutable {
          return request.random() % 3 == 0 ? Ready(reply) : Poll(request);
        });
  }

  Timer backend_{{.name = "backend"}};
  ThreadPool bounded_{{.name = "bounded", .threads = 2, .max_queued = 64}};
  Serial serial_{DefaultExecutor()};
  Scope scope_;
};

void SendRequests(Service& service, Ledger& ledger, std::mt19937 random,
                  const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    Request request = {.id = static_cast<int64_t>(random()),
                       .random = std::minstd_rand(random()),
                       .ticket = ledger.Admit()};
    service.Serve(request).Finally(
        DefaultExecutor(), [&ledger, request](const Result<int64_t>& reply) {
          const absl::StatusCode code = reply.status().code();
          ABSL_CHECK(code == kOk || code == kDeadlineExceeded ||
                     code == kCancelled || code == kDataLoss ||
                     code == kAborted || code == kResourceExhausted)
              << reply.status();
          ABSL_CHECK_EQ(reply.value_or(request.id), request.id);
          ledger.Record(code);
        });
  }
}

// Compares the peak of the last two thirds of the run with that of the first.
void WatchMemory(absl::Duration duration) {
  constexpr int kSamples = 30;
  constexpr int64_t kSlack = 4 << 20;
  int64_t early = 0;
  int64_t late = 0;
  const Stopwatch stopwatch;
  for (int sample = 0; sample < kSamples; ++sample) {
    ABSL_CHECK_OK(Sleep(duration / kSamples).BlockingGet());
    const int64_t resident = ResidentBytes();
    int64_t& peak = sample < kSamples / 3 ? early : late;
    peak = std::max(peak, resident);
    absl::FPrintF(stderr, "%6.1f s: %d KiB\n",
                  absl::ToDoubleSeconds(stopwatch.elapsed()), resident >> 10);
  }
  // A short run may still be filling its caches.
  if (kSanitized || duration < absl::Seconds(10)) return;
  ABSL_CHECK_LE(late, early + kSlack) << "memory grows";
}

void Run() {
  constexpr uint32_t kClients = 2;
  ABSL_QCHECK_GT(absl::GetFlag(FLAGS_in_flight), 0)
      << "--in_flight must be positive";
  if (absl::GetFlag(FLAGS_one_core)) PinToOneCore();
  SetUnhandledErrorHandler([](const absl::Status& error) {
    ABSL_LOG(FATAL) << "an error was not handled: " << error;
  });
  Ledger ledger(absl::GetFlag(FLAGS_in_flight));
  Service service;
  {
    std::vector<std::jthread> clients;
    clients.reserve(kClients);
    for (uint32_t i = 0; i < kClients; ++i) {
      clients.emplace_back([&, i](const std::stop_token& stop) {
        const std::mt19937 random(absl::GetFlag(FLAGS_seed) * kClients + i);
        SendRequests(service, ledger, random, stop);
      });
    }
    WatchMemory(absl::GetFlag(FLAGS_duration));
  }
  ledger.Settle();
  ABSL_CHECK_OK(Within(service.Join(), absl::Seconds(30)).BlockingGet());
  ABSL_CHECK_EQ(DefaultTimer().pending(), 0);
}

}  // namespace
}  // namespace erelong

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  erelong::Run();
}
