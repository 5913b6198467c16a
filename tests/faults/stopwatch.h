#ifndef ERELONG_TESTS_FAULTS_STOPWATCH_H_
#define ERELONG_TESTS_FAULTS_STOPWATCH_H_

#include <chrono>

#include "absl/time/time.h"

namespace erelong {

class Stopwatch {
 public:
  absl::Duration elapsed() const {
    return absl::FromChrono(std::chrono::steady_clock::now() - start_);
  }

 private:
  const std::chrono::steady_clock::time_point start_ =
      std::chrono::steady_clock::now();
};

}  // namespace erelong

#endif  // ERELONG_TESTS_FAULTS_STOPWATCH_H_
