#include "erelong/futures/internal/outcome.h"

#include <memory>

#include "erelong/executors/error_handler.h"

namespace erelong::internal {

Outcome Outcome::Error(absl::Status status) {
  if (status.ok()) [[unlikely]] {
    status = absl::InternalError(
        "an OK status was given where a value or an error is needed");
  }
  return Outcome(Tag(new Failure(std::move(status)), kFailure));
}

absl::Status Outcome::TakeStatus() const {
  const std::unique_ptr<Failure> owned(&failure());
  return std::move(owned->status);
}

Outcome Outcome::CopyError() const {
  return Outcome(Tag(new Failure(failure()), kFailure));
}

void Outcome::Destroy(bool wanted) const noexcept {
  if (ok()) return delete Untag<AnyBox>(word_);
  const std::unique_ptr<Failure> owned(&failure());
  if (owned->reporting == Reporting::kAlways ||
      (owned->reporting == Reporting::kUnlessCancelled && wanted)) {
    ReportUnhandledError(owned->status);
  }
}

}  // namespace erelong::internal
