// The entries that some of a timer's callers scheduled, behind a lock of their
// own. Thread-safe. With the system's clock, no call holds the lock for more
// than a fixed amount of work.

#ifndef ERELONG_TIMERS_INTERNAL_SHARD_H_
#define ERELONG_TIMERS_INTERNAL_SHARD_H_

#include <atomic>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <source_location>
#include <vector>

#include "absl/functional/function_ref.h"
#include "erelong/base/intrusive_list.h"
#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/timers/internal/timer_entry.h"
#include "erelong/timers/internal/wheel.h"

namespace erelong::internal {

struct ShardCounts {
  int64_t pending = 0;
  int64_t cancelled = 0;
  int64_t fired = 0;
  Nanos total_lateness = 0;
  Nanos max_lateness = 0;
};

struct DueEntry {
  // By deadline, and then in the order of scheduling.
  friend auto operator<=>(const DueEntry&, const DueEntry&) = default;

  Nanos deadline;
  uint64_t sequence;
  TimerEntry* entry;
};

// Shards are recycled and never freed, so Cancel() may lock one whose timer is
// gone.
class alignas(kCacheLine) Shard : public ListNode {
 public:
  struct Recycler {
    void operator()(Shard* shard) const noexcept;
  };
  // Must be empty when it is let go.
  using Ptr = std::unique_ptr<Shard, Recycler>;

  static Ptr Open(int tick_bits, Nanos now);

  // False if the shard is closed. If the entry makes next_visit() earlier, this
  // calls `on_sooner` with that time, under the lock, and afterwards wakes the
  // word that it returns, if any.
  template <typename OnSooner>
  [[gnu::always_inline]] bool Add(TimerEntry& entry, Nanos deadline,
                                  OnSooner on_sooner) {
    lock_.LockAndRoamIfBusy();
    if (closed_) [[unlikely]] {
      lock_.unlock();
      return false;
    }
    entry.sequence_ = static_cast<uint32_t>(added_++);
    // Release: a Cancel() that finds the shard here sees it constructed.
    entry.shard_.store(this, std::memory_order_release);
    const Nanos event = wheel_.Insert(entry, deadline);
    if (event < next_visit()) [[unlikely]] {
      HastenAndUnlock(event, on_sooner);
    } else {
      lock_.unlock();
    }
    return true;
  }

  // True if this call removed `entry` from a shard.
  static bool Cancel(TimerEntry& entry) {
    // Acquire pairs with the release in Add().
    Shard* shard = entry.shard_.load(std::memory_order_acquire);
    if (shard == nullptr) return false;
    const std::lock_guard lock(shard->lock_);
    // Relaxed: the lock orders every change to or from this shard.
    if (entry.shard_.load(std::memory_order_relaxed) != shard) return false;
    entry.Unlink();
    Release(entry);
    ++shard->counts_.cancelled;
    return true;
  }

  // When TakeDue() should next be called. Cancel() never delays it, so a stream
  // of entries that are all cancelled wakes nobody.
  Nanos next_visit() const {
    // Relaxed: the lock orders writes, and `on_sooner` tells of an earlier
    // time.
    return next_visit_.load(std::memory_order_relaxed);
  }

  // Does a fixed amount of the work that is due by `limit`, the end of a tick,
  // and appends the entries that it removed to `due`. Returns the time up to
  // which none is left.
  Nanos TakeDue(Nanos now, Nanos limit, std::vector<DueEntry>& due);

  // For a manual clock that shows `now`: removes the entry with the earliest
  // finite deadline, or returns null if there is none up to `limit`.
  TimerEntry* TakeNext(Nanos now, Nanos limit);

  // Refuses entries from now on.
  void Close();

  // Removes an entry, or returns null if none is left.
  TimerEntry* TakeAny();

  ShardCounts counts() const;

  // Calls `visit`, outside the lock, once for each entry that stays pending
  // throughout, and at most once for any other. One call at a time.
  void Census(absl::FunctionRef<void(std::source_location, Nanos)> visit);

 private:
  Shard() = default;

  template <typename OnSooner>
  [[gnu::noinline]] void HastenAndUnlock(Nanos event, OnSooner on_sooner) {
    set_next_visit(event);
    Atomic<uint32_t>* const sleeper = on_sooner(event);
    // From here on, the entry's tasks may destroy the timer.
    lock_.unlock();
    if (sleeper != nullptr) Wake(sleeper);
  }

  // For a node that has left its wheel.
  static TimerEntry& Release(WheelNode& node) {
    auto& entry = static_cast<TimerEntry&>(node);
    // Release: a Cancel() that reads null sees what OnTaken() did.
    entry.shard_.store(nullptr, std::memory_order_release);
    return entry;
  }
  TimerEntry& Fire(WheelNode& node, Nanos now);

  void set_next_visit(Nanos time) {
    next_visit_.store(time, std::memory_order_relaxed);
  }

  mutable SpinLock lock_;
  bool closed_ = false;
  uint64_t added_ = 0;
  int64_t closed_out_ = 0;  // Those that TakeAny() gave.
  ShardCounts counts_;      // All but `pending`, which follows from the rest.
  // Holds the entries that a census has yet to visit.
  Wheel* uncounted_ = nullptr;
  // On a line that callers seldom write, since the timer's thread polls it.
  alignas(kCacheLine) Atomic<Nanos> next_visit_{kNever};
  alignas(kCacheLine) Wheel wheel_;
};

}  // namespace erelong::internal

#endif  // ERELONG_TIMERS_INTERNAL_SHARD_H_
