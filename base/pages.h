// The memory that slabs are made of. Thread-safe.
//
// A returned slab stays resident, so that the next wave of work takes no page
// faults. While more than a small reserve is free, a chore looks every
// kIdleLook, and gives the system those that were free the whole time.

#ifndef ERELONG_BASE_PAGES_H_
#define ERELONG_BASE_PAGES_H_

#include <cstddef>

#include "erelong/base/platform.h"

namespace erelong::internal {

// Whole pages on every system, or one slab could not be given back alone.
inline constexpr size_t kSlabBytes = size_t{64} * 1024;

inline constexpr Nanos kIdleLook = 2'000'000'000;

// kSlabBytes of memory, aligned to that size.
void* TakeSlab();
void ReturnSlab(void* slab) noexcept;

// One look of the chore, for tests.
void ReleaseIdleSlabs();

}  // namespace erelong::internal

#endif  // ERELONG_BASE_PAGES_H_
