#include <algorithm>

#include "absl/base/no_destructor.h"
#include "erelong/base/platform.h"
#include "erelong/executors/default_factory.h"
#include "erelong/executors/thread_pool.h"

namespace erelong {

Executor MakeDefaultExecutor() {
  // At least two, so that one task that blocks does not stop the process.
  static const absl::NoDestructor<ThreadPool> pool(ThreadPoolOptions{
      .name = "erelong", .threads = std::max(2, internal::UsableCores())});
  return *pool;
}

}  // namespace erelong
