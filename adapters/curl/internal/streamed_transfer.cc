#include "erelong/adapters/curl/internal/streamed_transfer.h"

#include <cstddef>
#include <utility>

namespace erelong::curl_internal {
namespace {

using streams_internal::Poller;
using streams_internal::Step;
using streams_internal::Waker;

constexpr size_t kPauseBytes = 256 << 10;
// No pause can interrupt the decompression of what one read has brought.
constexpr size_t kMaxUnreadBytes = 64 << 20;

}  // namespace

class StreamedTransfer::BodyNode final
    : public streams_internal::Node<std::string> {
 public:
  explicit BodyNode(std::shared_ptr<StreamedTransfer> transfer)
      : transfer_(std::move(transfer)) {}

  Step Poll(std::optional<std::string>& out, Poller& poller) override {
    return transfer_->Poll(out, poller);
  }

  bool Close(Poller& /*poller*/) override {
    {
      const std::lock_guard lock(transfer_->mutex_);
      transfer_->waiting_ = nullptr;  // The poller has another reference.
      if (transfer_->end_.has_value()) return true;
    }
    transfer_->Abort(absl::CancelledError("the stream was closed"));
    return true;
  }

 private:
  const std::shared_ptr<StreamedTransfer> transfer_;
};

StreamedTransfer::StreamedTransfer(std::shared_ptr<Mailbox> mailbox,
                                   HttpRequest request,
                                   Promise<HttpStream> promise)
    : Transfer(std::move(mailbox), std::move(request)),
      promise_(std::move(promise)) {}

void StreamedTransfer::OnHead(HttpResponse head) {
  head_ = std::move(head);
  PublishSoon();
}

// It takes all that it is given, and the loop pauses afterwards. Bytes that
// were refused would wait in libcurl, and some releases drop them at the end.
absl::Status StreamedTransfer::OnBody(std::string_view bytes) {
  PublishSoon();
  const std::lock_guard lock(mutex_);
  if (end_.has_value()) return absl::CancelledError();
  if (unread_.size() + bytes.size() > kMaxUnreadBytes) {
    return absl::ResourceExhaustedError(
        "one read of the compressed body grew to over 64 MiB");
  }
  unread_.append(bytes);
  return absl::OkStatus();
}

void StreamedTransfer::PublishSoon() {
  if (std::exchange(publishing_soon_, true)) return;
  seat.news->push_back(shared_from_this());
}

bool StreamedTransfer::Publish() {
  publishing_soon_ = false;
  if (std::optional<HttpResponse> head = std::exchange(head_, std::nullopt)) {
    auto node = std::make_unique<BodyNode>(
        std::static_pointer_cast<StreamedTransfer>(shared_from_this()));
    promise_.Set(HttpStream{
        .code = head->code,
        .headers = std::move(head->headers),
        .body = streams_internal::StreamAccess::Wrap<std::string>(
            {.root = streams_internal::Input<std::string>(std::move(node))}),
        .url = std::move(head->url)});
  }
  std::unique_lock lock(mutex_);
  if (waiting_ != nullptr && !unread_.empty()) {
    const Waker waker = std::move(waiting_);
    lock.unlock();
    waker->Wake();
    lock.lock();
  }
  return unread_.size() >= kPauseBytes;
}

void StreamedTransfer::Succeed() { End(absl::OkStatus()); }

// The caller may have the future or the stream, so both hear.
void StreamedTransfer::Fail(absl::Status error) {
  End(error);
  promise_.Set(std::move(error));
}

void StreamedTransfer::End(absl::Status status) {
  std::unique_lock lock(mutex_);
  if (end_.has_value()) return;
  end_ = std::move(status);
  const Waker waker = std::move(waiting_);
  lock.unlock();
  if (waker != nullptr) waker->Wake();
}

Step StreamedTransfer::Poll(std::optional<std::string>& out, Poller& poller) {
  std::unique_lock lock(mutex_);
  if (unread_.empty()) {
    if (end_.has_value()) return poller.End(*end_);
    waiting_ = poller.waker;
    return Step::kPending;
  }
  out = std::exchange(unread_, {});
  lock.unlock();
  // The loop may have paused for these bytes, or be about to.
  if (out->size() >= kPauseBytes) Notify();
  return Step::kItem;
}

}  // namespace erelong::curl_internal
