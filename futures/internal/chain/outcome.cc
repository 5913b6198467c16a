#include "erelong/futures/internal/chain/outcome.h"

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
  const Outcome copy = Error(status());
  if (failure().when_untaken == WhenUntaken::kKeepQuiet) {
    copy.SetWhenUntaken(WhenUntaken::kKeepQuiet);
  }
  return copy;
}

Outcome Outcome::AcceptOffered() const noexcept {
  return std::unique_ptr<Offering>(Untag<Offering>(word_))->value();
}

Outcome Outcome::View() const noexcept {
  return offered() ? Untag<Offering>(word_)->value() : *this;
}

void Offering::GiveBack() noexcept {
  value_.Discard();
  ReportUnhandledError(absl::DataLossError(
      "an offered value was accepted, and then dropped unused"));
}

void Outcome::Destroy(bool wanted) const noexcept {
  if (offered()) {
    return std::unique_ptr<Offering>(Untag<Offering>(word_))->GiveBack();
  }
  if (ok()) return delete Untag<AnyBox>(word_);
  const std::unique_ptr<Failure> owned(&failure());
  if (owned->when_untaken == WhenUntaken::kReport ||
      (owned->when_untaken == WhenUntaken::kReportUnlessCancelled && wanted)) {
    ReportUnhandledError(owned->status);
  }
}

}  // namespace erelong::internal
