// Offers a pool more than it can do, and counts the answers that come in time.
// Each task takes 10 ms and has a deadline of 100 ms. Options are the defaults.

#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>

#include "absl/status/status.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/context.h"
#include "erelong/futures/future.h"
#include "erelong/futures/scope.h"

namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr int kThreads = 4;
constexpr auto kTask = 10ms;
constexpr auto kLength = 4s;
constexpr int kCapacity = kThreads * (kLength / kTask);

// The share of the capacity that gave timely answers.
double TimelyShare(double times_capacity) {
  erelong::ThreadPool pool({.threads = kThreads});
  erelong::Scope requests;
  std::atomic<int> timely = 0;
  const auto work = [&] {
    return erelong::Async(pool, [] { std::this_thread::sleep_for(kTask); });
  };
  const int count = static_cast<int>(kCapacity * times_capacity);
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < count; ++i) {
    std::this_thread::sleep_until(start + std::chrono::nanoseconds(kLength) *
                                              i / count);
    erelong::NewRequest().In(requests).Within(100ms).Run(work).Finally(
        erelong::Inline(),
        [&](const absl::Status& status) { timely += status.ok() ? 1 : 0; });
  }
  // What is answered after the last arrival would flatter the figure.
  const int in_period = timely;
  requests.Join().BlockingGet().IgnoreError();
  pool.Shutdown();
  return static_cast<double>(in_period) / kCapacity;
}

}  // namespace

int main() {
  for (const double load : {1.2, 1.5, 2.0, 3.0}) {
    std::printf("%.1f times capacity: timely answers at %.0f%% of it\n", load,
                100 * TimelyShare(load));
  }
}
