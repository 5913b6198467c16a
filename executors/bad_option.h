// BadOption(): the error for an invalid option, in the library's own words.
//
//   if (options.burst < 1) {
//     return erelong::BadOption("PacerOptions.burst", "at least 1",
//                               options.burst);
//   }
//
// gives "PacerOptions.burst must be at least 1, but is 0".

#ifndef ERELONG_EXECUTORS_BAD_OPTION_H_
#define ERELONG_EXECUTORS_BAD_OPTION_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace erelong {

// A kInvalidArgument error. `value` is anything that absl::StrCat() takes.
template <typename Value>
[[gnu::cold, gnu::noinline]] absl::Status BadOption(std::string_view field,
                                                    std::string_view rule,
                                                    Value value) {
  return absl::InvalidArgumentError(
      absl::StrCat(field, " must be ", rule, ", but is ", value));
}

}  // namespace erelong

#endif  // ERELONG_EXECUTORS_BAD_OPTION_H_
