#ifndef ERELONG_EXECUTORS_INTERNAL_LATCH_H_
#define ERELONG_EXECUTORS_INTERNAL_LATCH_H_

#include <atomic>
#include <cstdint>
#include <limits>

#include "erelong/base/platform.h"

namespace erelong::internal {

// An event that happens once, which any number of threads may wait for.
class Latch {
 public:
  void Open() {
    // Release pairs with the acquire in Wait().
    open_.store(1, std::memory_order_release);
    Wake(&open_, std::numeric_limits<int>::max());
  }

  void Wait() {
    while (open_.load(std::memory_order_acquire) == 0) WaitWhile(open_, 0);
  }

 private:
  Atomic<uint32_t> open_{0};
};

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_LATCH_H_
