// Limiters: keep a backend within what it can take, and shed the rest.
//
//   erelong::ConcurrencyLimiter limiter({.max_running = 8});
//   erelong::Within(limiter.Run(pool, CallBackend), absl::Seconds(1));
//
// A call over the limit waits its turn, first come first served, and holds no
// thread. If the queue is full it fails at once with kResourceExhausted. A
// waiter that is cancelled, or reaches its deadline, leaves the queue at once.
// IsShed() is true of the errors that a limiter makes for lack of room.
//
// Thread-safe. A limiter may be destroyed with work in flight: what it has
// accepted still runs, under the same limit.

#ifndef ERELONG_FUTURES_LIMIT_H_
#define ERELONG_FUTURES_LIMIT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/call.h"
#include "erelong/futures/future.h"
#include "erelong/futures/policies/pacer.h"
#include "erelong/futures/shed.h"  // IWYU pragma: export
#include "erelong/futures/sync/semaphore.h"

namespace erelong {

struct ConcurrencyLimiterOptions {
  // Required.
  int64_t max_running = 0;
  // With zero, a call runs at once or not at all.
  int64_t max_queued = 1000;
};

// Bounds how many calls run at once. A call counts until its work has really
// ended, not just until a timeout gives up on it, be that outside the limiter
// or inside.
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
    if (std::optional<Permit> permit = permits_.TryAcquire()) {
      return AsyncOrNow(std::move(executor),
                        Holding(*std::move(permit), std::forward<Fn>(fn)),
                        site);
    }
    const bool borrows = Borrows(fn);
    auto start = [home = CurrentExecutor(), executor = std::move(executor),
                  fn = std::forward<Fn>(fn), site](Permit permit) mutable {
      return AsyncFrom(home, std::move(executor),
                       Holding(std::move(permit), std::move(fn)), site);
    };
    return Queue(site).Then(Inline(), BorrowingIf(borrows, std::move(start)),
                            {});
  }

  int64_t running() const { return permits_.stats().held; }
  int64_t queued() const { return permits_.stats().waiting; }
  // How many calls have found the queue full.
  int64_t refused() const { return permits_.stats().refused; }

 private:
  template <typename Fn>
  static auto Holding(Permit permit, Fn fn) {
    const bool borrows = Borrows(fn);
    return BorrowingIf(
        borrows, [permit = std::move(permit), fn = std::move(fn)]() mutable {
          return KeepUntilEnded(std::move(permit), std::move(fn), {});
        });
  }

  Future<Permit> Queue(std::source_location site);

  const absl::Status status_;
  const absl::Status when_full_;
  Semaphore permits_;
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
    if (!status_.ok()) {
      return Failed<typename FutureOf<Fn>::value_type>(status_);
    }
    // Nothing can stop such a call from starting now, so it needs no Slot.
    if (executor == Inline() && pacer_->TryStart()) {
      return Async(Inline(), std::forward<Fn>(fn), site);
    }
    const bool borrows = Borrows(fn);
    if (std::optional<Slot> slot = pacer_->TryBook()) {
      return Async(std::move(executor),
                   InSlot(*std::move(slot), std::forward<Fn>(fn)), site);
    }
    // The turn ends after this, so that calls reach their executors in order.
    auto start = [home = CurrentExecutor(), executor = std::move(executor),
                  fn = std::forward<Fn>(fn), site](Pacer::Turn turn) mutable {
      return AsyncFrom(home, std::move(executor),
                       InSlot(std::move(turn.slot), std::move(fn)), site);
    };
    return pacer_->Queue(site).Then(Inline(),
                                    BorrowingIf(borrows, std::move(start)), {});
  }

  int64_t queued() const { return pacer_ ? pacer_->queued() : 0; }
  // How many calls have found the queue full.
  int64_t refused() const { return pacer_ ? pacer_->refused() : 0; }

 private:
  using Pacer = policy_internal::Pacer;
  using Slot = Pacer::Slot;

  template <typename Fn>
  static auto InSlot(Slot slot, Fn fn) {
    const bool borrows = Borrows(fn);
    return BorrowingIf(borrows,
                       [slot = std::move(slot), fn = std::move(fn)]() mutable {
                         slot.Start();
                         return std::move(fn)();
                       });
  }

  const absl::Status status_;
  const std::shared_ptr<Pacer> pacer_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_LIMIT_H_
