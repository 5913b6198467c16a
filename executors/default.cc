#include "erelong/executors/default.h"

#include <atomic>

#include "erelong/base/mutex.h"
#include "erelong/base/platform.h"
#include "erelong/base/scoped_lock.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/default_factory.h"

namespace erelong {
namespace {

// Null until an executor has started. Never destroyed.
constinit internal::Atomic<const Executor*> the_default{nullptr};

[[gnu::noinline]] Executor StartDefault() {
  static constinit internal::Mutex mutex;
  const internal::ScopedLock lock(mutex);
  // Relaxed: the mutex orders this with the store below.
  if (const Executor* made = the_default.load(std::memory_order_relaxed)) {
    return *made;
  }
  const internal::ProcessWideThreads process_wide;
  Executor executor = MakeDefaultExecutor();
  if (internal::BackendOf(executor) == nullptr ||
      internal::BackendOf(executor)->started()) {
    // Release pairs with the acquire in DefaultExecutor().
    the_default.store(new Executor(executor), std::memory_order_release);
  }
  return executor;
}

}  // namespace

Executor DefaultExecutor() {
  if (internal::SimulationHooks* simulation =
          internal::thread_state.simulation) {
    return internal::HandleTo(&simulation->executor());
  }
  const Executor* executor = the_default.load(std::memory_order_acquire);
  return executor != nullptr ? *executor : StartDefault();
}

}  // namespace erelong
