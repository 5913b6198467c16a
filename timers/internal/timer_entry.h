#ifndef ERELONG_TIMERS_INTERNAL_TIMER_ENTRY_H_
#define ERELONG_TIMERS_INTERNAL_TIMER_ENTRY_H_

#include <cstdint>
#include <source_location>

#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/timers/internal/wheel.h"

namespace erelong::internal {

class Shard;

// The base class of whatever waits on a timer. Once scheduled, it must live
// until it is cancelled or Expire() is called.
class TimerEntry : private WheelNode {
 public:
  // Called under a lock, as the timer takes the entry to expire it.
  virtual void OnTaken() noexcept {}

  // Called once, outside the timer's locks: with OK at the deadline, or with
  // kUnavailable if the timer is destroyed first. Runs only library code, and
  // returns the tasks that run user code. The timer does not touch the entry
  // again. Tasks begin in the order of their entries' deadlines, but a later
  // entry's Expire() may come before an earlier one's tasks.
  virtual TaskList Expire(absl::Status status) noexcept = 0;

  // Where the wait began. Called under a lock, while the entry is pending.
  virtual std::source_location site() const = 0;

  // For a manual clock, under a lock: whether to let the other entries of the
  // same instant go first. True as many times as the rank that it was given.
  virtual bool YieldToTies() { return false; }

  Nanos deadline() const { return WheelNode::deadline(); }

 protected:
  ~TimerEntry() = default;

 private:
  friend class Shard;

  // Null unless the entry is pending. Written under that shard's lock.
  Atomic<Shard*> shard_{nullptr};
  // The low bits of how many entries that shard had taken before. Breaks ties.
  uint32_t sequence_ = 0;
};

}  // namespace erelong::internal

#endif  // ERELONG_TIMERS_INTERNAL_TIMER_ENTRY_H_
