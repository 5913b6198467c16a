// Semaphore: a fixed number of permits, for which futures wait in turn.
//
//   erelong::Semaphore uploads(8);
//   erelong::Permit permit = co_await erelong::Try(uploads.Acquire());
//   co_return co_await Upload(file);  // Destroying the permit returns it.
//
// Waiters are served first come first served, and hold no thread.
//
// Thread-safe. It may be destroyed with work in flight: its permits stay valid,
// and its waiters are still served.

#ifndef ERELONG_FUTURES_SYNC_SEMAPHORE_H_
#define ERELONG_FUTURES_SYNC_SEMAPHORE_H_

#include <concepts>
#include <cstdint>
#include <optional>
#include <source_location>

#include "absl/status/status.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/internal/permit.h"  // IWYU pragma: export
#include "erelong/futures/sync/internal/permits.h"
#include "erelong/futures/sync/wait_stats.h"  // IWYU pragma: export

namespace erelong {

struct SemaphoreOptions {
  // Required.
  int64_t permits = 0;
  // With zero, Acquire() succeeds at once or not at all.
  int64_t max_waiting = kDefaultMaxWaiting;
};

struct SemaphoreStats : WaitStats {
  int64_t held = 0;
};

class Semaphore {
 public:
  explicit Semaphore(SemaphoreOptions options);
  // A template, so that `Semaphore({.permits = 2})` is never ambiguous.
  template <std::integral Count>
  explicit Semaphore(Count permits)
      : Semaphore(SemaphoreOptions{.permits = static_cast<int64_t>(permits)}) {}
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;

  // kInvalidArgument if an option is invalid. Acquire() then fails with it.
  const absl::Status& status() const { return permits_->status(); }

  // Fails with kResourceExhausted if the queue is full. A waiter that is
  // cancelled, or reaches the current deadline, leaves at once and has taken no
  // permit.
  Future<Permit> Acquire(
      std::source_location site = std::source_location::current()) {
    return permits_->Acquire(site);
  }

  // A permit, if one is free. It never overtakes a waiter.
  [[nodiscard]] std::optional<Permit> TryAcquire() {
    return permits_->TryAcquire();
  }

  SemaphoreStats stats() const { return {permits_->stats(), permits_->held()}; }

 private:
  const sync_internal::Permits::Owner permits_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_SYNC_SEMAPHORE_H_
