// How an exception from a task, a stage or a coroutine becomes a status.
//
//   erelong::SetExceptionMapper([](std::exception_ptr thrown) -> absl::Status {
//     try {
//       std::rethrow_exception(thrown);
//     } catch (const NoSuchRow& missing) {
//       return absl::NotFoundError(missing.what());
//     }
//   });
//
// absl::BadStatusOrAccess keeps the status that it carries, and is not shown to
// the mapper. Any other exception that the mapper does not turn into an error
// becomes kUnknown. Its message is what(), and a payload names its type.

#ifndef ERELONG_EXECUTORS_EXCEPTIONS_H_
#define ERELONG_EXECUTORS_EXCEPTIONS_H_

#include <exception>
#include <functional>
#include <optional>
#include <string>

#include "absl/status/status.h"

namespace erelong {

// To leave an exception to the default, it returns OK or throws. May be called
// from many threads at once.
using ExceptionMapper = std::function<absl::Status(std::exception_ptr)>;

// Replaces the process's mapper, which may be empty, and returns the one
// before. Thread-safe; a call that is under way finishes on the mapper that it
// began with.
ExceptionMapper SetExceptionMapper(ExceptionMapper mapper);

// The type of the exception that became `status` by default, such as
// "std::out_of_range". Printing the status shows it too.
std::optional<std::string> ExceptionTypeOf(const absl::Status& status);

}  // namespace erelong

#endif  // ERELONG_EXECUTORS_EXCEPTIONS_H_
