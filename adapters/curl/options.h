// What applies to all the calls of an HttpClient.

#ifndef ERELONG_ADAPTERS_CURL_OPTIONS_H_
#define ERELONG_ADAPTERS_CURL_OPTIONS_H_

#include <optional>
#include <string>

#include "curl/curl.h"
#include "erelong/futures/callback.h"

static_assert(LIBCURL_VERSION_NUM >= 0x075500,
              "erelong needs libcurl 7.85 or later");

namespace erelong {

struct HttpClientOptions {
  // A PEM file of the only authorities to trust. Empty stands for the system's.
  std::string ca_file = {};
  // A proxy's URL, or "" for none. If it is not set, libcurl follows the
  // environment: http_proxy, https_proxy, all_proxy and no_proxy.
  std::optional<std::string> proxy = std::nullopt;
  // How many connections are kept open beyond those in use.
  int max_idle_connections = 256;
  // Sets any other option, such as a client certificate. It is called on the
  // client's thread for each new easy handle, which then serves many calls. An
  // error fails the call that needed the handle.
  Callback<CURLcode(CURL*)> configure = nullptr;
};

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_CURL_OPTIONS_H_
