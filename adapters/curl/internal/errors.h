// Statuses for what libcurl and servers report.

#ifndef ERELONG_ADAPTERS_CURL_INTERNAL_ERRORS_H_
#define ERELONG_ADAPTERS_CURL_INTERNAL_ERRORS_H_

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"
#include "curl/curl.h"
#include "erelong/adapters/curl/http.h"

namespace erelong::curl_internal {

inline constexpr std::string_view kCodeUrl = "erelong/http.code";
inline constexpr std::string_view kBodyUrl = "erelong/http.body";
inline constexpr std::string_view kRetryAfterUrl = "erelong/http.retry_after";
inline constexpr size_t kErrorBodyBytes = 4096;

absl::Status ClientIsGone();

// `detail` is libcurl's error buffer, which may be empty.
absl::Status CurlError(CURLcode code, std::string_view detail = "");
absl::Status MultiError(CURLMcode code);

// For a response whose code is not a success.
absl::Status ResponseError(const HttpResponse& response);

// `error`, in words that name the request. If `unsafe_to_repeat`, nothing in it
// invites another attempt.
absl::Status ErrorOfCall(const HttpRequest& request, const absl::Status& error,
                         bool unsafe_to_repeat);

}  // namespace erelong::curl_internal

#endif  // ERELONG_ADAPTERS_CURL_INTERNAL_ERRORS_H_
