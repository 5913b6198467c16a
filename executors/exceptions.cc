#include "erelong/executors/exceptions.h"

#include <utility>

#include "absl/strings/cord.h"
#include "erelong/executors/internal/guard.h"

namespace erelong {

ExceptionMapper SetExceptionMapper(ExceptionMapper mapper) {
  return internal::exception_mapper.Exchange(std::move(mapper));
}

std::optional<std::string> ExceptionTypeOf(const absl::Status& status) {
  const auto type = status.GetPayload(internal::kExceptionTypeUrl);
  if (!type.has_value()) return std::nullopt;
  return std::string(*type);
}

}  // namespace erelong
