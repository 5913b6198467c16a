// The thread that runs a client's loop, and owns it.

#ifndef ERELONG_ADAPTERS_CURL_INTERNAL_LOOP_THREAD_H_
#define ERELONG_ADAPTERS_CURL_INTERNAL_LOOP_THREAD_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "erelong/adapters/curl/internal/mailbox.h"
#include "erelong/adapters/curl/options.h"
#include "erelong/base/platform.h"

namespace erelong::curl_internal {

class LoopThread {
 public:
  explicit LoopThread(HttpClientOptions options);

  // Called once. The const methods may be called meanwhile.
  void Stop();

  absl::Status status() const;
  // Null unless the thread has started.
  const std::shared_ptr<Mailbox>& mailbox() const { return mailbox_; }

 private:
  absl::Status Start(HttpClientOptions options);

  const uint32_t generation_;
  std::shared_ptr<Mailbox> mailbox_;
  std::optional<internal::Thread> thread_;
  absl::Status status_;
};

}  // namespace erelong::curl_internal

#endif  // ERELONG_ADAPTERS_CURL_INTERNAL_LOOP_THREAD_H_
