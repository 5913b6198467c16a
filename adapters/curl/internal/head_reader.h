// Collects a response's headers from the lines that libcurl hands over.

#ifndef ERELONG_ADAPTERS_CURL_INTERNAL_HEAD_READER_H_
#define ERELONG_ADAPTERS_CURL_INTERNAL_HEAD_READER_H_

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"
#include "curl/curl.h"
#include "erelong/adapters/curl/http.h"

namespace erelong::curl_internal {

class HeadReader {
 public:
  // Adds `line` to `response`. It leaves out interim responses and trailers.
  absl::Status Read(CURL* easy, std::string_view line, HttpResponse& response);

  bool complete() const { return complete_; }

 private:
  size_t bytes_ = 0;
  bool begun_ = false;  // The status line has come.
  bool complete_ = false;
};

}  // namespace erelong::curl_internal

#endif  // ERELONG_ADAPTERS_CURL_INTERNAL_HEAD_READER_H_
