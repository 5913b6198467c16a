#include "erelong/base/thread_state.h"

#include <atomic>

namespace erelong::internal {

constinit thread_local ThreadState thread_state;

uint32_t AssignThreadNumber() {
  static constinit std::atomic<uint32_t> last{0};
  // Relaxed: the number publishes nothing.
  return thread_state.number = last.fetch_add(1, std::memory_order_relaxed) + 1;
}

}  // namespace erelong::internal
