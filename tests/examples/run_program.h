#ifndef ERELONG_TESTS_EXAMPLES_RUN_PROGRAM_H_
#define ERELONG_TESTS_EXAMPLES_RUN_PROGRAM_H_

#include <sys/wait.h>

#include <cstdio>
#include <string>

#include "absl/log/check.h"
#include "gtest/gtest.h"

namespace erelong {

// Expects `exit_code` of a shell command, and gives its stdout and stderr.
inline std::string RunProgram(const std::string& command, int exit_code) {
  FILE* pipe = popen((command + " 2>&1").c_str(), "r");
  PCHECK(pipe != nullptr);
  std::string output;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) {
    output += static_cast<char>(c);
  }
  EXPECT_EQ(pclose(pipe), W_EXITCODE(exit_code, 0)) << command << '\n'
                                                    << output;
  return output;
}

}  // namespace erelong

#endif  // ERELONG_TESTS_EXAMPLES_RUN_PROGRAM_H_
