// The seam between erelong and the machine: atomics, the clock, waits, threads.
//
// Library code synchronizes through these names alone, so that the schedule
// explorer can replace this header and run the real code under its scheduler.

#ifndef ERELONG_BASE_PLATFORM_H_
#define ERELONG_BASE_PLATFORM_H_

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <limits>
#include <string_view>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"

#if __cplusplus <= 202002L
#error "erelong needs C++23: add --cxxopt=-std=c++23 to your build"
#elif !defined(__clang__) && __GNUC__ < 16
#error "erelong needs GCC 16 or later, or clang 22 or later"
#endif

namespace erelong::internal {

template <typename T>
using Atomic = std::atomic<T>;

// Nanoseconds, as a length of time or as a point on the monotonic clock.
using Nanos = int64_t;
inline constexpr Nanos kNever = std::numeric_limits<Nanos>::max();

inline Nanos MonotonicNow() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

// Whether CycleCount() keeps one pace, whatever the processor's frequency and
// state of sleep.
bool HasSteadyCycleCount();

inline uint64_t CycleCount() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  return 0;
#endif
}

// Sleeps while `word` holds `expected`, until `deadline` at the latest. May
// return for no reason.
void WaitWhile(Atomic<uint32_t>& word, uint32_t expected,
               Nanos deadline = kNever);

// Wakes up to `count` threads that wait on `word`. Only the address is used, so
// a waiter may have destroyed the word already.
void Wake(Atomic<uint32_t>* word, int count = 1);

// One turn of a loop that waits for another thread. Early attempts spin; later
// ones give up the core, so that a preempted thread can finish.
void Backoff(int attempt);

// The number of cores that this process may run on, and that its CPU quota can
// keep busy. The calling thread's own affinity does not count.
int UsableCores();

// Blocks asynchronous signals on the calling thread, so that they go to the
// application's own threads. Returns the mask that it had.
sigset_t BlockAsyncSignals();

// Until the end of the block, the threads that the caller starts take the
// affinity, scheduling policy and nice value of the process's main thread. That
// is for threads that serve everyone, whoever happened to need them first.
class ProcessWideThreads {
 public:
  ProcessWideThreads();
  ProcessWideThreads(const ProcessWideThreads&) = delete;
  ProcessWideThreads& operator=(const ProcessWideThreads&) = delete;
  ~ProcessWideThreads();
};

// A thread that must be joined or detached, once. It blocks asynchronous
// signals from its first instruction.
class Thread {
 public:
  // Linux keeps the first 15 bytes of `name`.
  static absl::StatusOr<Thread> Start(std::string_view name,
                                      absl::AnyInvocable<void() &&> body);

  void Join() const;
  void Detach() const;
  bool IsCurrent() const;

 private:
  explicit Thread(pthread_t handle) : handle_(handle) {}

  pthread_t handle_;
};

}  // namespace erelong::internal

#endif  // ERELONG_BASE_PLATFORM_H_
