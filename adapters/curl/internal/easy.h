// libcurl's easy handles: making them, and pointing one at a request.

#ifndef ERELONG_ADAPTERS_CURL_INTERNAL_EASY_H_
#define ERELONG_ADAPTERS_CURL_INTERNAL_EASY_H_

#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "curl/curl.h"
#include "erelong/adapters/curl/http.h"
#include "erelong/adapters/curl/options.h"

namespace erelong::curl_internal {

struct CurlDeleter {
  void operator()(CURL* easy) const { curl_easy_cleanup(easy); }
  void operator()(curl_slist* list) const { curl_slist_free_all(list); }
};
using Easy = std::unique_ptr<CURL, CurlDeleter>;
using HeaderList = std::unique_ptr<curl_slist, CurlDeleter>;

// Sets options, until one fails.
class Setter {
 public:
  explicit Setter(CURL* easy) : easy_(easy) {}

  template <typename Value>
  void operator()(CURLoption option, Value value) {
    if (result_ == CURLE_OK) result_ = curl_easy_setopt(easy_, option, value);
  }

  absl::Status status() const;

 private:
  CURL* const easy_;
  CURLcode result_ = CURLE_OK;
};

// A handle with all that does not depend on the request.
absl::StatusOr<Easy> MakeEasy(const HttpClientOptions& options);

// Overwrites all that an earlier call has set. The handle borrows the request's
// body, and the list that is returned.
absl::StatusOr<HeaderList> SetRequest(CURL* easy, const HttpRequest& request);

}  // namespace erelong::curl_internal

#endif  // ERELONG_ADAPTERS_CURL_INTERNAL_EASY_H_
