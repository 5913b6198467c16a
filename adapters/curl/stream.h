// HttpStream: a response whose body is still on its way.

#ifndef ERELONG_ADAPTERS_CURL_STREAM_H_
#define ERELONG_ADAPTERS_CURL_STREAM_H_

#include <string>

#include "erelong/adapters/curl/http.h"
#include "erelong/streams/stream.h"  // IWYU pragma: export

namespace erelong {

struct HttpStream {
  int code = 0;
  HttpHeaders headers = {};
  // Pieces of any size, none of them empty. The transfer pauses once 256 KiB
  // are unread. Dropping the stream aborts it.
  Stream<std::string> body = {};
  // Where it comes from, after any redirects.
  std::string url = {};
};

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_CURL_STREAM_H_
