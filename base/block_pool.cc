#include "erelong/base/block_pool.h"

#include <pthread.h>

#include <utility>

#include "absl/log/absl_check.h"
#include "erelong/base/pages.h"
#include "erelong/base/slabs.h"

namespace erelong::internal {

constinit thread_local std::array<BlockCache, kSizeClasses> block_caches;

namespace {

// The bound of a cache whose thread allocates. Twice a slab, so that a refill
// is never followed at once by a flush.
constexpr size_t kCacheBytes = 2 * kSlabBytes;

// The bound of a cache that has overflowed since it last ran dry. Each cached
// block may pin a slab, so a thread that is giving back a burst keeps few.
constexpr size_t kDrainingBlocks = 64;

constinit thread_local bool flushes_at_exit = false;

void FlushAll(void* /*unused*/) {
  flushes_at_exit = false;
  for (BlockCache& cache : block_caches) {
    ReturnBlocks(std::exchange(cache, {}).head);
  }
}

// Key destructors run after thread_local ones, and again if they set a key, so
// blocks that either kind frees are flushed too.
void FlushAtThreadExit() {
  if (std::exchange(flushes_at_exit, true)) return;
  static const pthread_key_t key = [] {
    pthread_key_t created;
    ABSL_CHECK_EQ(pthread_key_create(&created, FlushAll), 0);
    return created;
  }();
  pthread_setspecific(key, &flushes_at_exit);
}

}  // namespace

void* RefillAndAllocate(size_t size_class) {
  FlushAtThreadExit();
  const BlockList blocks = TakeBlocks(size_class);
  block_caches[size_class] = {
      .head = blocks.head->next,
      .room = kCacheBytes / BlockBytes(size_class) - blocks.count};
  return blocks.head;
}

void FlushAndFree(void* block, size_t size_class) noexcept {
  FlushAtThreadExit();
  BlockCache& cache = block_caches[size_class];
  ReturnBlocks(cache.head);
  cache = {.head = ::new (block) FreeBlock{nullptr}, .room = kDrainingBlocks};
}

}  // namespace erelong::internal
