#include "erelong/adapters/curl/internal/loop_thread.h"

#include <pthread.h>

#include <csignal>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "erelong/adapters/curl/internal/loop.h"
#include "erelong/base/fork.h"
#include "erelong/executors/internal/blocking.h"
#include "erelong/executors/refusal.h"

namespace erelong::curl_internal {
namespace {

constinit thread_local bool serves_a_client = false;

void Serve(std::unique_ptr<Loop> loop) {
  serves_a_client = true;
  // With CURLOPT_NOSIGNAL, a TLS library's write to a closed socket can raise
  // it. Without that option, libcurl would change the whole process's handler.
  sigset_t pipe;
  sigemptyset(&pipe);
  sigaddset(&pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &pipe, nullptr);
  loop->Run();
}

}  // namespace

LoopThread::LoopThread(HttpClientOptions options)
    : generation_(internal::WatchForFork()) {
  status_ = Start(std::move(options));
}

absl::Status LoopThread::Start(HttpClientOptions options) {
  static const absl::NoDestructor<internal::EventLoopCheck> no_waits(
      "an HttpClient", [] { return serves_a_client; });
  absl::StatusOr<std::unique_ptr<Loop>> loop = Loop::Make(std::move(options));
  if (!loop.ok()) return loop.status();
  std::shared_ptr<Mailbox> mailbox = (*loop)->mailbox();
  const absl::StatusOr<internal::Thread> thread = internal::Thread::Start(
      "erelong-curl",
      [loop = *std::move(loop)]() mutable { Serve(std::move(loop)); });
  if (!thread.ok()) return internal::AsRefusal(thread.status());
  mailbox_ = std::move(mailbox);
  thread_ = *thread;
  return absl::OkStatus();
}

void LoopThread::Stop() {
  if (!status().ok()) return;
  mailbox_->Close();
  // Two clients' threads could otherwise wait for each other.
  if (serves_a_client) {
    thread_->Detach();
  } else {
    thread_->Join();
  }
}

absl::Status LoopThread::status() const {
  if (generation_ == internal::fork_generation) return status_;
  return absl::FailedPreconditionError(
      absl::StrCat("HttpClient: ", internal::ForkedError().message()));
}

}  // namespace erelong::curl_internal
