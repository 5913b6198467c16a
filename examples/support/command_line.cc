#include "examples/support/command_line.h"

#include <cstdlib>
#include <iostream>
#include <string_view>
#include <vector>

#include "absl/base/log_severity.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/strings/str_cat.h"

namespace examples {

void Init(int argc, char** argv, std::string_view purpose) {
  absl::SetProgramUsageMessage(purpose);
  const std::vector<char*> arguments = absl::ParseCommandLine(argc, argv);
  if (arguments.size() > 1) {
    ExitWithUsageError(
        absl::StrCat("'", arguments[1], "' is not a flag; see --help"));
  }
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfo);
  absl::InitializeLog();
}

void ExitWithUsageError(std::string_view message) {
  std::cerr << "ERROR: " << message << '\n';
  std::exit(EXIT_FAILURE);
}

}  // namespace examples
