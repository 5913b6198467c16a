// The store behind the threads' block caches. Thread-safe.

#ifndef ERELONG_BASE_SLABS_H_
#define ERELONG_BASE_SLABS_H_

#include <cstddef>

#include "erelong/base/block_pool.h"

namespace erelong::internal {

struct BlockList {
  FreeBlock* head = nullptr;
  size_t count = 0;
};

// At least one block, and at most a slab's worth.
BlockList TakeBlocks(size_t size_class);

// Takes back a list of blocks, and returns the slabs that become empty.
void ReturnBlocks(FreeBlock* blocks) noexcept;

}  // namespace erelong::internal

#endif  // ERELONG_BASE_SLABS_H_
