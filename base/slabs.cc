#include "erelong/base/slabs.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/base/thread_annotations.h"
#include "absl/log/absl_check.h"
#include "erelong/base/intrusive_list.h"
#include "erelong/base/pages.h"
#include "erelong/base/scoped_lock.h"
#include "erelong/base/spin_lock.h"
#include "erelong/base/thread_state.h"

namespace erelong::internal {
namespace {

class Shelf;

// The header at the start of a slab. Its shelf's lock guards it.
struct alignas(kCacheLine) Slab : ListNode {
  Slab(Shelf& owner, size_t bytes) : shelf(owner), block_bytes(bytes) {}

  static Slab* Of(FreeBlock* block) {
    return reinterpret_cast<Slab*>(reinterpret_cast<char*>(block) -
                                   reinterpret_cast<uintptr_t>(block) %
                                       kSlabBytes);
  }

  size_t capacity() const { return (kSlabBytes - sizeof(Slab)) / block_bytes; }

  // Links `count` blocks that have never been used, from the `first`th on.
  BlockList Carve(size_t first, size_t count) {
    char* blocks = reinterpret_cast<char*>(this + 1) + first * block_bytes;
    FreeBlock* head = nullptr;
    for (size_t i = count; i-- > 0;) {
      head = ::new (blocks + i * block_bytes) FreeBlock{head};
    }
    return {head, count};
  }

  // Takes back the first of `blocks` and those after it that are this slab's
  // too, as neighbours in a list mostly are. Returns the rest.
  FreeBlock* TakeBackRun(FreeBlock* blocks) {
    FreeBlock* last = blocks;
    size_t count = 1;
    for (; last->next != nullptr && Of(last->next) == this; ++count)
      last = last->next;
    returned.count += count;
    return std::exchange(last->next, std::exchange(returned.head, blocks));
  }

  Shelf& shelf;
  const size_t block_bytes;
  BlockList returned;
  size_t carved = 0;
};

// The slabs of one size that have blocks to give, for a subset of the threads.
class alignas(kCacheLine) Shelf {
 public:
  BlockList Take(size_t block_bytes) {
    ScopedLock lock(lock_);
    if (slabs_.empty()) {
      lock.unlock();
      Slab* fresh = ::new (TakeSlab()) Slab(*this, block_bytes);
      lock.lock();
      slabs_.PushBack(*fresh);
    }
    Slab& slab = slabs_.front();
    ABSL_DCHECK_EQ(slab.block_bytes, block_bytes);
    const BlockList returned = std::exchange(slab.returned, {});
    const size_t first = slab.carved;
    // A few at a time, so that a quiet thread touches little memory.
    const size_t few = std::max(kFewBlocks, kFewBytes / block_bytes);
    const size_t count =
        returned.count != 0 ? 0 : std::min(slab.capacity() - first, few);
    slab.carved += count;
    if (slab.carved == slab.capacity()) slab.Unlink();
    lock.unlock();
    return count == 0 ? returned : slab.Carve(first, count);
  }

  // Takes back the first of `blocks`, and as many more as are this shelf's,
  // under one hold of the lock. Returns the rest.
  FreeBlock* Return(FreeBlock* blocks) {
    IntrusiveList<Slab> emptied;
    ScopedLock lock(lock_);
    for (size_t runs = 0; runs < kRunsPerHold && blocks != nullptr; ++runs) {
      Slab& slab = *Slab::Of(blocks);
      if (&slab.shelf != this) break;
      blocks = slab.TakeBackRun(blocks);
      ABSL_DCHECK_LE(slab.returned.count, slab.carved)
          << "a block was freed twice";
      if (!slab.linked()) slabs_.PushBack(slab);
      if (slab.returned.count == slab.carved) {
        slab.Unlink();
        emptied.PushBack(slab);
      }
    }
    lock.unlock();
    while (!emptied.empty()) ReturnSlab(&emptied.PopFront());
    return blocks;
  }

 private:
  static constexpr size_t kRunsPerHold = 128;
  static constexpr size_t kFewBlocks = 16;
  static constexpr size_t kFewBytes = 4096;

  SpinLock lock_;
  IntrusiveList<Slab> slabs_ ABSL_GUARDED_BY(lock_);
};

}  // namespace

BlockList TakeBlocks(size_t size_class) {
  constexpr size_t kShards = 16;
  static absl::NoDestructor<
      std::array<std::array<Shelf, kSizeClasses>, kShards>>
      shelves;
  return (*shelves)[ThreadNumber() % kShards][size_class].Take(
      BlockBytes(size_class));
}

void ReturnBlocks(FreeBlock* blocks) noexcept {
  while (blocks != nullptr) blocks = Slab::Of(blocks)->shelf.Return(blocks);
}

}  // namespace erelong::internal
