#include "examples/support/process.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include "absl/strings/str_cat.h"

namespace examples {

int ThreadCount() {
  return static_cast<int>(
      std::distance(std::filesystem::directory_iterator("/proc/self/task"),
                    std::filesystem::directory_iterator()));
}

double PeakMemoryMebibytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

std::string ThisThread() {
  std::string name;
  std::getline(std::ifstream("/proc/thread-self/comm"), name);
  return absl::StrCat("thread ", syscall(SYS_gettid), " (", name, ")");
}

}  // namespace examples
