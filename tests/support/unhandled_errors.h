#ifndef ERELONG_TESTS_SUPPORT_UNHANDLED_ERRORS_H_
#define ERELONG_TESTS_SUPPORT_UNHANDLED_ERRORS_H_

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "erelong/executors/error_handler.h"
#include "gmock/gmock.h"

namespace erelong {

// What an exception becomes by default, whatever its payloads.
inline testing::Matcher<absl::Status> IsThrown(const std::string& what) {
  return testing::AllOf(
      testing::Property(&absl::Status::code, absl::StatusCode::kUnknown),
      testing::Property(&absl::Status::message, what));
}

// Collects the unhandled errors of its lifetime.
class UnhandledErrors {
 public:
  UnhandledErrors()
      : outer_(SetUnhandledErrorHandler([this](const absl::Status& error) {
          const std::lock_guard lock(mutex_);
          errors_.push_back(error);
        })) {}
  ~UnhandledErrors() { SetUnhandledErrorHandler(std::move(outer_)); }

  std::vector<absl::Status> seen() {
    const std::lock_guard lock(mutex_);
    return errors_;
  }

  std::vector<absl::Status> Take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(errors_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<absl::Status> errors_;
  UnhandledErrorHandler outer_;
};

}  // namespace erelong

#endif  // ERELONG_TESTS_SUPPORT_UNHANDLED_ERRORS_H_
