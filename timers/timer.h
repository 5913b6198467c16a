// Runs callbacks when their time comes, and holds no thread for each.
//
//   absl::StatusOr<erelong::TimerHandle> flush =
//       erelong::DefaultTimer().Schedule(absl::Seconds(5), [&] { Flush(); });
//   if (!flush.ok()) return flush.status();
//   ...
//   if (flush->Cancel()) { /* Flush() will never run. */ }
//
// A callback never runs early. It runs on the timer's thread, which starts on
// first use and sleeps when idle. If callbacks block that thread, a standby
// thread takes over, so callbacks may overlap.
//
// Every method is thread-safe, and a callback may call any of them, the
// destructor included.

#ifndef ERELONG_TIMERS_TIMER_H_
#define ERELONG_TIMERS_TIMER_H_

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <memory>
#include <source_location>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "erelong/timers/deadline.h"
#include "erelong/timers/internal/callback_entry.h"
#include "erelong/timers/internal/driver.h"
#include "erelong/timers/internal/timer_core.h"

namespace erelong {

struct TimerOptions {
  // Names the timer in errors, and its threads.
  std::string name{internal::DriverOptions::kDefaultName};
  // How many callbacks may block at once before others are late. These threads
  // start as they are needed. With none, callbacks run one at a time.
  int standby_threads = internal::DriverOptions::kDefaultStandbyThreads;
  // How long callbacks may hold the timer's thread before a standby takes over.
  absl::Duration take_over_after =
      absl::Nanoseconds(internal::DriverOptions::kDefaultGrace);
};

// All but `pending` count from the timer's creation.
struct TimerStats {
  int64_t pending = 0;
  int64_t fired = 0;
  int64_t cancelled = 0;
  // From each deadline until the timer took up its entry.
  absl::Duration total_lateness;
  absl::Duration max_lateness;
  int64_t threads = 0;
  int64_t wake_ups = 0;
  int64_t take_overs = 0;
};

// The pending entries that one place in the code scheduled.
struct PendingSite {
  std::source_location site;
  int64_t count = 0;
  Deadline earliest;
};

// Move-only. Dropping it leaves the callback scheduled. May outlive its timer.
class TimerHandle {
 public:
  TimerHandle() = default;

  // True if this call stopped the callback, which it has then destroyed. False
  // if that has run, is about to, or was cancelled before. Never waits.
  bool Cancel() const {
    if (!entry_ || !internal::TimerCore::Cancel(*entry_)) return false;
    entry_->Discard();
    return true;
  }

 private:
  friend class Timer;

  explicit TimerHandle(internal::CallbackEntry* entry) : entry_(entry) {}

  std::unique_ptr<internal::CallbackEntry, internal::CallbackEntry::Releaser>
      entry_;
};

template <typename Fn>
concept TimerCallback = std::move_constructible<std::decay_t<Fn>> &&
                        (std::invocable<std::decay_t<Fn>> ||
                         std::invocable<std::decay_t<Fn>, absl::Status>);

class Timer;

namespace internal {
inline const std::shared_ptr<TimerCore>& CoreOf(const Timer& timer);
}  // namespace internal

class Timer {
 public:
  explicit Timer(TimerOptions options = {});
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  // Fails what is pending with kUnavailable, on the calling thread, and waits
  // for the callbacks that other threads are running.
  ~Timer();

  // kInvalidArgument if an option is invalid. Schedule() then fails with it.
  const absl::Status& status() const { return core_->validity(); }

  // Calls `fn()` or `fn(absl::OkStatus())` when `limit` ends. If the timer is
  // destroyed first, `fn(status)` gets kUnavailable, while `fn()` is not called
  // and the handler of unhandled errors is told. That handler also gets what
  // `fn` throws, or returns as a Status.
  //
  // Fails, without calling `fn`, if the timer's thread cannot start.
  template <TimerCallback Fn>
  absl::StatusOr<TimerHandle> Schedule(
      TimeLimit limit, Fn&& fn,
      std::source_location site = std::source_location::current()) {
    const internal::Nanos deadline = internal::BeginLimit(limit, *core_).end;
    TimerHandle handle(new internal::CallbackEntryFor<std::decay_t<Fn>>(
        site, std::forward<Fn>(fn)));

    if (core_->TrySchedule(*handle.entry_, deadline, /*rank=*/0,
                           /*ordered=*/true)) [[likely]] {
      return handle;
    }
    absl::Status status = core_->Schedule(*handle.entry_, deadline);
    if (status.ok()) return handle;
    handle.entry_->Discard();
    return status;
  }

  // The present, on this timer's clock.
  Deadline Now() const { return internal::DeadlineAt(core_->Now()); }

  // How many entries have neither fired nor been cancelled.
  int64_t pending() const { return core_->shard_counts().pending; }

  TimerStats stats() const;

  // What everything is waiting for, the largest count first. Takes time linear
  // in pending(), during which the timer and its callers carry on.
  std::vector<PendingSite> PendingBySite() const;

  // The same as text, a line for each site.
  std::string DumpPending() const;

 private:
  friend class ManualClock;
  friend Timer& DefaultTimer();
  friend const std::shared_ptr<internal::TimerCore>& internal::CoreOf(
      const Timer&);

  explicit Timer(std::shared_ptr<internal::TimerCore> core);

  const std::shared_ptr<internal::TimerCore> core_;
};

inline const std::shared_ptr<internal::TimerCore>& internal::CoreOf(
    const Timer& timer) {
  return timer.core_;
}

// The process's timer, which is never destroyed and never holds up exit. In a
// simulation, that simulation's timer.
Timer& DefaultTimer();

}  // namespace erelong

#endif  // ERELONG_TIMERS_TIMER_H_
