#include "erelong/adapters/curl/internal/head_reader.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace erelong::curl_internal {

absl::Status HeadReader::Read(CURL* easy, std::string_view line,
                              HttpResponse& response) {
  // Older releases of libcurl set no limit.
  bytes_ += line.size();
  if (bytes_ > 256 << 10) {
    return absl::ResourceExhaustedError(
        "the response has over 256 KiB of headers");
  }
  if (complete_ || !std::exchange(begun_, true)) return absl::OkStatus();
  HttpHeaders& headers = response.headers;
  const std::string_view text = absl::StripAsciiWhitespace(line);
  if (line.starts_with(' ') || line.starts_with('\t')) {
    // It continues the header before it.
    if (!headers.empty() && !text.empty()) {
      absl::StrAppend(&headers.back().second, " ", text);
    }
  } else if (const size_t colon = text.find(':'); colon != text.npos) {
    if (headers.empty()) headers.reserve(8);
    headers.emplace_back(text.substr(0, colon),
                         absl::StripAsciiWhitespace(text.substr(colon + 1)));
  } else if (text.empty()) {
    long code = 0;
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &code);
    response.code = static_cast<int>(code);
    begun_ = false;
    complete_ = code >= 200;
    if (!complete_) headers.clear();
  }
  return absl::OkStatus();
}

}  // namespace erelong::curl_internal
