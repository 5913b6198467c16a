// Why an executor turns tasks away, in the same words for all of them.

#ifndef ERELONG_EXECUTORS_INTERNAL_REFUSALS_H_
#define ERELONG_EXECUTORS_INTERNAL_REFUSALS_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

namespace erelong::internal {

// `cause`, with the executor's name before its message, and marked for
// IsRefusal().
absl::Status ExecutorError(std::string_view name, const absl::Status& cause);

absl::Status ShutDownError(std::string_view name);

absl::Status QueueFullError(std::string_view name, int64_t max_queued);

// kInvalidArgument unless an executor may have that many threads.
absl::Status CheckThreads(std::string_view field, int threads);

// Logs that an executor cannot start, and returns what it refuses tasks with.
absl::Status LogStartError(std::string_view name, const absl::Status& cause);

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_REFUSALS_H_
