// What a client's thread does: it starts, pauses and ends transfers.

#ifndef ERELONG_ADAPTERS_CURL_INTERNAL_LOOP_H_
#define ERELONG_ADAPTERS_CURL_INTERNAL_LOOP_H_

#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "curl/curl.h"
#include "erelong/adapters/curl/internal/easy.h"
#include "erelong/adapters/curl/internal/mailbox.h"
#include "erelong/adapters/curl/internal/multi.h"
#include "erelong/adapters/curl/internal/transfer.h"
#include "erelong/adapters/curl/options.h"
#include "erelong/base/intrusive_list.h"

namespace erelong::curl_internal {

// Not thread-safe. The user's stages reach it only through the mailbox, so they
// never re-enter it.
class Loop {
 public:
  static absl::StatusOr<std::unique_ptr<Loop>> Make(HttpClientOptions options);

  const std::shared_ptr<Mailbox>& mailbox() const { return mailbox_; }

  // Returns once the mailbox is closed, and every transfer has been answered.
  void Run();

 private:
  Loop() = default;

  void Attend(Transfer& transfer);
  void AttendToNews();
  void Start(Transfer& transfer);
  absl::Status Add(Transfer& transfer);
  void End(Transfer& transfer, CURLcode result);
  void EndFinished();
  void AbortRunning(const absl::Status& reason);
  void LimitWhatIsIdle();

  HttpClientOptions options_;
  std::shared_ptr<Mailbox> mailbox_;
  std::unique_ptr<Multi> multi_;
  internal::IntrusiveList<Transfer> running_;
  long running_count_ = 0;
  std::vector<Easy> idle_;
  Mailbox::Batch news_;
  // Transfers whose sockets cannot be watched, and why.
  std::vector<std::pair<std::shared_ptr<Transfer>, absl::Status>> unwatched_;
};

}  // namespace erelong::curl_internal

#endif  // ERELONG_ADAPTERS_CURL_INTERNAL_LOOP_H_
