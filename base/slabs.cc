#include "erelong/base/slabs.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_check.h"
#include "erelong/base/intrusive_list.h"
#include "erelong/base/spin_lock.h"
#include "erelong/base/thread_state.h"

namespace erelong::internal {
namespace {

// Hands out slab-sized, slab-aligned memory. Address space is kept for reuse.
class Pages {
 public:
  void* Take() {
    const std::lock_guard lock(lock_);
    if (warm_.empty() && cold_.empty()) MapRegion();
    std::vector<void*>& source = warm_.empty() ? cold_ : warm_;
    void* slab = source.back();
    source.pop_back();
    return slab;
  }

  void Return(void* slab) {
    {
      const std::lock_guard lock(lock_);
      if (warm_.size() < kWarmSlabs) return warm_.push_back(slab);
    }
    // Where a page is larger than a slab, this would wipe its neighbours too.
    if (std::cmp_less_equal(getpagesize(), kSlabBytes)) {
      madvise(slab, kSlabBytes, MADV_DONTNEED);
    }
    const std::lock_guard lock(lock_);
    cold_.push_back(slab);
  }

 private:
  static constexpr size_t kWarmSlabs = 128;
  static constexpr size_t kSlabsPerRegion = 128;

  void MapRegion() {
    // One slab more than is used leaves room to align.
    void* region =
        mmap(nullptr, (kSlabsPerRegion + 1) * kSlabBytes,
             PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ABSL_PCHECK(region != MAP_FAILED) << "erelong: out of memory";
    char* first = static_cast<char*>(region) +
                  -reinterpret_cast<uintptr_t>(region) % kSlabBytes;
    for (size_t i = kSlabsPerRegion; i-- > 0;) {
      cold_.push_back(first + i * kSlabBytes);
    }
  }

  SpinLock lock_;
  std::vector<void*> warm_;  // Still resident.
  std::vector<void*> cold_;  // Address space only.
};

Pages& SharedPages() {
  static absl::NoDestructor<Pages> pages;
  return *pages;
}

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

  Shelf& shelf;
  const size_t block_bytes;
  BlockList returned;
  size_t carved = 0;
};

// The slabs of one size that have blocks to give, for a subset of the threads.
class alignas(kCacheLine) Shelf {
 public:
  BlockList Take(size_t block_bytes) {
    std::unique_lock lock(lock_);
    if (slabs_.empty()) {
      lock.unlock();
      Slab* fresh = ::new (SharedPages().Take()) Slab(*this, block_bytes);
      lock.lock();
      slabs_.PushBack(*fresh);
    }
    Slab& slab = slabs_.front();
    const BlockList returned = std::exchange(slab.returned, {});
    const size_t first = slab.carved;
    // A page at a time, so that a quiet thread touches little memory.
    const size_t count =
        returned.count != 0
            ? 0
            : std::min(slab.capacity() - first, kPageBytes / block_bytes);
    slab.carved += count;
    if (slab.carved == slab.capacity()) slab.Unlink();
    lock.unlock();
    return count == 0 ? returned : slab.Carve(first, count);
  }

  void Return(Slab& slab, BlockList blocks, FreeBlock& last) {
    {
      const std::lock_guard lock(lock_);
      last.next = slab.returned.head;
      slab.returned = {blocks.head, slab.returned.count + blocks.count};
      if (!slab.linked()) slabs_.PushBack(slab);
      if (slab.returned.count < slab.carved) return;
      slab.Unlink();
    }
    SharedPages().Return(&slab);
  }

 private:
  static constexpr size_t kPageBytes = 4096;

  SpinLock lock_;
  IntrusiveList<Slab> slabs_;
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
  while (blocks != nullptr) {
    // Neighbours in the list mostly share a slab, and go back together.
    Slab* slab = Slab::Of(blocks);
    BlockList run = {blocks, 1};
    FreeBlock* last = blocks;
    while (last->next != nullptr && Slab::Of(last->next) == slab) {
      last = last->next;
      ++run.count;
    }
    blocks = last->next;
    slab->shelf.Return(*slab, run, *last);
  }
}

}  // namespace erelong::internal
