// What the error of an HttpClient's call says about the server's response.
//
//   erelong::Retry(pool, {.retry_after = erelong::HttpRetryAfter},
//                  [&client, request] { return client.Fetch(request); });
//
// These facts are payloads, so they survive copies of the status.

#ifndef ERELONG_ADAPTERS_CURL_STATUS_H_
#define ERELONG_ADAPTERS_CURL_STATUS_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace erelong {

// The response's code, if that is what failed the call.
std::optional<int> HttpCodeOf(const absl::Status& status);

// The first 4 KiB of that response's body.
std::string HttpErrorBody(const absl::Status& status);

// How long its Retry-After header asked to wait, counted from the response.
// Only an error that deserves another attempt has this.
std::optional<absl::Duration> HttpRetryAfter(const absl::Status& status);

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_CURL_STATUS_H_
