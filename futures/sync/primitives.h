// Low-level parts for the state behind a policy or a queue of your own.
//
// The schedule explorer sees synchronization only through these names, so code
// that uses them can be explored like the library's own.

#ifndef ERELONG_FUTURES_SYNC_PRIMITIVES_H_
#define ERELONG_FUTURES_SYNC_PRIMITIVES_H_

#include <cstddef>
#include <memory>

#include "erelong/base/primitives.h"

namespace erelong {

// std::atomic<T>.
using internal::Atomic;

// A count of those who are inside, which can be closed to newcomers.
using internal::ClosableCount;

// For std::lock_guard, around a few instructions that run no user code.
using internal::SpinLock;

// One turn of a loop that waits for another thread. Attempt 0 only spins.
using internal::Backoff;

// A doubly linked list that does not own its elements, and their base class.
using internal::IntrusiveList;
using internal::ListNode;

// A base class that makes `new` and `delete` use the library's block pool.
using internal::Pooled;

// An allocator that does the same, as for std::allocate_shared().
template <typename T>
struct PoolAllocator {
  using value_type = T;

  PoolAllocator() = default;
  template <typename U>
  // NOLINTNEXTLINE(google-explicit-constructor): allocators convert.
  PoolAllocator(const PoolAllocator<U>& /*other*/) {}
  bool operator==(const PoolAllocator&) const = default;

  // NOLINTBEGIN(readability-identifier-naming): the standard's names.
  T* allocate(size_t count) {
    if (OverAligned()) return std::allocator<T>().allocate(count);
    return static_cast<T*>(internal::AllocateBlock(count * sizeof(T)));
  }
  void deallocate(T* block, size_t count) noexcept {
    if (OverAligned()) return std::allocator<T>().deallocate(block, count);
    internal::DeallocateBlock(block, count * sizeof(T));
  }
  // NOLINTEND(readability-identifier-naming)

 private:
  static constexpr bool OverAligned() {
    return alignof(T) > alignof(std::max_align_t);
  }
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_SYNC_PRIMITIVES_H_
