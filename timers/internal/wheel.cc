#include "erelong/timers/internal/wheel.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <optional>

namespace erelong::internal {

void Wheel::Reset(int tick_bits, Nanos now) {
  tick_bits_ = tick_bits;
  MoveCursor(TickOf(now));
  occupied_ = {};
}

void Wheel::Advance(Nanos now, int64_t budget) {
  const Tick target = std::max(cursor_, TickOf(now));
  while (const std::optional<Slot> slot = MostUrgentSlot(target)) {
    if (budget <= 0) return;
    MoveCursor(std::min(target, slot->start()));
    List& nodes = NodesOf(*slot);
    if (slot->level == 0) {
      due_.Splice(nodes);
      --budget;
    }
    // The slot is open, so each node lands on a lower level.
    for (; budget > 0 && !nodes.empty(); --budget) {
      WheelNode& node = nodes.PopFront();
      Insert(node, node.deadline_);
    }
  }
  MoveCursor(target);
}

Nanos Wheel::NextEvent() {
  Nanos next = due_.empty() ? kNever : due_.front().deadline_;
  for (int level = 0; level < kLevels; ++level) {
    if (const std::optional<Slot> slot = FirstSlot(level)) {
      next = std::min(next, TimeOf(slot->opening()));
    }
  }
  return next;
}

Nanos Wheel::Horizon() {
  std::optional<Tick> first;
  if (!due_.empty()) first = TickOf(due_.front().deadline_);
  for (int level = 0; level < kLevels; ++level) {
    if (const std::optional<Slot> slot = FirstSlot(level)) {
      first = std::min(first.value_or(slot->start()), slot->start());
    }
  }
  if (!first) return kNever;
  return *first == 0 ? std::numeric_limits<Nanos>::min() : TimeOf(*first - 1);
}

WheelNode* Wheel::PopAny() {
  if (!due_.empty()) return &due_.PopFront();
  for (int level = 0; level < kLevels; ++level) {
    if (const std::optional<Slot> slot = FirstSlot(level)) {
      return &NodesOf(*slot).PopFront();
    }
  }
  return never_.empty() ? nullptr : &never_.PopFront();
}

void Wheel::MoveTo(Wheel& other) {
  other.Reset(tick_bits_, TimeOf(cursor_));
  other.due_.Splice(due_);
  other.never_.Splice(never_);
  for (int level = 0; level < kLevels; ++level) {
    while (const std::optional<Slot> slot = FirstSlot(level)) {
      other.occupied_[level] |= slot->bit();
      other.NodesOf(*slot).Splice(NodesOf(*slot));
    }
  }
}

Wheel::Place Wheel::ClaimPlace(Nanos deadline) {
  // These two have an empty range, so they are not reused.
  if (deadline == kNever) return {.nodes = &never_};
  const Tick tick = TickOf(deadline);
  if (tick <= cursor_) return {.nodes = &due_, .event = deadline};

  const Slot slot = SlotFor(tick);
  occupied_[slot.level] |= slot.bit();
  return {
      .after = TimeOf(slot.start() - 1),
      .until = std::min(TimeOf(slot.start() + slot.width() - 1), kNever - 1),
      .nodes = &NodesOf(slot),
      .event = TimeOf(slot.opening())};
}

inline Wheel::Slot Wheel::SlotFor(Tick tick) const {
  int level = static_cast<int>(std::bit_width(tick - cursor_) - 1) / kLevelBits;
  const int shift = level * kLevelBits;
  if (level > 0 && (tick >> shift) - (cursor_ >> shift) < 2) --level;
  return {.level = level, .number = tick >> (level * kLevelBits)};
}

inline std::optional<Wheel::Slot> Wheel::FirstSlot(int level) {
  uint64_t& occupied = occupied_[level];
  while (occupied != 0) {
    const Tick current = cursor_ >> (level * kLevelBits);
    const int ahead = std::countr_zero(
        std::rotr(occupied, static_cast<int>(current % kSlots)));
    const Slot slot = {.level = level, .number = current + ahead};
    if (!NodesOf(slot).empty()) return slot;
    occupied &= ~slot.bit();
    recent_ = {};
  }
  return std::nullopt;
}

std::optional<Wheel::Slot> Wheel::MostUrgentSlot(Tick tick) {
  std::optional<Slot> urgent;
  // Of two that start together the higher wins: it holds the older nodes.
  for (int level = 0; level < kLevels; ++level) {
    const std::optional<Slot> slot = FirstSlot(level);
    if (slot && slot->opening() <= tick &&
        (!urgent || slot->start() <= urgent->start())) {
      urgent = slot;
    }
  }
  return urgent;
}

}  // namespace erelong::internal
