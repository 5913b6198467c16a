// CircuitBreaker: stops calling a backend that keeps failing, and finds out
// when it is back.
//
//   erelong::CircuitBreaker breaker;  // One for each backend.
//   breaker.Run(pool, [] { return Within(CallBackend(), absl::Seconds(1)); });
//
//             too many fail            `open_for` passes
//   kClosed ----------------> kOpen <--------------------> kHalfOpen --+
//      ^                                a probe fails                  |
//      +----------------------- the probes succeed --------------------+
//
// Only the backend's own answers count. A call does not if its caller cancels
// it or runs out of time, or if an executor or a limiter turns it away. So put
// the timeout that means "the backend is too slow" inside the function.
//
// Thread-safe. It may be destroyed with calls in flight, which go on.

#ifndef ERELONG_FUTURES_CIRCUIT_BREAKER_H_
#define ERELONG_FUTURES_CIRCUIT_BREAKER_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/call.h"
#include "erelong/futures/callback.h"
#include "erelong/futures/future.h"
#include "erelong/futures/peek.h"
#include "erelong/futures/shed.h"  // IWYU pragma: export
#include "erelong/futures/sync/primitives.h"
#include "erelong/futures/timeout.h"

namespace erelong {

enum class CircuitState : uint8_t { kClosed, kOpen, kHalfOpen };

struct CircuitBreakerOptions {
  // A failure opens it if this share of the calls in the last `window` have
  // failed, and there were at least `min_calls`.
  double failure_rate = 0.5;
  int64_t min_calls = 20;
  absl::Duration window = absl::Seconds(30);
  // How long it refuses every call.
  absl::Duration open_for = absl::Seconds(5);
  // How many calls pass when it is half open. All must succeed to close it.
  int probes = 1;
  // A probe runs under WithDeadline() of this, and has failed if that passes.
  absl::Duration probe_timeout = absl::Seconds(10);
  // Which errors are failures; the rest show that the backend is alive. Null
  // stands for kUnavailable, kDeadlineExceeded, kInternal, kUnknown and
  // kDataLoss. Its calls may overlap, and may outlast the breaker.
  Callback<bool(const absl::Status&)> failure_if = nullptr;
};

// All count from the breaker's creation.
struct CircuitBreakerStats {
  int64_t succeeded = 0;
  int64_t failed = 0;
  int64_t ignored = 0;  // Calls that passed, but told nothing of the backend.
  int64_t refused = 0;
  int64_t opened = 0;
};

class CircuitBreaker {
 public:
  explicit CircuitBreaker(CircuitBreakerOptions options = {});
  CircuitBreaker(const CircuitBreaker&) = delete;
  CircuitBreaker& operator=(const CircuitBreaker&) = delete;

  // kInvalidArgument if an option is invalid. Run() then fails with it.
  const absl::Status& status() const { return status_; }

  // Async(executor, fn), unless the breaker is open or has all its probes. Then
  // it fails at once with kUnavailable, and IsShed() is true of that.
  template <Nullary Fn>
  FutureOf<Fn> Run(
      Executor executor, Fn&& fn,
      std::source_location site = std::source_location::current()) {
    absl::StatusOr<std::shared_ptr<Trial>> admitted = Admit();
    if (!admitted.ok()) {
      return Failed<typename FutureOf<Fn>::value_type>(
          status_.ok() ? ErrorAt(site, admitted.status()) : status_);
    }
    std::shared_ptr<Trial> trial = *std::move(admitted);
    const bool borrows = Borrows(fn);
    auto call = [trial, fn = std::forward<Fn>(fn)]() mutable {
      trial->Start();
      return std::move(fn)();
    };
    const auto start = [&] {
      return Async(std::move(executor), BorrowingIf(borrows, std::move(call)),
                   site);
    };
    // A timeout answers cancellation at once, which frees a probe's place.
    FutureOf<Fn> result = trial->is_probe()
                              ? WithDeadline(trial->probe_end(), start, site)
                              : start();
    return ObserveStatus(
        std::move(result),
        BorrowingIf(false, [trial = std::move(trial)](const absl::Status& end) {
          trial->End(end);
        }));
  }

  CircuitState state() const;

  // The next state, or the present one if that is not `from`. If it is
  // cancelled, it fails at once. It fails with kAborted if the breaker is gone
  // and no change can come.
  Future<CircuitState> WaitForChange(
      CircuitState from,
      std::source_location site = std::source_location::current());

  CircuitBreakerStats stats() const;

 private:
  class Circuit;

  // A call that was let through.
  class Trial {
   public:
    Trial(std::shared_ptr<Circuit> circuit, int64_t era, Deadline probe_end)
        : circuit_(std::move(circuit)), era_(era), probe_end_(probe_end) {}
    ~Trial();

    bool is_probe() const { return probe_end_ != Deadline::Never(); }
    Deadline probe_end() const { return probe_end_; }

    // Relaxed: the call's result orders it, and a timeout may see either.
    void Start() { started_.store(true, std::memory_order_relaxed); }
    void End(const absl::Status& status);

   private:
    std::shared_ptr<Circuit> circuit_;  // Null once it has ended.
    const int64_t era_;
    const Deadline probe_end_;
    Atomic<bool> started_{false};
  };

  absl::StatusOr<std::shared_ptr<Trial>> Admit();

  const absl::Status status_;
  const std::shared_ptr<Circuit> circuit_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_CIRCUIT_BREAKER_H_
