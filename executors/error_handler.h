// Where an error goes when no code is left to receive it: a failure that ends
// in Detach(), one whose future is dropped, an exception from a plain task.
//
//   erelong::SetUnhandledErrorHandler(
//       [](const absl::Status& error) { lost_errors.Increment(); });
//
// The default handler logs at most ten errors a second. It logs how many it
// left out when that second ends, or at exit.

#ifndef ERELONG_EXECUTORS_ERROR_HANDLER_H_
#define ERELONG_EXECUTORS_ERROR_HANDLER_H_

#include <functional>

#include "absl/status/status.h"

namespace erelong {

// May be called from many threads at once.
using UnhandledErrorHandler = std::function<void(const absl::Status&)>;

// Replaces the process's handler, and returns the one before. An empty handler
// stands for the default. Thread-safe; a call that is under way finishes on the
// handler that it began with.
UnhandledErrorHandler SetUnhandledErrorHandler(UnhandledErrorHandler handler);

// Hands `error` to the handler, unless it is OK.
void ReportUnhandledError(const absl::Status& error) noexcept;

}  // namespace erelong

#endif  // ERELONG_EXECUTORS_ERROR_HANDLER_H_
