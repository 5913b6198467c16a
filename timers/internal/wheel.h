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

  // Adds `node` in constant time. Returns the time of the event that it needs.
  Nanos Insert(WheelNode& node, Nanos deadline) {
    // A node that only moves is not written, so its owner may read it.
    if (node.deadline_ != deadline) node.deadline_ = deadline;
    if (deadline <= recent_.after || deadline > recent_.until) [[unlikely]] {
      recent_ = ClaimPlace(deadline);
    }
    recent_.nodes->PushBack(node);
    return recent_.event;
  }

  // Moves towards `now` in at most `budget` steps of constant time. Nodes
  // become due in the order of their ticks.
  void Advance(Nanos now, int64_t budget);

  // When Advance() or PopDue() next has work: never after the end of a tick
  // that holds a deadline. kNever if there is none.
  Nanos NextEvent();

  // A time that every node is due after, but for those that were inserted with
  // a deadline which the wheel had passed. kNever if there is no finite
  // deadline.
  Nanos Horizon();

  // Removes the first due node, unless there is none or its deadline is after
  // `now`, which may be so in the current tick.
  WheelNode* PopDue(Nanos now) {
    return due_.empty() || due_.front().deadline_ > now ? nullptr
                                                        : &due_.PopFront();
  }

  // Removes a node, or returns null if the wheel is empty.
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
    Tick width() const { return Tick{1} << (level * kLevelBits); }
    Tick opening() const { return level == 0 ? start() : start() - width(); }
  };

  // Where the deadlines in (after, until] go, and the event that they need.
  struct Place {
    Nanos after = 0;
    Nanos until = 0;
    List* nodes = nullptr;
    Nanos event = kNever;
  };

  // Marks the place as occupied.
  Place ClaimPlace(Nanos deadline);

  // The highest slot that holds `tick` and has not opened.
  Slot SlotFor(Tick tick) const;

  // The first tick that ends at or after `time`, and when a tick ends.
  Tick TickOf(Nanos time) const {
    const auto nanos = static_cast<Tick>(std::max<Nanos>(time, 0));
    return (nanos + (Tick{1} << tick_bits_) - 1) >> tick_bits_;
  }
  Nanos TimeOf(Tick tick) const {
    return static_cast<Nanos>(std::min<Tick>(tick << tick_bits_, kNever));
  }

  void MoveCursor(Tick tick) {
    cursor_ = tick;
    recent_ = {};
  }

  List& NodesOf(Slot slot) { return slots_[slot.level][slot.number % kSlots]; }

  // The earliest occupied slot of `level`.
  std::optional<Slot> FirstSlot(int level);
  // Of the occupied slots that are open at `tick`, the one that starts first.
  std::optional<Slot> MostUrgentSlot(Tick tick);

  // Successive deadlines mostly share a slot, and a predicted branch need not
  // wait for the clock's reading as the search for a slot would. Forgotten
  // whenever the cursor moves or a bit is cleared.
  Place recent_;
  int tick_bits_ = 0;
  Tick cursor_ = 0;
  std::array<uint64_t, kLevels> occupied_ = {};
  List due_;
  List never_;
  std::array<std::array<List, kSlots>, kLevels> slots_;
};

}  // namespace erelong::internal

#endif  // ERELONG_TIMERS_INTERNAL_WHEEL_H_
