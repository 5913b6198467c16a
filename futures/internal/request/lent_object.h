#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_LENT_OBJECT_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_LENT_OBJECT_H_

#include <cstddef>
#include <cstdint>

namespace erelong::internal {

// Some bytes, which may hold the object of a member coroutine.
struct Extent {
  bool Holds(const void* object) const {
    return reinterpret_cast<uintptr_t>(object) -
               reinterpret_cast<uintptr_t>(start) <
           bytes;
  }

  const void* start = nullptr;
  size_t bytes = 0;
};

// What this thread last gave to AsLocal().
inline constinit thread_local Extent lent_object;

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_LENT_OBJECT_H_
