// AsyncMutex: a lock that may be held across a wait, and holds no thread.
//
//   erelong::Permit lock = co_await erelong::Try(mutex.Lock());
//   co_return co_await log.Append(record);  // Destroying `lock` unlocks.
//
// It is a Semaphore with one permit: fair, and not reentrant.
//
// Thread-safe. It may be destroyed while it is locked, and its waiters are
// still served.

#ifndef ERELONG_FUTURES_SYNC_MUTEX_H_
#define ERELONG_FUTURES_SYNC_MUTEX_H_

#include <cstdint>
#include <optional>
#include <source_location>

#include "absl/status/status.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/internal/permit.h"  // IWYU pragma: export
#include "erelong/futures/sync/internal/permits.h"
#include "erelong/futures/sync/wait_stats.h"  // IWYU pragma: export

namespace erelong {

struct AsyncMutexOptions {
  // With zero, Lock() succeeds at once or not at all.
  int64_t max_waiting = kDefaultMaxWaiting;
};

class AsyncMutex {
 public:
  AsyncMutex() : AsyncMutex(AsyncMutexOptions()) {}
  explicit AsyncMutex(AsyncMutexOptions options)
      : permits_(sync_internal::Permits::Make(absl::OkStatus(), 1,
                                              "AsyncMutexOptions.max_waiting",
                                              options.max_waiting)) {}
  AsyncMutex(const AsyncMutex&) = delete;
  AsyncMutex& operator=(const AsyncMutex&) = delete;

  // kInvalidArgument if an option is invalid. Lock() then fails with it.
  const absl::Status& status() const { return permits_->status(); }

  // Fails with kResourceExhausted if the queue is full. A waiter that is
  // cancelled, or reaches the current deadline, leaves at once without the
  // lock. So check the result, as Try() does.
  Future<Permit> Lock(
      std::source_location site = std::source_location::current()) {
    return permits_->Acquire(site);
  }

  // The lock, if it is free. It never overtakes a waiter.
  [[nodiscard]] std::optional<Permit> TryLock() {
    return permits_->TryAcquire();
  }

  bool locked() const { return permits_->held() != 0; }
  WaitStats stats() const { return permits_->stats(); }

 private:
  const sync_internal::Permits::Owner permits_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_SYNC_MUTEX_H_
