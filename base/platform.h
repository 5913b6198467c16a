// The seam between erelong and the machine: atomics, the clock, waits, threads.
//
// Library code synchronizes through these names alone, so that the schedule
// explorer can replace this header and run the real code under its scheduler.

#ifndef ERELONG_BASE_PLATFORM_H_
#define ERELONG_BASE_PLATFORM_H_

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <ctime>
#include <limits>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"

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

// The number of cores that this process may run on.
int UsableCores();

// A thread that must be joined or detached, once.
class Thread {
 public:
  // Linux keeps the first 15 bytes of `name`.
  static absl::StatusOr<Thread> Start(std::string name,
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
