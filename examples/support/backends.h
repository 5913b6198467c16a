// Pretend backends that misbehave in the usual ways. Thread-safe.

#ifndef ERELONG_EXAMPLES_SUPPORT_BACKENDS_H_
#define ERELONG_EXAMPLES_SUPPORT_BACKENDS_H_

#include <atomic>
#include <cstdint>
#include <mutex>
#include <random>

#include "erelong/futures/future.h"
#include "erelong/timers/deadline.h"
#include "erelong/timers/timer.h"

namespace examples {

// Answers in 5 to 10 ms, but 4% of calls take 200 ms more, and 2% fail.
class SlowTailBackend {
 public:
  explicit SlowTailBackend(uint32_t seed) : random_(seed) {}

  erelong::Future<void> Call();

  int calls() const { return calls_; }

 private:
  double Draw();

  std::mutex mutex_;
  std::mt19937 random_;
  std::atomic<int> calls_ = 0;
};

// Starts calls in order at a fixed rate, also those whose callers have given
// up, and answers each 10 ms later.
class QueueingBackend {
 public:
  static constexpr int kCallsPerSecond = 1000;

  erelong::Future<void> Call();

 private:
  std::mutex mutex_;
  erelong::Deadline last_start_ = erelong::DefaultTimer().Now();
};

}  // namespace examples

#endif  // ERELONG_EXAMPLES_SUPPORT_BACKENDS_H_
