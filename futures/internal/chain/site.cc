#include "erelong/futures/internal/chain/site.h"

#include <string_view>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "erelong/executors/internal/guard.h"
#include "erelong/futures/internal/chain/frame.h"

namespace erelong::internal {
namespace {

// A payload, since the message of an exception's status is its what().
absl::Status WithThrowSite(absl::Status error, std::source_location site,
                           std::string_view doubt = "") {
  constexpr std::string_view kUrl = "erelong/site";
  if (IsKnown(site) && error.GetPayload(kExceptionTypeUrl) &&
      !error.GetPayload(kUrl)) {
    error.SetPayload(kUrl, absl::Cord(absl::StrCat(Where(site), doubt)));
  }
  return error;
}

std::source_location SiteOfFrame() {
  const Frame* frame = CurrentFrame();
  return frame != nullptr ? frame->site : std::source_location();
}

}  // namespace

std::string Where(std::source_location site) {
  return absl::StrCat(site.file_name(), ":", site.line());
}

absl::Status At(std::source_location site, absl::Status error) {
  if (error.ok() || !IsKnown(site)) return error;
  if (error.GetPayload(kExceptionTypeUrl)) {
    return WithThrowSite(std::move(error), site);
  }
  absl::Status longer(error.code(),
                      absl::StrCat(error.message(), " (at ", Where(site), ")"));
  error.ForEachPayload([&](std::string_view url, const absl::Cord& payload) {
    longer.SetPayload(url, payload);
  });
  return longer;
}

absl::Status Thrown(absl::Status error, std::source_location fallback) {
  const std::source_location own = SiteOfFrame();
  return WithThrowSite(std::move(error), IsKnown(own) ? own : fallback);
}

absl::Status SiteOfType::Thrown(absl::Status error) const {
  if (!several_.get() || IsKnown(SiteOfFrame())) {
    return internal::Thrown(std::move(error), first_.get());
  }
  return WithThrowSite(std::move(error), first_.get(),
                       ", or another stage with a function of that type");
}

void SiteOfType::NoteOther(std::source_location site) {
  IsKnown(first_.get()) ? several_.set(true) : first_.set(site);
}

}  // namespace erelong::internal
