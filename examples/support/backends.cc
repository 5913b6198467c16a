#include "examples/support/backends.h"

#include <algorithm>
#include <mutex>
#include <random>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/timer.h"

namespace examples {

erelong::Future<void> SlowTailBackend::Call() {
  ++calls_;
  absl::Duration latency = absl::Milliseconds(5 + 5 * Draw());
  if (Draw() < 0.04) latency += absl::Milliseconds(200);
  return erelong::Sleep(latency).Then(
      erelong::Inline(), [fails = Draw() < 0.02] {
        return fails ? absl::UnavailableError("try again") : absl::OkStatus();
      });
}

double SlowTailBackend::Draw() {
  const std::lock_guard lock(mutex_);
  return std::uniform_real_distribution<double>(0, 1)(random_);
}

erelong::Future<void> QueueingBackend::Call() {
  const std::lock_guard lock(mutex_);
  last_start_ = std::max(erelong::DefaultTimer().Now(),
                         last_start_ + absl::Seconds(1) / kCallsPerSecond);
  return erelong::Sleep(last_start_ + absl::Milliseconds(10));
}

}  // namespace examples
