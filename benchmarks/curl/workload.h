// What both clients of the benchmark do: each keeps kInFlight calls going, with
// a timeout on each, and collects every response's headers and body.

#ifndef ERELONG_BENCHMARKS_CURL_WORKLOAD_H_
#define ERELONG_BENCHMARKS_CURL_WORKLOAD_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <string>

namespace erelong::bench {

inline constexpr int kInFlight = 1000;
inline constexpr int kTimeoutMs = 10'000;
inline constexpr size_t kBodyBytes = 1024;

// Counts the calls of a run, and times those after the first few of each
// connection, while all kInFlight are going. Count() is thread-safe.
class Tally {
 public:
  // Notes that a call has ended. True if another is to take its place.
  bool Count() {
    const int ended = ++ended_;
    if (ended == kWarmUp) cpu_ns_ -= CpuNow();
    if (ended == kWarmUp + kTimed) cpu_ns_ += CpuNow();
    return ended < kWarmUp + kTimed;
  }

  // Of all the client's threads, with their time in the kernel.
  double cpu_us_per_call() const { return cpu_ns_ / 1e3 / kTimed; }

 private:
  static constexpr int kWarmUp = 3 * kInFlight;
  static constexpr int kTimed = 20 * kInFlight;

  static int64_t CpuNow() {
    timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec;
  }

  std::atomic<int> ended_ = 0;
  int64_t cpu_ns_ = 0;
};

// Starts a server on loopback, in a child process that ends with this one, and
// returns its URL. Call it before there is a second thread.
std::string StartServer();

void RunWithErelong(const std::string& url, Tally& tally);
// On curl_multi_socket_action() and epoll.
void RunByHandWithEpoll(const std::string& url, Tally& tally);
// On curl_multi_perform() and curl_multi_poll().
void RunByHandWithPoll(const std::string& url, Tally& tally);

}  // namespace erelong::bench

#endif  // ERELONG_BENCHMARKS_CURL_WORKLOAD_H_
