#include "erelong/executors/internal/guard.h"

#include <cxxabi.h>

#include <cstdlib>
#include <typeinfo>

#include "absl/strings/cord.h"

namespace erelong::internal {

constinit Replaceable<std::function<absl::Status(std::exception_ptr)>>
    exception_mapper;

absl::Status UnknownException(std::string_view what) {
  absl::Status status = absl::UnknownError(what);
  // Unlike typeid, this works without RTTI, and for any type that is thrown.
  if (const std::type_info* type = abi::__cxa_current_exception_type()) {
    char* name = abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr);
    status.SetPayload(kExceptionTypeUrl,
                      absl::Cord(name != nullptr ? name : type->name()));
    std::free(name);
  }
  return status;
}

}  // namespace erelong::internal
