#include "erelong/adapters/curl/internal/loop.h"

#include <sys/eventfd.h>

#include <cerrno>

#include "erelong/adapters/curl/internal/errors.h"
#include "erelong/executors/bad_option.h"

namespace erelong::curl_internal {

absl::StatusOr<std::unique_ptr<Loop>> Loop::Make(HttpClientOptions options) {
  if (options.max_idle_connections < 1) {
    return BadOption("HttpClientOptions.max_idle_connections", "at least 1",
                     options.max_idle_connections);
  }
  const int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (bell < 0) return absl::ErrnoToStatus(errno, "HttpClient: eventfd");
  std::unique_ptr<Loop> loop(new Loop);
  loop->options_ = std::move(options);
  loop->mailbox_ = std::make_shared<Mailbox>(bell);
  absl::StatusOr<std::unique_ptr<Multi>> multi =
      Multi::Make(bell, [self = loop.get()](CURL* easy, absl::Status why) {
        if (Transfer* transfer = Transfer::Of(easy)) {
          self->unwatched_.emplace_back(transfer->shared_from_this(),
                                        std::move(why));
        }
      });
  if (!multi.ok()) return multi.status();
  loop->multi_ = *std::move(multi);
  return loop;
}

void Loop::Run() {
  Mailbox::Batch batch;
  while (mailbox_->Take(batch)) {
    for (const auto& transfer : batch) Attend(*transfer);
    batch.clear();
    AttendToNews();
    for (const auto& [transfer, why] : std::exchange(unwatched_, {})) {
      transfer->CutShort(why);
    }
    LimitWhatIsIdle();
    multi_->Wait(/*may_sleep=*/mailbox_->BeginSleep());
    mailbox_->EndSleep();
    // Each call of libcurl may read megabytes of any stream that is not paused.
    const absl::Status worked = multi_->Work([this] { AttendToNews(); });
    EndFinished();
    if (!worked.ok()) AbortRunning(worked);
  }
  // Everyone hears first, since a removal may wait for the lookup of a name.
  const absl::Status gone = ClientIsGone();
  for (const auto& transfer : batch) transfer->CutShort(gone);
  AbortRunning(gone);
  while (!running_.empty()) End(running_.front(), CURLE_ABORTED_BY_CALLBACK);
}

void Loop::Attend(Transfer& transfer) {
  Transfer::Seat& seat = transfer.seat;
  if (!std::exchange(seat.seen, true)) return Start(transfer);
  if (seat.easy == nullptr) return;
  if (transfer.aborted()) {
    // Removing a handle waits for its lookup, which would hold up every call.
    // So this one stays, and its next callback ends it.
    if (!transfer.resolving()) End(transfer, CURLE_ABORTED_BY_CALLBACK);
    return;
  }
  const bool pause = transfer.Publish();
  if (std::exchange(seat.paused, pause) == pause) return;
  const CURLcode result =
      curl_easy_pause(seat.easy.get(), pause ? CURLPAUSE_ALL : CURLPAUSE_CONT);
  if (result != CURLE_OK) End(transfer, result);
}

void Loop::AttendToNews() {
  while (!news_.empty()) {
    EndFinished();  // A transfer that has finished cannot be paused.
    for (const auto& transfer : std::exchange(news_, {})) Attend(*transfer);
  }
}

void Loop::Start(Transfer& transfer) {
  if (transfer.aborted()) return;
  if (const absl::Status failed = Add(transfer); !failed.ok()) {
    transfer.seat.easy = nullptr;
    return transfer.Refuse(failed);
  }
  transfer.seat.self = transfer.shared_from_this();
  running_.PushBack(transfer);
  ++running_count_;
}

absl::Status Loop::Add(Transfer& transfer) {
  transfer.seat.news = &news_;
  Easy& easy = transfer.seat.easy;
  if (idle_.empty()) {
    absl::StatusOr<Easy> made = MakeEasy(options_);
    if (!made.ok()) return made.status();
    easy = *std::move(made);
  } else {
    easy = std::move(idle_.back());
    idle_.pop_back();
  }
  if (absl::Status bad = transfer.Attach(easy.get()); !bad.ok()) return bad;
  return MultiError(curl_multi_add_handle(multi_->get(), easy.get()));
}

void Loop::End(Transfer& transfer, CURLcode result) {
  Transfer::Seat& seat = transfer.seat;
  const std::shared_ptr<Transfer> alive = std::move(seat.self);
  transfer.Unlink();
  --running_count_;
  curl_multi_remove_handle(multi_->get(), seat.easy.get());
  transfer.Detach(seat.easy.get());
  // A handle that was cut short may remember a pause, or bytes.
  if (result == CURLE_OK && !transfer.has_left_origin())
    idle_.push_back(std::move(seat.easy));
  seat.easy = nullptr;
  if (!transfer.Conclude(result)) Start(transfer);
}

void Loop::EndFinished() {
  int left = 0;
  while (const CURLMsg* message = curl_multi_info_read(multi_->get(), &left)) {
    if (message->msg != CURLMSG_DONE) continue;
    End(*Transfer::Of(message->easy_handle), message->data.result);
  }
}

void Loop::AbortRunning(const absl::Status& reason) {
  running_.ForEach([&](Transfer& transfer) { transfer.CutShort(reason); });
}

void Loop::LimitWhatIsIdle() {
  const int limit = options_.max_idle_connections;
  if (std::ssize(idle_) > limit) idle_.resize(limit);
  // libcurl's limit counts the connections in use too.
  curl_multi_setopt(multi_->get(), CURLMOPT_MAXCONNECTS,
                    running_count_ + limit);
}

}  // namespace erelong::curl_internal
