// The stacks and the heap of an execution. Each thread has a region of its own,
// so an object's address does not depend on the schedule. No address is used
// twice in one execution.

#ifndef ERELONG_TESTS_EXPLORE_ENGINE_ARENA_H_
#define ERELONG_TESTS_EXPLORE_ENGINE_ARENA_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tests/explore/engine/actor.h"

namespace erelong::explore {

class Arena {
 public:
  struct Block {
    char* start;
    size_t bytes;
    const void* allocated_by;
    bool live = true;
    // Code that the explorer cannot see decides who frees it.
    bool counted_unseen = false;
  };

  static constexpr size_t kRegionBytes = size_t{2} << 20;
  static constexpr size_t kBytes = kMaxThreads * kRegionBytes;

  // At least kBytes for an address outside the arena.
  static size_t OffsetOf(const void* address) {
    return reinterpret_cast<uintptr_t>(address) -
           reinterpret_cast<uintptr_t>(base_);
  }
  static bool Holds(const void* address) { return OffsetOf(address) < kBytes; }

  static std::span<char> StackOf(int thread);

  // Null if the thread's region is full.
  void* Allocate(int thread, size_t bytes, size_t alignment,
                 const void* caller);

  // The block that `address` points into, or null.
  Block* Find(const void* address);

  // A live block that no chain of pointers from `roots` leads to, or null. It
  // ends the life of the others.
  const Block* FindLeak(std::span<const char> roots);

  void Clear();

 private:
  static char* const base_;

  std::array<std::vector<Block>, kMaxThreads> blocks_;
};

}  // namespace erelong::explore

#endif  // ERELONG_TESTS_EXPLORE_ENGINE_ARENA_H_
