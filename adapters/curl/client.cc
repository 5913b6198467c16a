#include "erelong/adapters/curl/client.h"

#include <utility>

#include "erelong/adapters/curl/internal/errors.h"
#include "erelong/adapters/curl/internal/loop_thread.h"
#include "erelong/adapters/curl/internal/rules.h"
#include "erelong/adapters/curl/internal/streamed_transfer.h"
#include "erelong/adapters/curl/internal/whole_transfer.h"
#include "erelong/futures/call.h"
#include "erelong/futures/timeout.h"

namespace erelong {
namespace {

template <typename Transfer, typename Response>
Future<Response> Start(const curl_internal::LoopThread& thread,
                       HttpRequest request, std::source_location site) {
  absl::Status refused = thread.status();
  if (refused.ok()) refused = curl_internal::Validate(request);
  if (refused.ok()) refused = CheckDeadline();
  if (!refused.ok()) return Failed<Response>(std::move(refused));

  auto [promise, future] = MakePromise<Response>(site);
  const auto transfer =
      std::make_shared<Transfer>(thread.mailbox(), std::move(request), promise);
  // In a cancelled scope this runs at once, so nothing is sent.
  promise.OnCancel(
      [transfer](absl::Status reason) { transfer->Abort(std::move(reason)); });
  if (!transfer->Notify()) promise.Set(curl_internal::ClientIsGone());
  // A call that is detached may outlive the request that set the deadline.
  const Deadline deadline = CurrentDeadline();
  if (deadline == Deadline::Never()) return std::move(future);
  return Within(std::move(future), deadline, site);
}

}  // namespace

HttpClient::HttpClient(HttpClientOptions options)
    : thread_(std::make_unique<curl_internal::LoopThread>(std::move(options))) {
}

// Stages that run meanwhile may still call the client, and are refused.
HttpClient::~HttpClient() { thread_->Stop(); }

absl::Status HttpClient::status() const { return thread_->status(); }

Future<HttpResponse> HttpClient::Fetch(HttpRequest request,
                                       std::source_location site) const {
  return Start<curl_internal::WholeTransfer, HttpResponse>(
      *thread_, std::move(request), site);
}

Future<HttpStream> HttpClient::Open(HttpRequest request,
                                    std::source_location site) const {
  return Start<curl_internal::StreamedTransfer, HttpStream>(
      *thread_, std::move(request), site);
}

}  // namespace erelong
