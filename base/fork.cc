#include "erelong/base/fork.h"

#include <pthread.h>

#include "absl/log/absl_check.h"

namespace erelong::internal {

constinit uint32_t fork_generation = 1;

uint32_t WatchForFork() {
  static const int error =
      pthread_atfork(nullptr, nullptr, [] { ++fork_generation; });
  ABSL_CHECK_EQ(error, 0);
  return fork_generation;
}

absl::Status ForkedError() {
  return absl::FailedPreconditionError(
      "its threads were started before fork(), and do not exist in this child");
}

}  // namespace erelong::internal
