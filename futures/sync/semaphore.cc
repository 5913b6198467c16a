#include "erelong/futures/sync/semaphore.h"

#include "erelong/executors/bad_option.h"

namespace erelong {

Semaphore::Semaphore(SemaphoreOptions options)
    : permits_(sync_internal::Permits::Make(
          options.permits >= 1 ? absl::OkStatus()
                               : BadOption("SemaphoreOptions.permits",
                                           "at least 1", options.permits),
          options.permits, "SemaphoreOptions.max_waiting",
          options.max_waiting)) {}

}  // namespace erelong
