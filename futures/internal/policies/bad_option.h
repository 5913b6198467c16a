#ifndef ERELONG_FUTURES_INTERNAL_POLICIES_BAD_OPTION_H_
#define ERELONG_FUTURES_INTERNAL_POLICIES_BAD_OPTION_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace erelong::internal {

template <typename Value>
[[gnu::cold, gnu::noinline]] absl::Status BadOption(std::string_view field,
                                                    std::string_view rule,
                                                    Value value) {
  return absl::InvalidArgumentError(
      absl::StrCat(field, " must be ", rule, ", but is ", value));
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_POLICIES_BAD_OPTION_H_
