#include "erelong/timers/internal/shard.h"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "erelong/timers/internal/nanos.h"

namespace erelong::internal {
namespace {

// Entries that one wheel may cascade, or give up, in one hold of the lock.
constexpr size_t kBatch = 64;

constinit SpinLock spares_lock;

IntrusiveList<Shard>& Spares() {
  static absl::NoDestructor<IntrusiveList<Shard>> spares;
  return *spares;
}

Shard* TakeSpare() {
  const std::lock_guard lock(spares_lock);
  return Spares().empty() ? nullptr : &Spares().PopFront();
}

}  // namespace

void Shard::Recycler::operator()(Shard* shard) const noexcept {
  const std::lock_guard lock(spares_lock);
  Spares().PushBack(*shard);
}

Shard::Ptr Shard::Open(int tick_bits, Nanos now) {
  // No lock: a late Cancel() reads nothing of a shard that its entry has left.
  Shard* spare = TakeSpare();
  Ptr shard(spare != nullptr ? spare : new Shard);
  shard->closed_ = false;
  shard->added_ = 0;
  shard->closed_out_ = 0;
  shard->counts_ = {};
  shard->set_next_visit(kNever);
  shard->wheel_.Reset(tick_bits, now);
  return shard;
}

Nanos Shard::TakeDue(Nanos now, Nanos limit, std::vector<DueEntry>& due) {
  const std::lock_guard lock(lock_);
  Nanos next = kNever;
  Nanos horizon = limit;
  for (Wheel* wheel : {uncounted_, &wheel_}) {
    if (wheel == nullptr) continue;
    wheel->Advance(limit, kBatch);
    for (size_t i = 0; i < kBatch; ++i) {
      WheelNode* node = wheel->PopDue(limit);
      if (node == nullptr) break;
      TimerEntry& entry = Fire(*node, now);
      const uint32_t age = static_cast<uint32_t>(added_) - entry.sequence_;
      due.push_back({entry.deadline(), added_ - age, &entry});
    }
    const Nanos event = wheel->NextEvent();
    if (event <= limit) horizon = std::min(horizon, wheel->Horizon());
    next = std::min(next, event);
  }
  set_next_visit(next);
  return horizon;
}

TimerEntry* Shard::TakeNext(Nanos now, Nanos limit) {
  const std::lock_guard lock(lock_);
  while (true) {
    Wheel& wheel =
        uncounted_ != nullptr && uncounted_->NextEvent() <= wheel_.NextEvent()
            ? *uncounted_
            : wheel_;
    const Nanos event = wheel.NextEvent();
    if (event == kNever || event > limit) return nullptr;
    WheelNode* node = wheel.PopDue(event);
    if (node == nullptr) {
      wheel.Advance(event, std::numeric_limits<int64_t>::max());
    } else if (static_cast<TimerEntry*>(node)->YieldToTies()) {
      wheel.Insert(*node, node->deadline());
    } else {
      return &Fire(*node, now);
    }
  }
}

void Shard::Close() {
  const std::lock_guard lock(lock_);
  closed_ = true;
}

TimerEntry* Shard::TakeAny() {
  const std::lock_guard lock(lock_);
  for (Wheel* wheel : {uncounted_, &wheel_}) {
    if (wheel == nullptr) continue;
    if (WheelNode* node = wheel->PopAny()) {
      ++closed_out_;
      static_cast<TimerEntry*>(node)->OnTaken();
      return &Release(*node);
    }
  }
  return nullptr;
}

ShardCounts Shard::counts() const {
  const std::lock_guard lock(lock_);
  ShardCounts counts = counts_;
  counts.pending = static_cast<int64_t>(added_) - counts.cancelled -
                   counts.fired - closed_out_;
  return counts;
}

// No position in a wheel survives a release of the lock. So the entries move
// to a wheel of their own, which is served like the other, and each is counted
// on its way back.
void Shard::Census(absl::FunctionRef<void(std::source_location, Nanos)> visit) {
  const auto uncounted = std::make_unique<Wheel>();
  std::vector<std::pair<std::source_location, Nanos>> batch;
  batch.reserve(kBatch);
  do {
    batch.clear();
    {
      const std::lock_guard lock(lock_);
      if (uncounted_ == nullptr) {
        wheel_.MoveTo(*uncounted);
        uncounted_ = uncounted.get();
      }
      while (batch.size() < kBatch) {
        WheelNode* node = uncounted->PopAny();
        if (node == nullptr) {
          uncounted_ = nullptr;
          break;
        }
        wheel_.Insert(*node, node->deadline());
        batch.emplace_back(static_cast<TimerEntry*>(node)->site(),
                           node->deadline());
      }
    }
    for (const auto& [site, deadline] : batch) visit(site, deadline);
  } while (batch.size() == kBatch);
}

TimerEntry& Shard::Fire(WheelNode& node, Nanos now) {
  const Nanos lateness = now - std::clamp<Nanos>(node.deadline(), 0, now);
  ++counts_.fired;
  counts_.total_lateness = SaturatingAdd(counts_.total_lateness, lateness);
  counts_.max_lateness = std::max(counts_.max_lateness, lateness);
  static_cast<TimerEntry&>(node).OnTaken();
  return Release(node);
}

}  // namespace erelong::internal
