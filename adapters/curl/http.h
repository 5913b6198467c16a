// The requests and responses of an HttpClient.

#ifndef ERELONG_ADAPTERS_CURL_HTTP_H_
#define ERELONG_ADAPTERS_CURL_HTTP_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace erelong {

// Names and values, in order. A name may occur more than once.
using HttpHeaders = std::vector<std::pair<std::string, std::string>>;

// The value of the first header called `name`, in any case.
std::optional<std::string_view> FindHeader(const HttpHeaders& headers,
                                           std::string_view name);
void FindHeader(HttpHeaders&&, std::string_view) = delete;  // It would dangle.

inline constexpr int64_t kNoBodyLimit = std::numeric_limits<int64_t>::max();

struct HttpRequest {
  // It begins with http:// or https://.
  std::string url;
  std::string method = "GET";
  HttpHeaders headers = {};
  std::string body = {};
  // The most that the response's body may hold, after decompression.
  int64_t max_body_bytes = 16 << 20;
  // With 0, a redirect is a response like any other.
  int max_redirects = 5;
  // Makes every response a success. Otherwise only 2xx and 304 are.
  bool accept_any_code = false;
  // Says that sending the request twice does no harm. GET, HEAD, PUT, DELETE,
  // OPTIONS and TRACE say so by themselves.
  bool idempotent = false;
};

struct HttpResponse {
  int code = 0;
  HttpHeaders headers = {};
  std::string body = {};
  // Where it came from, after any redirects.
  std::string url = {};
};

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_CURL_HTTP_H_
