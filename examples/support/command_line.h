// What every example does with its command line.

#ifndef ERELONG_EXAMPLES_SUPPORT_COMMAND_LINE_H_
#define ERELONG_EXAMPLES_SUPPORT_COMMAND_LINE_H_

#include <string_view>
#include <type_traits>

#include "absl/flags/flag.h"
#include "absl/flags/reflection.h"
#include "absl/strings/str_cat.h"

namespace examples {

// Parses the flags, and sends the log to stderr.
void Init(int argc, char** argv, std::string_view purpose);

[[noreturn]] void ExitWithUsageError(std::string_view message);

// The flag's value. Ends the program if that is out of range.
template <typename T>
T FlagInRange(const absl::Flag<T>& flag, std::type_identity_t<T> least,
              std::type_identity_t<T> most) {
  const T value = absl::GetFlag(flag);
  if (least <= value && value <= most) return value;
  ExitWithUsageError(
      absl::StrCat("--", absl::GetFlagReflectionHandle(flag).Name(),
                   " must be from ", least, " to ", most, ", not ", value));
}

}  // namespace examples

#endif  // ERELONG_EXAMPLES_SUPPORT_COMMAND_LINE_H_
