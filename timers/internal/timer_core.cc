#include "erelong/timers/internal/timer_core.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <tuple>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/executors/refusal.h"
#include "erelong/timers/internal/nanos.h"

namespace erelong::internal {
namespace {

// About 8 us: well under what a wake-up adds.
constexpr int kTickBits = 13;
constexpr Nanos kTick = Nanos{1} << kTickBits;

size_t ShardCount() {
  constexpr int kMin = 8;
  constexpr int kMax = 128;
  return std::bit_ceil<size_t>(std::clamp(2 * UsableCores(), kMin, kMax));
}

void ExpireHere(TimerEntry& entry, absl::Status status) {
  TaskList tasks = entry.Expire(std::move(status));
  while (TaskNode* task = tasks.PopFront()) RunInline(task);
}

}  // namespace

constinit thread_local TimerCore* known_process_timer = nullptr;

const std::shared_ptr<TimerCore>& ProcessTimer() {
  static const absl::NoDestructor<std::shared_ptr<TimerCore>> core(
      new TimerCore);
  return *core;
}

TimerCore::TimerCore(DriverOptions options, absl::Status validity)
    : name_(options.name),
      validity_(AsRefusal(std::move(validity))),
      driver_(std::make_shared<Driver>(
          std::move(options),
          [this](Nanos now, TaskList& tasks) { return Poll(now, tasks); })),
      shard_mask_(ShardCount() - 1),
      horizons_(shard_mask_ + 1) {
  const Nanos now = MonotonicNow();
  while (shards_.size() <= shard_mask_) {
    shards_.push_back(Shard::Open(kTickBits, now));
  }
}

TimerCore::TimerCore(Manual) : name_("manual"), shard_mask_(0) {
  shards_.push_back(Shard::Open(/*tick_bits=*/0, /*now=*/0));
}

absl::Status TimerCore::Schedule(TimerEntry& entry, Nanos deadline, int rank) {
  if (TrySchedule(entry, deadline, rank, /*ordered=*/true))
    return absl::OkStatus();
  if (absl::Status status = Start(); !status.ok()) return status;
  return TrySchedule(entry, deadline, rank, /*ordered=*/true) ? absl::OkStatus()
                                                              : ClosedError();
}

void TimerCore::Close() {
  // What is pending belongs to the parent. Recycled shards must be empty.
  if (LostThreadsToFork()) {
    for (Shard::Ptr& shard : shards_) std::ignore = shard.release();
    return;
  }
  for (const Shard::Ptr& shard : shards_) shard->Close();
  // Before the wait for running tasks, which may be waiting for one of these.
  const absl::Status error = ClosedError();
  for (const Shard::Ptr& shard : shards_) {
    while (TimerEntry* entry = shard->TakeAny()) ExpireHere(*entry, error);
  }
  if (driver_) driver_->Stop();
  // These were due, and too late to cancel.
  while (!due_.empty()) ExpireHere(PopDue(), absl::OkStatus());
}

bool TimerCore::FireNext(Nanos limit) {
  TimerEntry* entry = shards_.front()->TakeNext(Now(), limit);
  if (entry == nullptr) return false;
  MoveClockTo(entry->deadline());
  ExpireHere(*entry, absl::OkStatus());
  return true;
}

void TimerCore::MoveClockTo(Nanos time) {
  // Relaxed: one thread at a time moves the clock.
  manual_now_.store(std::max(Now(), time), std::memory_order_relaxed);
}

ShardCounts TimerCore::shard_counts() const {
  ShardCounts sum;
  for (const Shard::Ptr& shard : shards_) {
    const ShardCounts counts = shard->counts();
    sum.pending += counts.pending;
    sum.cancelled += counts.cancelled;
    sum.fired += counts.fired;
    sum.total_lateness =
        SaturatingAdd(sum.total_lateness, counts.total_lateness);
    sum.max_lateness = std::max(sum.max_lateness, counts.max_lateness);
  }
  return sum;
}

DriverCounts TimerCore::driver_counts() const {
  return driver_ ? driver_->counts() : DriverCounts{};
}

void TimerCore::Census(
    absl::FunctionRef<void(std::source_location, Nanos)> visit) {
  const std::lock_guard lock(census_lock_);
  for (const Shard::Ptr& shard : shards_) shard->Census(visit);
}

absl::Status TimerCore::Start() {
  if (!validity_.ok()) return validity_;
  if (LostThreadsToFork()) {
    const absl::Status cause = ForkedError();
    return AsRefusal({cause.code(), absl::StrCat("timer \"", name_,
                                                 "\": ", cause.message())});
  }
  absl::Status status = driver_ ? driver_->Start() : absl::OkStatus();
  // Relaxed: see TrySchedule().
  if (status.ok()) started_in_.store(WatchForFork(), std::memory_order_relaxed);
  return AsRefusal(std::move(status));
}

bool TimerCore::LostThreadsToFork() const {
  const uint32_t started_in = started_in_.load(std::memory_order_relaxed);
  return driver_ && started_in != 0 && started_in != fork_generation;
}

absl::Status TimerCore::ClosedError() const {
  return AsRefusal(absl::UnavailableError(
      absl::StrCat("timer \"", name_, "\" was destroyed")));
}

// A shard gives up only a few entries at a time, and those of one tick in no
// order. So they wait in a heap until no shard can hold an earlier one.
Nanos TimerCore::Poll(Nanos now, TaskList& tasks) {
  constexpr int kMaxBatch = 256;
  constexpr size_t kKeptCapacity = 16'384;
  const auto first_is_next = [this] {
    return !due_.empty() && due_.front().deadline <= horizon_;
  };
  // Whole ticks only: a shard does not ask for a visit before a tick ends.
  const Nanos limit = now & ~(kTick - 1);
  if (!first_is_next()) TakeDue(now, limit);
  for (int i = 0; i < kMaxBatch && first_is_next(); ++i) {
    TaskList expired = PopDue().Expire(absl::OkStatus());
    tasks.Splice(expired);
  }
  if (!due_.empty()) return now;
  if (due_.capacity() > kKeptCapacity) due_.shrink_to_fit();
  Nanos next = kNever;
  for (const Shard::Ptr& shard : shards_)
    next = std::min(next, shard->next_visit());
  return next <= limit ? next : std::max(next, limit + kTick);
}

void TimerCore::TakeDue(Nanos now, Nanos limit) {
  size_t in_heap = due_.size();
  for (size_t i = 0; i < shards_.size(); ++i) {
    if (shards_[i]->next_visit() > limit) {
      horizons_[i] = limit;
    } else if (horizons_[i] <= horizon_) {
      // A shard that is ahead waits for the others, which keeps the heap small.
      horizons_[i] = shards_[i]->TakeDue(now, limit, due_);
    }
  }
  horizon_ = std::ranges::min(horizons_);
  while (in_heap < due_.size()) {
    std::ranges::push_heap(std::span(due_).first(++in_heap), std::greater());
  }
}

TimerEntry& TimerCore::PopDue() {
  TimerEntry& entry = *due_.front().entry;
  std::ranges::pop_heap(due_, std::greater());
  due_.pop_back();
  return entry;
}

}  // namespace erelong::internal
