#include "erelong/adapters/curl/status.h"

#include <cstdint>
#include <string_view>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "erelong/adapters/curl/internal/errors.h"

namespace erelong {
namespace {

std::string TextOf(const absl::Status& status, std::string_view url) {
  return std::string(status.GetPayload(url).value_or(absl::Cord()));
}

}  // namespace

std::optional<int> HttpCodeOf(const absl::Status& status) {
  int code = 0;
  if (!absl::SimpleAtoi(TextOf(status, curl_internal::kCodeUrl), &code)) {
    return std::nullopt;
  }
  return code;
}

std::string HttpErrorBody(const absl::Status& status) {
  return TextOf(status, curl_internal::kBodyUrl);
}

std::optional<absl::Duration> HttpRetryAfter(const absl::Status& status) {
  int64_t seconds = 0;
  if (!absl::SimpleAtoi(TextOf(status, curl_internal::kRetryAfterUrl),
                        &seconds)) {
    return std::nullopt;
  }
  return absl::Seconds(seconds);
}

}  // namespace erelong
