#ifndef ERELONG_BASE_REPLACEABLE_H_
#define ERELONG_BASE_REPLACEABLE_H_

#include <memory>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "erelong/base/scoped_lock.h"
#include "erelong/base/spin_lock.h"

namespace erelong::internal {

// A process-wide function that the application may replace while other threads
// call it. It needs no construction or destruction. Thread-safe.
template <typename Function>
class Replaceable {
 public:
  // Null if there is none.
  std::shared_ptr<const Function> Get() {
    const ScopedLock lock(lock_);
    return current_ != nullptr ? *current_ : nullptr;
  }

  Function Exchange(Function function) {
    std::unique_ptr<Shared> other;
    if (function) {
      other = std::make_unique<Shared>(
          std::make_shared<Function>(std::move(function)));
    }
    {
      const ScopedLock lock(lock_);
      other.reset(std::exchange(current_, other.release()));
    }
    return other != nullptr ? **other : nullptr;
  }

 private:
  using Shared = std::shared_ptr<const Function>;

  SpinLock lock_;
  Shared* current_ ABSL_GUARDED_BY(lock_) = nullptr;
};

}  // namespace erelong::internal

#endif  // ERELONG_BASE_REPLACEABLE_H_
