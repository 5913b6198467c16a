// The one place where exceptions from user code become statuses.

#ifndef ERELONG_EXECUTORS_INTERNAL_GUARD_H_
#define ERELONG_EXECUTORS_INTERNAL_GUARD_H_

#include <exception>
#include <functional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "erelong/base/replaceable.h"

namespace erelong::internal {

inline constexpr std::string_view kExceptionTypeUrl = "erelong/exception";

extern constinit Replaceable<std::function<absl::Status(std::exception_ptr)>>
    exception_mapper;

// kUnknown, with the type of the exception that is being handled.
absl::Status UnknownException(std::string_view what);

// What catches is inline, since the library may be built without exceptions for
// a program that has them. Call these only from a catch block.
#ifdef __cpp_exceptions
inline absl::Status MapCaughtException(std::string_view what) {
  const auto mapper = exception_mapper.Get();
  absl::Status mapped;
  try {
    if (mapper != nullptr) mapped = (*mapper)(std::current_exception());
  } catch (...) {
    mapped = absl::OkStatus();  // It has left this one to the default.
  }
  return mapped.ok() ? UnknownException(what) : mapped;
}

[[gnu::cold, gnu::noinline]] inline absl::Status CaughtException() noexcept {
  try {
    throw;
  } catch (const absl::BadStatusOrAccess& access) {
    return access.status().ok() ? UnknownException(access.what())
                                : access.status();
  } catch (const std::exception& exception) {
    return MapCaughtException(exception.what());
  } catch (...) {
    return MapCaughtException("an exception that is not a std::exception");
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
