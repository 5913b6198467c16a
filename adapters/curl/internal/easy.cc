#include "erelong/adapters/curl/internal/easy.h"

#include <unistd.h>

#include <string>
#include <string_view>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "erelong/adapters/curl/internal/errors.h"

namespace erelong::curl_internal {
namespace {

constexpr const char* kUnset = nullptr;

bool HasSystemBundle(CURL* easy) {
  char* path = nullptr;
  return curl_easy_getinfo(easy, CURLINFO_CAINFO, &path) == CURLE_OK &&
         path != nullptr && access(path, R_OK) == 0;
}

bool SendsBody(const HttpRequest& request) {
  return !request.body.empty() || request.method == "POST" ||
         request.method == "PUT" || request.method == "PATCH";
}

absl::StatusOr<HeaderList> ListHeaders(const HttpRequest& request) {
  HeaderList list;
  bool complete = true;
  const auto add = [&](const std::string& line) {
    curl_slist* const head = curl_slist_append(list.get(), line.c_str());
    complete = complete && head != nullptr;
    if (list == nullptr) list.reset(head);
  };
  // To libcurl, "Name;" is an empty header and "Name:" removes one of its own.
  for (const auto& [name, value] : request.headers) {
    const std::string_view text = absl::StripAsciiWhitespace(value);
    add(absl::StrCat(name, text.empty() ? ";" : ": ", text));
  }
  if (SendsBody(request)) {
    // It would call any body a form, and wait before sending a large one.
    for (const char* name : {"Content-Type", "Expect"}) {
      if (!FindHeader(request.headers, name)) add(absl::StrCat(name, ":"));
    }
  }
  if (!complete) return CurlError(CURLE_OUT_OF_MEMORY);
  return list;
}

}  // namespace

absl::Status Setter::status() const { return CurlError(result_); }

absl::StatusOr<Easy> MakeEasy(const HttpClientOptions& options) {
  Easy easy(curl_easy_init());
  if (easy == nullptr) return CurlError(CURLE_OUT_OF_MEMORY);
  Setter set(easy.get());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  // Some releases lose the end of an HTTP/2 stream that is paused.
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
  if (!options.ca_file.empty()) set(CURLOPT_CAINFO, options.ca_file.c_str());
  // While there is a directory of authorities too, libcurl parses the whole
  // bundle again for each connection.
  if (!options.ca_file.empty() || HasSystemBundle(easy.get())) {
    // A TLS library that takes no directory refuses the option.
    std::ignore = curl_easy_setopt(easy.get(), CURLOPT_CAPATH, kUnset);
  }
  if (options.proxy.has_value()) {
    set(CURLOPT_PROXY, options.proxy->c_str());
    set(CURLOPT_NOPROXY, "");
  }
  if (absl::Status failed = set.status(); !failed.ok()) return failed;
  if (options.configure) {
    const CURLcode result =
        options.configure.CallOr(CURLE_ABORTED_BY_CALLBACK, easy.get());
    if (result != CURLE_OK) {
      return CurlError(result,
                       absl::StrCat("HttpClientOptions.configure failed: ",
                                    curl_easy_strerror(result)));
    }
  }
  return easy;
}

absl::StatusOr<HeaderList> SetRequest(CURL* easy, const HttpRequest& request) {
  absl::StatusOr<HeaderList> headers = ListHeaders(request);
  if (!headers.ok()) return headers;
  Setter set(easy);
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_HTTPHEADER, headers->get());
  set(CURLOPT_HTTPGET, 1L);
  if (request.method == "HEAD") {
    set(CURLOPT_NOBODY, 1L);
  } else if (SendsBody(request)) {
    set(CURLOPT_POSTFIELDSIZE_LARGE,
        static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.data());
  }
  set(CURLOPT_CUSTOMREQUEST,
      request.method == "GET" ? kUnset : request.method.c_str());
  // A range of a compressed body could not be decompressed.
  const bool raw = FindHeader(request.headers, "Accept-Encoding") ||
                   FindHeader(request.headers, "Range");
  set(CURLOPT_ACCEPT_ENCODING, raw ? kUnset : "gzip");
  if (absl::Status failed = set.status(); !failed.ok()) return failed;
  return headers;
}

}  // namespace erelong::curl_internal
