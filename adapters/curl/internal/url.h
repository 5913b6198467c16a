// URLs, as libcurl parses them, so that a check sees what a transfer will.

#ifndef ERELONG_ADAPTERS_CURL_INTERNAL_URL_H_
#define ERELONG_ADAPTERS_CURL_INTERNAL_URL_H_

#include <optional>
#include <string>
#include <string_view>

namespace erelong::curl_internal {

bool IsHttp(std::string_view url);  // Or HTTPS.
bool IsHttps(std::string_view url);

// For a message: it leaves out the user, the password and the query.
std::string WithoutSecrets(const std::string& url);

// The scheme, host and port. Empty if `url` is malformed.
std::string OriginOf(const std::string& url);

// Where `location` leads from `base`, unless it is malformed.
std::optional<std::string> Resolve(const std::string& base,
                                   const std::string& location);

}  // namespace erelong::curl_internal

#endif  // ERELONG_ADAPTERS_CURL_INTERNAL_URL_H_
