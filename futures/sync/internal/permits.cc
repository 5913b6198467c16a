#include "erelong/futures/sync/internal/permits.h"

#include <mutex>

namespace erelong {

void Permit::GiveBack(sync_internal::Permits& permits) noexcept {
  permits.Release();
}

namespace sync_internal {

Permits::Owner Permits::Make(absl::Status status, int64_t count,
                             std::string_view option, int64_t max_waiting) {
  return Owner(new Permits(std::move(status), count, option, max_waiting));
}

Permits::Permits(absl::Status status, int64_t count, std::string_view option,
                 int64_t max_waiting)
    : room_(option, max_waiting), status_(std::move(status)), count_(count) {
  status_.Update(room_.Validate());
  if (!status_.ok()) count_ = 0;
}

// Needs the lock. After false, every release takes the lock too.
bool Permits::TakeOrFlag() {
  while (!TryTake()) {
    // Relaxed: the lock orders what the flag announces.
    int64_t word = word_.load(std::memory_order_relaxed);
    if ((word & kAwaited) != 0) return false;
    if (word / kOne == count_ &&
        word_.compare_exchange_strong(word, word | kAwaited,
                                      std::memory_order_relaxed)) {
      return false;
    }
  }
  return true;
}

// Flattened, as is PassOn(): the calls were a tenth of a hand-over.
[[gnu::flatten]] Future<Permit> Permits::Wait(std::source_location site) {
  if (!status_.ok()) return Failed<Permit>(status_);
  WaitQueue<Permit>::Waiter waiter(room_, site);
  std::unique_lock lock(room_);
  const bool taken = TakeOrFlag();
  const bool queued = !taken && waiters_.Push(waiter);
  lock.unlock();
  if (queued) return waiter.Await();
  return taken ? waiter.Answer(Permit(this))
               : waiter.Answer(room_.FullError(site));
}

void Permits::Release() noexcept {
  int64_t word = word_.load(std::memory_order_relaxed);
  do {
    if (word % kOne != 0) return PassOn();
    // Release publishes what the holder did.
  } while (!word_.compare_exchange_weak(
      word, word - kOne, std::memory_order_release, std::memory_order_relaxed));
}

[[gnu::flatten, gnu::noinline]] void Permits::PassOn() noexcept {
  std::unique_ptr<Permits> last;
  std::unique_lock lock(room_);
  while (!waiters_.empty()) {
    WaitQueue<Permit>::Turn next = waiters_.Pop();
    lock.unlock();
    Permit permit(this);
    // The core bounds the stack when this leads to another release.
    if (next.Offer(permit)) return;
    permit.permits_ = nullptr;
    lock.lock();
  }
  // Relaxed: this flag changes only under the lock.
  const int64_t less =
      kOne + (word_.load(std::memory_order_relaxed) & kAwaited);
  // Release as in Release(), and acquire as in Disown().
  if (word_.fetch_sub(less, std::memory_order_acq_rel) - less == kDisowned) {
    last.reset(this);
  }
}

void Permits::Disown() {
  std::unique_ptr<Permits> last;
  const std::lock_guard lock(room_);
  // Acquire: every release comes before the deletion.
  if (word_.fetch_or(kDisowned, std::memory_order_acquire) < kOne) {
    last.reset(this);
  }
}

}  // namespace sync_internal
}  // namespace erelong
