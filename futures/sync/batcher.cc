#include "erelong/futures/sync/batcher.h"

#include "erelong/executors/bad_option.h"

namespace erelong::sync_internal {

absl::Status Validate(const BatcherOptions& options, const WaitRoom& room) {
  if (options.max_size < 1) {
    return BadOption("BatcherOptions.max_size", "at least 1", options.max_size);
  }
  if (options.max_delay < absl::ZeroDuration() ||
      options.max_delay == absl::InfiniteDuration()) {
    return BadOption("BatcherOptions.max_delay", "finite and not negative",
                     options.max_delay);
  }
  return room.Validate(/*least=*/1);
}

}  // namespace erelong::sync_internal
