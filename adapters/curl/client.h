// HttpClient: HTTP and HTTPS calls as futures and streams, on libcurl.
//
//   erelong::HttpClient client;
//   erelong::Future<erelong::HttpResponse> page = erelong::Within(
//       client.Fetch({.url = "https://example.com/"}), absl::Seconds(1));
//
// One thread serves all of a client's calls, and they share its connections.
// Inline stages run on that thread, which they must not block.
//
// A call owns its data. Cancelling its future, or reaching the current
// deadline, aborts the transfer, and a call that is late already is not sent.
// An error is kUnavailable just if another attempt is safe and may succeed; see
// status.h.
//
// Thread-safe.

#ifndef ERELONG_ADAPTERS_CURL_CLIENT_H_
#define ERELONG_ADAPTERS_CURL_CLIENT_H_

#include <memory>
#include <source_location>

#include "absl/status/status.h"
#include "erelong/adapters/curl/http.h"     // IWYU pragma: export
#include "erelong/adapters/curl/options.h"  // IWYU pragma: export
#include "erelong/adapters/curl/status.h"   // IWYU pragma: export
#include "erelong/adapters/curl/stream.h"   // IWYU pragma: export
#include "erelong/futures/future.h"

namespace erelong {
namespace curl_internal {
class LoopThread;
}  // namespace curl_internal

class HttpClient {
 public:
  explicit HttpClient(HttpClientOptions options = {});
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;

  // Fails the calls in flight with a refusal (see IsRefusal()), and waits for
  // the thread. On any client's own thread it does not wait, and they fail a
  // moment later.
  ~HttpClient();

  // A bad option, or why the thread could not start. Every call fails with it.
  absl::Status status() const;

  // The whole response.
  Future<HttpResponse> Fetch(
      HttpRequest request,
      std::source_location site = std::source_location::current()) const;

  // The response as soon as its headers have come. The current deadline covers
  // that much, and the body then lasts for as long as its stream is kept.
  Future<HttpStream> Open(
      HttpRequest request,
      std::source_location site = std::source_location::current()) const;

 private:
  const std::unique_ptr<curl_internal::LoopThread> thread_;
};

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_CURL_CLIENT_H_
