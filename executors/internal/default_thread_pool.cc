#include <algorithm>
#include <optional>

#include "absl/base/no_destructor.h"
#include "erelong/base/platform.h"
#include "erelong/executors/default_factory.h"
#include "erelong/executors/thread_pool.h"

namespace erelong {

Executor MakeDefaultExecutor() {
  static absl::NoDestructor<std::optional<ThreadPool>> pool;
  // This replaces a pool that could not start. At least two threads, so that
  // one task that blocks does not stop the process.
  return pool->emplace(ThreadPoolOptions{
      .name = "erelong", .threads = std::max(2, internal::UsableCores())});
}

}  // namespace erelong
