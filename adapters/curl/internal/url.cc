#include "erelong/adapters/curl/internal/url.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "curl/curl.h"

namespace erelong::curl_internal {
namespace {

class ParsedUrl {
 public:
  ParsedUrl() = default;
  ParsedUrl(const ParsedUrl&) = delete;
  ParsedUrl& operator=(const ParsedUrl&) = delete;
  ~ParsedUrl() { curl_url_cleanup(url_); }

  // A second call may give a URL that is relative to the first.
  bool Set(const std::string& text, unsigned flags = 0) {
    return curl_url_set(url_, CURLUPART_URL, text.c_str(), flags) == CURLUE_OK;
  }

  void Clear(CURLUPart part) { curl_url_set(url_, part, nullptr, 0); }

  std::string Get(CURLUPart part, unsigned flags = 0) const {
    char* text = nullptr;
    if (curl_url_get(url_, part, &text, flags) != CURLUE_OK) return "";
    std::string copy = text;
    curl_free(text);
    return copy;
  }

 private:
  CURLU* const url_ = curl_url();
};

}  // namespace

bool IsHttp(std::string_view url) {
  return absl::StartsWithIgnoreCase(url, "http://") || IsHttps(url);
}

bool IsHttps(std::string_view url) {
  return absl::StartsWithIgnoreCase(url, "https://");
}

std::string WithoutSecrets(const std::string& url) {
  ParsedUrl parsed;
  if (!parsed.Set(url)) return "(a malformed URL)";
  for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD,
                               CURLUPART_QUERY, CURLUPART_FRAGMENT}) {
    parsed.Clear(part);
  }
  return parsed.Get(CURLUPART_URL);
}

std::string OriginOf(const std::string& url) {
  ParsedUrl parsed;
  if (!parsed.Set(url)) return "";
  return absl::AsciiStrToLower(absl::StrCat(
      parsed.Get(CURLUPART_SCHEME), "://", parsed.Get(CURLUPART_HOST), ":",
      parsed.Get(CURLUPART_PORT, CURLU_DEFAULT_PORT)));
}

std::optional<std::string> Resolve(const std::string& base,
                                   const std::string& location) {
  // Servers do send spaces and bytes above 127, which these flags escape.
  constexpr unsigned kLenient =
      CURLU_URLENCODE | CURLU_ALLOW_SPACE | CURLU_NON_SUPPORT_SCHEME;
  ParsedUrl parsed;
  if (!parsed.Set(base) || !parsed.Set(location, kLenient)) return std::nullopt;
  return parsed.Get(CURLUPART_URL);
}

}  // namespace erelong::curl_internal
