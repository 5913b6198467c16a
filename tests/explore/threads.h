// What explored programs do with threads.

#ifndef ERELONG_TESTS_EXPLORE_THREADS_H_
#define ERELONG_TESTS_EXPLORE_THREADS_H_

#include <array>
#include <cstdint>

#include "erelong/base/platform.h"
#include "tests/explore/engine/runtime.h"  // IWYU pragma: export

namespace erelong::explore {

// Calls each function on a thread of its own, and waits for them all.
template <typename... Fn>
void Concurrently(Fn... fn) {
  const std::array threads = {
      Spawn([](void* function) { (*static_cast<Fn*>(function))(); }, &fn)...};
  for (const int thread : threads) Join(thread);
}

inline void SleepFor(internal::Nanos time) {
  internal::Atomic<uint32_t> silent{0};
  const internal::Nanos end = internal::MonotonicNow() + time;
  do {
    internal::WaitWhile(silent, 0, end);
  } while (internal::MonotonicNow() < end);
}

}  // namespace erelong::explore

#endif  // ERELONG_TESTS_EXPLORE_THREADS_H_
