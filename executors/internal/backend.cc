#include "erelong/executors/internal/backend.h"

#include <atomic>

namespace erelong::internal {

void ExecutorBackend::Release(Count* count) noexcept {
  // Acq_rel: the use of every handle comes before the deletion.
  if (count->fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (count == &holders_ ||
      holders_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    delete this;
  }
}

void ExecutorBackend::Pin() {
  stripes_ = std::make_unique<std::array<Stripe, kStripes>>();
  // Relaxed: no other thread knows the backend yet.
  holders_.store(kStripes, std::memory_order_relaxed);
}

void ExecutorBackend::Unpin() noexcept {
  Stripe* stripes = stripes_->data();
  // Only the last release can delete the backend.
  for (size_t i = 0; i < kStripes; ++i) Release(&stripes[i].count);
}

}  // namespace erelong::internal
