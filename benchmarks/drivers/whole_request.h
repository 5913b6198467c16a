// The request that a service really runs. It is tracked for shutdown, carries
// an id and has a deadline. It awaits one call and then three at once, each of
// the three under its own timeout, and adds up the sizes of the four replies.

#ifndef ERELONG_BENCHMARKS_DRIVERS_WHOLE_REQUEST_H_
#define ERELONG_BENCHMARKS_DRIVERS_WHOLE_REQUEST_H_

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "benchmarks/drivers/harness.h"
#include "benchmarks/drivers/text.h"

namespace erelong::bench {

// Long enough that neither fires.
inline constexpr std::chrono::seconds kRequestDeadline(10);
inline constexpr std::chrono::seconds kCallTimeout(5);

// What the requests share with the thread that starts and answers them.
template <typename Promise>
class Traffic {
 public:
  void Call(Promise promise) {
    const std::lock_guard lock(mutex_);
    calls_.push_back(std::move(promise));
  }

  void TakeCalls(std::vector<Promise>& empty) {
    const std::lock_guard lock(mutex_);
    empty.swap(calls_);
  }

  void Finish(int64_t bytes) {
    bytes_ += bytes;
    ++finished_;
  }

  int64_t finished() const { return finished_; }
  int64_t bytes() const { return bytes_; }

 private:
  alignas(64) std::mutex mutex_;
  std::vector<Promise> calls_;
  alignas(64) std::atomic<int64_t> finished_ = 0;
  std::atomic<int64_t> bytes_ = 0;
};

// Where requests run: on the thread that answers them, or on a pool of one.
enum class Place { kOneThread, kPool };

// RunReady() runs whatever is queued for the calling thread. The destructor
// joins the requests.
template <typename T>
concept Service = requires(Traffic<typename T::Promise> traffic, T service,
                           typename T::Promise call) {
  T(traffic, Place::kPool);
  service.Start(/*id=*/int64_t{0});
  service.RunReady();
  T::Answer(call, NewText());
};

// Starts requests and answers their calls, until `total` have finished.
template <Service S>
void ServeUntil(int64_t total, int64_t in_flight, S& service,
                Traffic<typename S::Promise>& traffic) {
  std::vector<typename S::Promise> calls;
  for (int64_t started = traffic.finished(); traffic.finished() < total;) {
    while (started < total && started - traffic.finished() < in_flight) {
      service.Start(started++);
    }
    service.RunReady();
    traffic.TakeCalls(calls);
    if (calls.empty()) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    for (auto& call : calls) S::Answer(call, NewText());
    calls.clear();
    service.RunReady();
  }
  Require(traffic.bytes() == 4 * kTextSize * total,
          "every request would get its four replies");
}

template <Service S>
Workload WholeRequests(int64_t requests, int64_t in_flight, Place place) {
  return [=](Meter& meter) {
    Traffic<typename S::Promise> traffic;
    S service(traffic, place);
    const int64_t warm_up = std::max(requests / 10, 2 * in_flight);
    ServeUntil(warm_up, in_flight, service, traffic);
    meter.Time(requests, [&] {
      ServeUntil(warm_up + requests, in_flight, service, traffic);
    });
  };
}

template <Service S>
void RegisterWholeRequest(int64_t requests, const std::string& variant = "") {
  Register("whole_request/100_in_flight" + variant,
           WholeRequests<S>(requests, 100, Place::kOneThread));
  Register("whole_request/10k_in_flight" + variant,
           WholeRequests<S>(requests, 10'000, Place::kOneThread));
  Register("whole_request/on_a_pool" + variant,
           WholeRequests<S>(requests, 10'000, Place::kPool));
}

}  // namespace erelong::bench

#endif  // ERELONG_BENCHMARKS_DRIVERS_WHOLE_REQUEST_H_
