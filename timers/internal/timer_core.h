// What the library sees of a timer: a clock, shards of entries and, unless the
// clock is manual, the threads that serve them. Thread-safe.

#ifndef ERELONG_TIMERS_INTERNAL_TIMER_CORE_H_
#define ERELONG_TIMERS_INTERNAL_TIMER_CORE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <source_location>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "erelong/base/fork.h"
#include "erelong/base/platform.h"
#include "erelong/base/quick_clock.h"
#include "erelong/base/spin_lock.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/timers/internal/driver.h"
#include "erelong/timers/internal/nanos.h"
#include "erelong/timers/internal/shard.h"
#include "erelong/timers/internal/timer_context.h"
#include "erelong/timers/internal/timer_entry.h"  // IWYU pragma: export

namespace erelong {
class Timer;
}  // namespace erelong

namespace erelong::internal {

// Must be closed before it is destroyed.
class TimerCore {
 public:
  // On the system's clock. If `validity` is an error, Schedule() returns it.
  explicit TimerCore(DriverOptions options = {},
                     absl::Status validity = absl::OkStatus());

  // On a manual clock that starts at zero, with no thread.
  struct Manual {};
  explicit TimerCore(Manual);

  Nanos Now() const {
    // Relaxed: the time publishes nothing.
    return driver_ ? MonotonicNow()
                   : manual_now_.load(std::memory_order_relaxed);
  }

  // Now(), or a moment later, at less cost. For the start of a duration.
  Nanos StartOfLimit() const { return driver_ ? quick_clock.Now() : Now(); }

  // If this returns OK, `entry` expires unless it is cancelled, perhaps before
  // the call returns. With a deadline of kNever it waits for Close(). Of
  // entries with one deadline, those of a lower `rank` expire first.
  absl::Status Schedule(TimerEntry& entry, Nanos deadline, int rank = 0);

  // Schedule() for a timer that is running. After false, call that. Only
  // entries that are `ordered` keep the order of scheduling on a tie.
  [[gnu::always_inline]] bool TrySchedule(TimerEntry& entry, Nanos deadline,
                                          int rank, bool ordered) {
    // Relaxed: the driver's own lock publishes its state.
    if (started_in_.load(std::memory_order_relaxed) != fork_generation)
        [[unlikely]] {
      return false;
    }
    if (deadline < ranks_before_) deadline += rank;
    return shards_[(ordered ? ThreadNumber() : RoamingNumber()) & shard_mask_]
        ->Add(entry, deadline, [this](Nanos visit) {
          return driver_ ? driver_->PollBy(visit) : nullptr;
        });
  }

  // True if Expire() will never be called, thanks to this call. May race with
  // anything but the entry's destruction, and may outlive the timer.
  static bool Cancel(TimerEntry& entry) { return Shard::Cancel(entry); }

  // Refuses new entries, expires those pending with kUnavailable on the calling
  // thread, and waits for the tasks that other threads are running.
  void Close();

  // For a manual clock. Moves to the earliest finite deadline and fires one
  // entry, or returns false if none is due by `limit`.
  bool FireNext(Nanos limit);
  // For a manual clock. Never moves it back.
  void MoveClockTo(Nanos time);

  ShardCounts shard_counts() const;
  DriverCounts driver_counts() const;

  // Calls `visit` with the site and deadline of each pending entry.
  void Census(absl::FunctionRef<void(std::source_location, Nanos)> visit);

  const absl::Status& validity() const { return validity_; }

  // The public face of this core, while it has one.
  Timer* owner = nullptr;

 private:
  static constexpr int kMaxRank = 2;

  absl::Status Start();
  bool LostThreadsToFork() const;
  absl::Status ClosedError() const;
  Nanos Poll(Nanos now, TaskList& tasks);
  void TakeDue(Nanos now, Nanos limit);
  TimerEntry& PopDue();

  const std::string name_;
  const absl::Status validity_;
  const std::shared_ptr<Driver> driver_;  // Null with a manual clock.
  // Deadlines before this have their rank added. A manual clock would show
  // those nanoseconds, so it uses YieldToTies().
  const Nanos ranks_before_ = driver_ ? kNever - kMaxRank : kLongAgo;
  const size_t shard_mask_;
  std::vector<Shard::Ptr> shards_;
  Atomic<uint32_t> started_in_{0};  // A fork_generation, or zero.
  Atomic<Nanos> manual_now_{0};

  // Written often, so apart from what every caller reads. Poll() owns these.
  alignas(kCacheLine) std::vector<DueEntry> due_;  // A heap, earliest first.
  std::vector<Nanos> horizons_;  // Up to when each shard has no entry left.
  Nanos horizon_ = 0;            // The least of them.

  SpinLock census_lock_;
};

// The process's own timer, which is never closed.
const std::shared_ptr<TimerCore>& ProcessTimer();

// ProcessTimer(), once this thread has needed it.
extern constinit thread_local TimerCore* known_process_timer;

// The timer that the calling code should wait on and read the time from.
inline TimerCore& CurrentTimer() {
  const auto* context = static_cast<const TimerContext*>(thread_state.context);
  if (context != nullptr && context->timer != nullptr) return *context->timer;
  if (thread_state.simulation != nullptr) [[unlikely]] {
    return thread_state.simulation->timer();
  }
  if (known_process_timer == nullptr) [[unlikely]] {
    known_process_timer = ProcessTimer().get();
  }
  return *known_process_timer;
}

}  // namespace erelong::internal

#endif  // ERELONG_TIMERS_INTERNAL_TIMER_CORE_H_
