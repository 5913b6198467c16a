// The state of a Semaphore or an AsyncMutex. Invariants:
//
//  1. A permit passes straight to the first waiter, so none is free while any
//     waits, and a newcomer cannot overtake.
//  2. While a flag is set, the word changes only under the lock.

#ifndef ERELONG_FUTURES_SYNC_INTERNAL_PERMITS_H_
#define ERELONG_FUTURES_SYNC_INTERNAL_PERMITS_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/internal/permit.h"
#include "erelong/futures/sync/primitives.h"
#include "erelong/futures/sync/wait_stats.h"
#include "erelong/futures/wait_queue.h"

namespace erelong::sync_internal {

class Permits {
 public:
  struct Disowner {
    void operator()(Permits* permits) const { permits->Disown(); }
  };
  // The state outlives this pointer for as long as a permit is held.
  using Owner = std::unique_ptr<Permits, Disowner>;

  // `option` is as for WaitRoom. With a `status` that is an error, or a bad
  // bound, there are no permits, and Acquire() fails.
  static Owner Make(absl::Status status, int64_t count, std::string_view option,
                    int64_t max_waiting);

  Permits(absl::Status status, int64_t count, std::string_view option,
          int64_t max_waiting);

  Future<Permit> Acquire(std::source_location site) {
    return TryTake() ? Ready(Permit(this)) : Wait(site);
  }

  std::optional<Permit> TryAcquire() {
    if (!TryTake()) return std::nullopt;
    return Permit(this);
  }

  void Release() noexcept;

  const absl::Status& status() const { return status_; }
  // Relaxed: only a statistic.
  int64_t held() const { return word_.load(std::memory_order_relaxed) / kOne; }
  WaitStats stats() { return room_.stats(); }

 private:
  static constexpr int64_t kAwaited = 1;  // There may be waiters.
  static constexpr int64_t kDisowned = 2;
  static constexpr int64_t kOne = 4;

  // Acquire pairs with the release in Release().
  bool TryTake() {
    int64_t word = word_.load(std::memory_order_relaxed);
    do {
      if (word / kOne >= count_) return false;
    } while (!word_.compare_exchange_weak(word, word + kOne,
                                          std::memory_order_acquire,
                                          std::memory_order_relaxed));
    return true;
  }

  bool TakeOrFlag();
  Future<Permit> Wait(std::source_location site);
  void PassOn() noexcept;
  void Disown();

  // How many permits are held, above the flags.
  Atomic<int64_t> word_{0};
  WaitRoom room_;
  WaitQueue<Permit> waiters_{room_};
  absl::Status status_;
  int64_t count_;
};

}  // namespace erelong::sync_internal

#endif  // ERELONG_FUTURES_SYNC_INTERNAL_PERMITS_H_
