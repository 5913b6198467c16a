// Which requests may be sent, sent again, and sent elsewhere.

#ifndef ERELONG_ADAPTERS_CURL_INTERNAL_RULES_H_
#define ERELONG_ADAPTERS_CURL_INTERNAL_RULES_H_

#include "absl/status/status.h"
#include "erelong/adapters/curl/http.h"

namespace erelong::curl_internal {

// libcurl puts methods and headers on the wire as they are, unchecked.
absl::Status Validate(const HttpRequest& request);

bool IsIdempotent(const HttpRequest& request);

bool IsRedirect(const HttpResponse& response);

// Turns `request` into the one that `redirect` asks for, or leaves it and
// fails. libcurl could follow redirects, but would send a header such as
// X-Api-Key to any host.
absl::Status Follow(const HttpResponse& redirect, HttpRequest& request);

}  // namespace erelong::curl_internal

#endif  // ERELONG_ADAPTERS_CURL_INTERNAL_RULES_H_
