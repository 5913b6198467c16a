// A hierarchical hashed timing wheel. It knows no thread, clock or lock.
//
// Time is cut into ticks. A slot of level 0 is one tick wide, and each level's
// slots are 32 times as wide as those below. A level has 64 slots, so it spans
// two slots of the level above. That lets a slot *open*, and cascade its nodes
// down a few at a time, one whole width before the first of them can be due.
//
// Invariants:
// 1. No occupied slot starts before the cursor, or 64 or more slots after it.
// 2. An occupied slot has its bit set. A set bit may be stale, which is why
//    removing a node takes no more than ListNode::Unlink().

#ifndef ERELONG_TIMERS_INTERNAL_WHEEL_H_
#define ERELONG_TIMERS_INTERNAL_WHEEL_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "erelong/base/intrusive_list.h"
#include "erelong/base/platform.h"

namespace erelong::internal {

class WheelNode : public ListNode {
 public:
  Nanos deadline() const { return deadline_; }

 private:
  friend class Wheel;

  Nanos deadline_ = kNever;
};

// Does not own its nodes. Not thread-safe.
class Wheel {
 public:
  // Sets an empty wheel to `now`, with ticks of 2^`tick_bits` ns.
  void Reset(int tick_bits, Nanos now);

  // Adds `node` in constant time. Returns the time of the event that it needs,
  // as NextEvent() would if it were alone.
  Nanos Insert(WheelNode& node, Nanos deadline) {
    node.deadline_ = deadline;
    if (deadline == kNever) [[unlikely]] {
      never_.PushBack(node);
      return kNever;
    }
    // Rounding up keeps every node from being early.
    const Tick nanos = static_cast<Tick>(std::max<Nanos>(deadline, 0));
    const Tick tick = (nanos + (Tick{1} << tick_bits_) - 1) >> tick_bits_;
    if (tick <= cursor_) [[unlikely]] {
      due_.PushBack(node);
      return TimeOf(cursor_);
    }
    const Slot slot = SlotFor(tick);
    occupied_[slot.level] |= slot.bit();
    NodesOf(slot).PushBack(node);
    return TimeOf(slot.opening());
  }

  // Moves towards `now` in at most `budget` steps of constant time. Nodes
  // become due in the order of their ticks.
  void Advance(Nanos now, int64_t budget);

  // When Advance() or PopDue() next has work: never after the end of a tick
  // that holds a deadline. kNever if there is none.
  Nanos NextEvent();

  // Each removes a node, or returns null if there is none to remove.
  WheelNode* PopDue() { return due_.empty() ? nullptr : &due_.PopFront(); }
  WheelNode* PopAny();

  // Hands the time and every node to an empty wheel, without visiting nodes.
  void MoveTo(Wheel& other);

 private:
  using Tick = uint64_t;
  using List = IntrusiveList<WheelNode>;

  static constexpr int kLevelBits = 5;
  static constexpr int kSlots = 64;
  // Enough for every finite deadline, even with ticks of 1 ns.
  static constexpr int kLevels = 13;

  struct Slot {
    int level;
    Tick number;  // Counted from time zero, in widths of its level.

    uint64_t bit() const { return uint64_t{1} << (number % kSlots); }
    Tick start() const { return number << (level * kLevelBits); }
    Tick opening() const {
      return level == 0 ? number : (number - 1) << (level * kLevelBits);
    }
  };

  // The highest slot that holds `tick` and has not opened.
  Slot SlotFor(Tick tick) const {
    int level =
        static_cast<int>(std::bit_width(tick - cursor_) - 1) / kLevelBits;
    const int shift = level * kLevelBits;
    if (level > 0 && (tick >> shift) - (cursor_ >> shift) < 2) --level;
    return {.level = level, .number = tick >> (level * kLevelBits)};
  }

  Nanos TimeOf(Tick tick) const {
    return static_cast<Nanos>(std::min<Tick>(tick << tick_bits_, kNever));
  }

  List& NodesOf(Slot slot) { return slots_[slot.level][slot.number % kSlots]; }

  // The earliest occupied slot of `level`.
  std::optional<Slot> FirstSlot(int level);
  // Of the occupied slots that are open at `tick`, the one that starts first.
  std::optional<Slot> MostUrgentSlot(Tick tick);

  int tick_bits_ = 0;
  Tick cursor_ = 0;
  std::array<uint64_t, kLevels> occupied_ = {};
  List due_;
  List never_;
  std::array<std::array<List, kSlots>, kLevels> slots_;
};

}  // namespace erelong::internal

#endif  // ERELONG_TIMERS_INTERNAL_WHEEL_H_
