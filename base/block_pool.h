// Memory for stages, tasks and coroutine frames: a bounded cache on each
// thread, over slabs of equal blocks. A block has no header, and any thread may
// free it. Sanitizers must see each block, so under them this is operator new.

#ifndef ERELONG_BASE_BLOCK_POOL_H_
#define ERELONG_BASE_BLOCK_POOL_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <new>

#include "absl/base/config.h"
#include "absl/base/prefetch.h"

namespace erelong::internal {

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) ||                                  \
    defined(ABSL_HAVE_THREAD_SANITIZER) ||                                   \
    defined(ABSL_HAVE_MEMORY_SANITIZER) || defined(ERELONG_NO_BLOCK_POOL) || \
    defined(__clang_analyzer__)
inline constexpr bool kPoolBlocks = false;
#else
inline constexpr bool kPoolBlocks = true;
#endif

// Sizes step by 8 bytes up to kFineLimit, then by 64 up to kLargestBlock. A
// block whose size is a multiple of 16 is aligned to 16.
inline constexpr size_t kFineLimit = 128;
inline constexpr size_t kLargestBlock = 2048;

constexpr size_t SizeClassOf(size_t bytes) {
  return bytes <= kFineLimit ? (bytes - 1) / 8
                             : kFineLimit / 8 + (bytes - kFineLimit - 1) / 64;
}

constexpr size_t BlockBytes(size_t size_class) {
  return size_class < kFineLimit / 8
             ? (size_class + 1) * 8
             : kFineLimit + (size_class + 1 - kFineLimit / 8) * 64;
}

inline constexpr size_t kSizeClasses = SizeClassOf(kLargestBlock) + 1;

struct FreeBlock {
  FreeBlock* next;
};

struct BlockCache {
  FreeBlock* head = nullptr;
  // How many more blocks the cache will take.
  size_t room = 0;
};

extern constinit thread_local std::array<BlockCache, kSizeClasses> block_caches;

void* RefillAndAllocate(size_t size_class);
void FlushAndFree(void* block, size_t size_class) noexcept;

// `block` may be null.
inline void PrefetchForWrite(const FreeBlock* block, size_t offset = 0) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  absl::PrefetchToLocalCacheForWrite(reinterpret_cast<const void*>(
      reinterpret_cast<uintptr_t>(block) + offset));
}

inline void* AllocateBlock(size_t bytes) {
  if (!kPoolBlocks || bytes > kLargestBlock) return ::operator new(bytes);
  BlockCache& cache = block_caches[SizeClassOf(bytes)];
  FreeBlock* block = cache.head;
  if (block == nullptr) [[unlikely]] {
    return RefillAndAllocate(SizeClassOf(bytes));
  }
  FreeBlock* const next = cache.head = block->next;
  // Another core may have freed the next block. Its lines take a while to come.
  PrefetchForWrite(next);
  if (bytes > 32) PrefetchForWrite(next, bytes - 1);
  ++cache.room;
  return block;
}

inline void DeallocateBlock(void* block, size_t bytes) noexcept {
  if (!kPoolBlocks || bytes > kLargestBlock) return ::operator delete(block);
  BlockCache& cache = block_caches[SizeClassOf(bytes)];
  if (cache.room == 0) [[unlikely]] {
    return FlushAndFree(block, SizeClassOf(bytes));
  }
  --cache.room;
  cache.head = ::new (block) FreeBlock{cache.head};
}

// A base class that makes `new` and `delete` use the pool.
class Pooled {
 public:
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized delete is its pair.
  static void* operator new(size_t bytes) { return AllocateBlock(bytes); }
  static void operator delete(void* block, size_t bytes) noexcept {
    DeallocateBlock(block, bytes);
  }

  static void* operator new(size_t bytes, std::align_val_t alignment) {
    return ::operator new(bytes, alignment);
  }
  static void operator delete(void* block,
                              std::align_val_t alignment) noexcept {
    ::operator delete(block, alignment);
  }
};

}  // namespace erelong::internal

#endif  // ERELONG_BASE_BLOCK_POOL_H_
