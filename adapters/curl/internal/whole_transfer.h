// The transfer behind HttpClient::Fetch().

#ifndef ERELONG_ADAPTERS_CURL_INTERNAL_WHOLE_TRANSFER_H_
#define ERELONG_ADAPTERS_CURL_INTERNAL_WHOLE_TRANSFER_H_

#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "erelong/adapters/curl/http.h"
#include "erelong/adapters/curl/internal/mailbox.h"
#include "erelong/adapters/curl/internal/transfer.h"
#include "erelong/futures/future.h"

namespace erelong::curl_internal {

class WholeTransfer final : public Transfer {
 public:
  WholeTransfer(std::shared_ptr<Mailbox> mailbox, HttpRequest request,
                Promise<HttpResponse> promise)
      : Transfer(std::move(mailbox), std::move(request)),
        promise_(std::move(promise)) {}

 private:
  void OnHead(HttpResponse head) override { response_ = std::move(head); }

  absl::Status OnBody(std::string_view bytes) override {
    response_.body.append(bytes);
    return absl::OkStatus();
  }

  void Succeed() override { promise_.Set(std::move(response_)); }
  void Fail(absl::Status error) override { promise_.Set(std::move(error)); }

  const Promise<HttpResponse> promise_;
  HttpResponse response_;
};

}  // namespace erelong::curl_internal

#endif  // ERELONG_ADAPTERS_CURL_INTERNAL_WHOLE_TRANSFER_H_
