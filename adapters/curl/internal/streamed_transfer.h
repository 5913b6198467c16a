// The transfer behind HttpClient::Open(): a buffer that the loop fills and the
// stream's consumer empties.

#ifndef ERELONG_ADAPTERS_CURL_INTERNAL_STREAMED_TRANSFER_H_
#define ERELONG_ADAPTERS_CURL_INTERNAL_STREAMED_TRANSFER_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "erelong/adapters/curl/http.h"
#include "erelong/adapters/curl/internal/mailbox.h"
#include "erelong/adapters/curl/internal/transfer.h"
#include "erelong/adapters/curl/stream.h"
#include "erelong/futures/future.h"
#include "erelong/streams/internal/node.h"

namespace erelong::curl_internal {

class StreamedTransfer final : public Transfer {
 public:
  StreamedTransfer(std::shared_ptr<Mailbox> mailbox, HttpRequest request,
                   Promise<HttpStream> promise);

 private:
  class BodyNode;

  void OnHead(HttpResponse head) override;
  absl::Status OnBody(std::string_view bytes) override;
  bool Publish() override;
  void Succeed() override;
  void Fail(absl::Status error) override;

  // Has the loop call Publish(), once libcurl has returned.
  void PublishSoon();
  void End(absl::Status status);
  streams_internal::Step Poll(std::optional<std::string>& out,
                              streams_internal::Poller& poller);

  const Promise<HttpStream> promise_;

  // These two are the loop's.
  std::optional<HttpResponse> head_;
  bool publishing_soon_ = false;

  std::mutex mutex_;
  std::string unread_;
  std::optional<absl::Status> end_;
  streams_internal::Waker waiting_;  // The consumer, while it has nothing.
};

}  // namespace erelong::curl_internal

#endif  // ERELONG_ADAPTERS_CURL_INTERNAL_STREAMED_TRANSFER_H_
