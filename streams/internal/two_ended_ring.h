#ifndef ERELONG_STREAMS_INTERNAL_TWO_ENDED_RING_H_
#define ERELONG_STREAMS_INTERNAL_TWO_ENDED_RING_H_

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "erelong/futures/sync/primitives.h"
#include "erelong/streams/internal/patience.h"

namespace erelong::streams_internal {

// A bounded queue with a lock at each end, which the caller takes. An end looks
// at the other only when it has used up what it last saw there, so that threads
// share a cache line once for a run of items. Memory comes as it is needed.
template <typename T>
class TwoEndedRing {
 public:
  explicit TwoEndedRing(size_t capacity) : capacity_(capacity) {}
  TwoEndedRing(const TwoEndedRing&) = delete;
  TwoEndedRing& operator=(const TwoEndedRing&) = delete;
  ~TwoEndedRing() { Free(slots_, size_, front_.place(), back_.place()); }

  // Whoever needs both takes the front first.
  SpinLock& front_lock() { return front_.lock; }
  SpinLock& back_lock() { return back_.lock; }

  // These need the back. With `kPatient`, the caller holds no other lock, and
  // may pause for a moment.
  template <bool kPatient = false>
  bool HasRoom() {
    return back_.place() != back_.bound ||
           (size_ < capacity_ ? Look<false>(back_, front_, size_)
                              : Look<kPatient>(back_, front_, capacity_));
  }

  // Gives the item's place. The first is 0.
  uint64_t Push(T&& item) {
    std::construct_at(Slot(slots_, size_, back_.place()), std::move(item));
    return back_.Advance();
  }

  // These need the front.
  template <bool kPatient = false>
  bool HasItem() {
    return front_.place() != front_.bound || Look<kPatient>(front_, back_, 0);
  }

  uint64_t first_place() const { return front_.place(); }

  std::optional<T> Pop() {
    T* const slot = Slot(slots_, size_, front_.place());
    std::optional<T> item(std::in_place, std::move(*slot));
    std::destroy_at(slot);
    front_.Advance();
    return item;
  }

  // HasRoom() for one who has both ends, and so can add slots.
  bool MakeRoom() {
    if (HasRoom()) return true;
    if (size_ >= capacity_) return false;
    size_t size = std::max<size_t>(1, 4 * size_);
    if (size / 2 >= capacity_) size /= 2;
    T* slots = std::allocator<T>().allocate(size);
    uint64_t moved = front_.place();
    // The old slots, or the new ones if a move throws.
    const absl::Cleanup free = [&] {
      Free(slots, size, front_.place(), moved);
    };
    for (; moved != back_.place(); ++moved) {
      std::construct_at(Slot(slots, size, moved),
                        std::move(*Slot(slots_, size_, moved)));
    }
    std::swap(slots_, slots);
    std::swap(size_, size);
    return HasRoom();
  }

 private:
  struct alignas(64) End {
    // Relaxed: the lock's holder is the only writer.
    uint64_t place() const { return next.load(std::memory_order_relaxed); }

    uint64_t Advance() {
      const uint64_t passed = place();
      next.store(passed + 1, std::memory_order_release);
      return passed;
    }

    SpinLock lock;
    Atomic<uint64_t> next{0};
    // How far `next` is known to be free to go.
    uint64_t bound = 0;
    Patience patience;
  };

  // Moves the bound of `own` to `lead` past the other end. False if it stays.
  template <bool kPatient>
  bool Look(End& own, const End& other, uint64_t lead) const {
    // Acquire pairs with the release in Advance(): the other end is done with
    // the slots that it has passed.
    const auto look = [&other, offset = lead - own.place()] {
      return other.next.load(std::memory_order_acquire) + offset;
    };
    uint64_t run = look();
    if (kPatient && run < Patience::kRun && capacity_ >= Patience::kRun) {
      run = own.patience.Lengthen(run, look);
    }
    own.bound = own.place() + run;
    return run != 0;
  }

  static T* Slot(T* slots, size_t size, uint64_t place) {
    return slots + (place & (size - 1));
  }

  static void Free(T* slots, size_t size, uint64_t first, uint64_t end) {
    for (; first != end; ++first) std::destroy_at(Slot(slots, size, first));
    if (slots != nullptr) std::allocator<T>().deallocate(slots, size);
  }

  const size_t capacity_;
  T* slots_ = nullptr;
  size_t size_ = 0;  // Of `slots_`: zero or a power of two.
  End front_;
  End back_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_TWO_ENDED_RING_H_
