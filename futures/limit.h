// Limiters: keep a backend within what it can take, and shed the rest.
//
//   erelong::ConcurrencyLimiter limiter({.max_running = 8});
//   erelong::Within(limiter.Run(pool, CallBackend), absl::Seconds(1));
//
// A call over the limit waits its turn, first come first served, and holds no
// thread. If the queue is full it fails at once with kResourceExhausted. A
// waiter that is cancelled, or reaches its deadline, leaves the queue at once.
//
// Thread-safe. A limiter may be destroyed with work in flight: what it has
// accepted still runs, under the same limit.

#ifndef ERELONG_FUTURES_LIMIT_H_
#define ERELONG_FUTURES_LIMIT_H_

#include <cstdint>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/policies/opaque.h"

namespace erelong {
namespace internal {
class Pacer;
class PermitQueue;
}  // namespace internal

struct ConcurrencyLimiterOptions {
  // Required.
  int64_t max_running = 0;
  // With zero, a call runs at once or not at all.
  int64_t max_queued = 1000;
};

// Bounds how many calls run at once. A call counts until its work has really
// ended, not just until a timeout gives up on it, be that outside the limiter
// or inside. The exception is work that is abandoned in a Scope of the call's
// own.
class ConcurrencyLimiter {
 public:
  explicit ConcurrencyLimiter(ConcurrencyLimiterOptions options);
  ConcurrencyLimiter(const ConcurrencyLimiter&) = delete;
  ConcurrencyLimiter& operator=(const ConcurrencyLimiter&) = delete;

  // kInvalidArgument if an option is invalid. Run() then fails with it.
  const absl::Status& status() const { return status_; }

  // Async(executor, fn), once there is room.
  template <Nullary Fn>
  FutureOf<Fn> Run(
      Executor executor, Fn&& fn,
      std::source_location site = std::source_location::current()) {
    return internal::Restore<internal::ValueOf<FutureOf<Fn>>>(
        Admit({std::move(executor),
               internal::EraseFunction<std::decay_t<Fn>>(std::forward<Fn>(fn)),
               site}));
  }

  int64_t running() const;
  int64_t queued() const;
  // How many calls have found the queue full.
  int64_t refused() const;

 private:
  Future<internal::Opaque> Admit(internal::Job&& job);

  const absl::Status status_;
  const std::shared_ptr<internal::PermitQueue> permits_;
};

struct RateLimiterOptions {
  // Required. It need not be whole.
  double per_second = 0;
  // How many calls may start together after a quiet time.
  int burst = 1;
  // With zero, a call runs at once or not at all.
  int64_t max_queued = 1000;
};

// Bounds how often calls start, on the clock of its callers' timer.
class RateLimiter {
 public:
  explicit RateLimiter(RateLimiterOptions options);
  RateLimiter(const RateLimiter&) = delete;
  RateLimiter& operator=(const RateLimiter&) = delete;

  // kInvalidArgument if an option is invalid. Run() then fails with it.
  const absl::Status& status() const { return status_; }

  // Async(executor, fn), once the rate allows it.
  template <Nullary Fn>
  FutureOf<Fn> Run(
      Executor executor, Fn&& fn,
      std::source_location site = std::source_location::current()) {
    return internal::Restore<internal::ValueOf<FutureOf<Fn>>>(
        Admit({std::move(executor),
               internal::EraseFunction<std::decay_t<Fn>>(std::forward<Fn>(fn)),
               site}));
  }

  int64_t queued() const;
  // How many calls have found the queue full.
  int64_t refused() const;

 private:
  Future<internal::Opaque> Admit(internal::Job&& job);

  const absl::Status status_;
  const std::shared_ptr<internal::Pacer> pacer_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_LIMIT_H_
