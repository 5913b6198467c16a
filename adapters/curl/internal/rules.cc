#include "erelong/adapters/curl/internal/rules.h"

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "erelong/adapters/curl/internal/url.h"
#include "erelong/executors/bad_option.h"

namespace erelong::curl_internal {
namespace {

bool IsOneOf(std::string_view text,
             std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](std::string_view name) {
    return absl::EqualsIgnoreCase(text, name);
  });
}

bool IsToken(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("!#$%&'*+-.^_`|~", c);
  });
}

std::string Quoted(std::string_view text) {
  return absl::StrCat("\"", absl::CEscape(text), "\"");
}

// A value may be a secret, so it is not quoted.
absl::Status CheckHeader(std::string_view name, std::string_view value) {
  const auto refuse = [&](std::string_view why) {
    return absl::InvalidArgumentError(
        absl::StrCat("the HTTP header ", Quoted(name), " ", why));
  };
  if (!IsToken(name)) return refuse("has a name that is not a token");
  if (std::ranges::any_of(
          value, [](char c) { return absl::ascii_iscntrl(c) && c != '\t'; })) {
    return refuse("has a line break or another control character in its value");
  }
  if (IsOneOf(name, {"Content-Length", "Transfer-Encoding"})) {
    return refuse("is set by the client, from the body");
  }
  return absl::OkStatus();
}

absl::Status CheckUrl(std::string_view url) {
  if (!IsHttp(url)) {
    return absl::InvalidArgumentError(
        "HttpRequest.url must begin with http:// or https://");
  }
  if (std::ranges::any_of(
          url, [](char c) { return absl::ascii_iscntrl(c) || c == ' '; })) {
    return absl::InvalidArgumentError(
        "HttpRequest.url must have no space or control character");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Validate(const HttpRequest& request) {
  if (absl::Status bad = CheckUrl(request.url); !bad.ok()) return bad;
  if (!IsToken(request.method)) {
    return BadOption("HttpRequest.method", "a token", Quoted(request.method));
  }
  if (!request.body.empty() && IsOneOf(request.method, {"GET", "HEAD"})) {
    return BadOption("HttpRequest.method", "one that takes a body",
                     request.method);
  }
  if (request.max_body_bytes < 0) {
    return BadOption("HttpRequest.max_body_bytes", "at least 0",
                     request.max_body_bytes);
  }
  if (request.max_redirects < 0) {
    return BadOption("HttpRequest.max_redirects", "at least 0",
                     request.max_redirects);
  }
  for (const auto& [name, value] : request.headers) {
    if (absl::Status bad = CheckHeader(name, value); !bad.ok()) return bad;
  }
  return absl::OkStatus();
}

bool IsIdempotent(const HttpRequest& request) {
  return request.idempotent ||
         IsOneOf(request.method,
                 {"GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE"});
}

bool IsRedirect(const HttpResponse& response) {
  const int code = response.code;
  return ((code >= 301 && code <= 303) || code == 307 || code == 308) &&
         !FindHeader(response.headers, "Location").value_or("").empty();
}

absl::Status Follow(const HttpResponse& redirect, HttpRequest& request) {
  std::optional<std::string> target = Resolve(
      request.url, std::string(*FindHeader(redirect.headers, "Location")));
  if (!target.has_value() || !CheckUrl(*target).ok()) {
    return absl::FailedPreconditionError(
        "refused a redirect to something other than an HTTP or HTTPS URL");
  }
  if (IsHttps(request.url) && !IsHttps(*target)) {
    return absl::FailedPreconditionError(
        "refused a redirect from HTTPS to HTTP");
  }
  if (redirect.code == 303 ? request.method != "HEAD"
                           : redirect.code < 303 && request.method == "POST") {
    request.method = "GET";
    request.body.clear();
    std::erase_if(request.headers, [](const auto& header) {
      return absl::StartsWithIgnoreCase(header.first, "Content-");
    });
  }
  if (OriginOf(*target) != OriginOf(request.url)) {
    // Any other header may be a credential.
    std::erase_if(request.headers, [](const auto& header) {
      return !IsOneOf(
          header.first,
          {"Accept", "Accept-Encoding", "Accept-Language", "Content-Encoding",
           "Content-Type", "If-Range", "Range", "User-Agent"});
    });
  }
  request.url = *std::move(target);
  return absl::OkStatus();
}

}  // namespace erelong::curl_internal
