// The one place where exceptions from user code become statuses.

#ifndef ERELONG_EXECUTORS_INTERNAL_GUARD_H_
#define ERELONG_EXECUTORS_INTERNAL_GUARD_H_

#include <exception>
#include <utility>

#include "absl/status/status.h"

namespace erelong::internal {

#ifdef __cpp_exceptions
// Call only from a catch block.
[[gnu::cold, gnu::noinline]] inline absl::Status CaughtException() noexcept {
  try {
    throw;
  } catch (const std::exception& exception) {
    return absl::UnknownError(exception.what());
  } catch (...) {
    return absl::UnknownError("an exception that is not a std::exception");
  }
}
#endif

// Returns `body()`, or `on_throw(status)` if that throws.
template <typename Body, typename OnThrow>
auto Guard(Body&& body, [[maybe_unused]] OnThrow&& on_throw) noexcept {
#ifdef __cpp_exceptions
  try {
    return std::forward<Body>(body)();
  } catch (...) {
    return std::forward<OnThrow>(on_throw)(CaughtException());
  }
#else
  return std::forward<Body>(body)();
#endif
}

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_GUARD_H_
