#include "erelong/adapters/curl/internal/errors.h"

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <limits>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "erelong/adapters/curl/internal/url.h"
#include "erelong/executors/refusal.h"

namespace erelong::curl_internal {
namespace {

using enum absl::StatusCode;

absl::StatusCode CodeOfFailure(CURLcode code) {
  switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:  // libcurl's own limit, not the caller's.
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_PROXY:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
      return kUnavailable;
    case CURLE_URL_MALFORMAT:
    case CURLE_BAD_FUNCTION_ARGUMENT:
    case CURLE_UNKNOWN_OPTION:
      return kInvalidArgument;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_PINNEDPUBKEYNOTMATCH:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
      return kFailedPrecondition;
    case CURLE_UNSUPPORTED_PROTOCOL:  // The reply is not HTTP.
    case CURLE_WEIRD_SERVER_REPLY:
    case CURLE_BAD_CONTENT_ENCODING:
      return kDataLoss;
    case CURLE_OUT_OF_MEMORY:
      return kResourceExhausted;
    case CURLE_NOT_BUILT_IN:
      return kUnimplemented;
    default:
      return kUnknown;
  }
}

absl::StatusCode CodeOfResponse(int code) {
  switch (code) {
    case 400:
    case 422:
      return kInvalidArgument;
    case 401:
    case 407:
      return kUnauthenticated;
    case 403:
      return kPermissionDenied;
    case 404:
    case 410:
      return kNotFound;
    case 405:
    case 501:
      return kUnimplemented;
    case 409:
      return kAborted;
    case 416:
      return kOutOfRange;
    case 408:
    case 429:
    case 502:
    case 503:
    case 504:
      return kUnavailable;
    default:
      return code < 500 ? kFailedPrecondition : kInternal;
  }
}

std::optional<int64_t> DateIn(const HttpHeaders& headers, const char* name) {
  const std::string text(FindHeader(headers, name).value_or(""));
  const time_t date = curl_getdate(text.c_str(), nullptr);
  if (date < 0) return std::nullopt;
  return date;
}

// libcurl's own reading of the header gives 0 both for "now" and for nonsense,
// and compares a date with our clock, which may differ from the server's.
std::optional<int64_t> SecondsToWait(const HttpHeaders& headers) {
  const std::string_view text = FindHeader(headers, "Retry-After").value_or("");
  if (text.empty()) return std::nullopt;
  if (std::ranges::all_of(text, absl::ascii_isdigit)) {
    int32_t seconds = 0;
    return absl::SimpleAtoi(text, &seconds)
               ? seconds
               : std::numeric_limits<int32_t>::max();
  }
  const std::optional<int64_t> then = DateIn(headers, "Retry-After");
  if (!then.has_value()) return std::nullopt;
  const int64_t now = DateIn(headers, "Date").value_or(std::time(nullptr));
  return std::max<int64_t>(*then - now, 0);
}

}  // namespace

absl::Status ClientIsGone() {
  return internal::AsRefusal(
      absl::UnavailableError("the HttpClient was destroyed"));
}

absl::Status CurlError(CURLcode code, std::string_view detail) {
  if (code == CURLE_OK) return absl::OkStatus();
  return {CodeOfFailure(code),
          absl::StrCat(detail.empty() ? curl_easy_strerror(code) : detail,
                       " (libcurl error ", code, ")")};
}

absl::Status MultiError(CURLMcode code) {
  if (code == CURLM_OK) return absl::OkStatus();
  return {code == CURLM_OUT_OF_MEMORY ? kResourceExhausted : kInternal,
          absl::StrCat("libcurl: ", curl_multi_strerror(code))};
}

absl::Status ResponseError(const HttpResponse& response) {
  absl::Status error(CodeOfResponse(response.code),
                     absl::StrCat("the server answered ", response.code));
  error.SetPayload(kCodeUrl, absl::Cord(absl::StrCat(response.code)));
  if (!response.body.empty()) {
    error.SetPayload(kBodyUrl, absl::Cord(response.body));
  }
  if (!absl::IsUnavailable(error)) return error;
  if (const std::optional<int64_t> seconds = SecondsToWait(response.headers)) {
    error.SetPayload(kRetryAfterUrl, absl::Cord(absl::StrCat(*seconds)));
  }
  return error;
}

absl::Status ErrorOfCall(const HttpRequest& request, const absl::Status& error,
                         bool unsafe_to_repeat) {
  const bool doubtful = unsafe_to_repeat && absl::IsUnavailable(error);
  absl::Status named(
      doubtful ? kUnknown : error.code(),
      absl::StrCat(request.method, " ", WithoutSecrets(request.url), ": ",
                   error.message(),
                   doubtful ? "; the request may have taken effect" : ""));
  error.ForEachPayload([&](std::string_view url, const absl::Cord& payload) {
    if (!doubtful || url != kRetryAfterUrl) named.SetPayload(url, payload);
  });
  return named;
}

}  // namespace erelong::curl_internal
