#include "erelong/executors/internal/blocking.h"

#include <string_view>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/base/thread_annotations.h"
#include "absl/strings/str_cat.h"
#include "erelong/base/mutex.h"
#include "erelong/base/scoped_lock.h"
#include "erelong/base/thread_state.h"

namespace erelong::internal {
namespace {

constinit Mutex checks_lock;

IntrusiveList<EventLoopCheck>& Checks()
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(checks_lock) {
  static absl::NoDestructor<IntrusiveList<EventLoopCheck>> checks;
  return *checks;
}

absl::Status WouldBlock(std::string_view owner) {
  return absl::FailedPreconditionError(
      absl::StrCat("waiting here would block a thread of ", owner,
                   "; use Then() or co_await"));
}

// A host answers only for its own tasks, not for a Serial's that run in them.
absl::Status CheckTask(const WaitHost* host) {
  const ExecutorBackend* executor = thread_state.executor;
  if (executor != nullptr &&
      (host == nullptr || host->executor() != executor)) {
    return WouldBlock(absl::StrCat("executor \"", executor->name(), "\""));
  }
  if (thread_state.serves_timer &&
      (host == nullptr || thread_state.simulation != nullptr)) {
    return WouldBlock("the timer");
  }
  return absl::OkStatus();
}

}  // namespace

BlockingSection::BlockingSection() : status_(CheckTask(WaitHost::current)) {
  // A simulation waits by running its own tasks, so it needs no other thread.
  if (!status_.ok() || thread_state.simulation != nullptr) return;
  status_ = EventLoopCheck::CheckAll();
  if (!status_.ok() || WaitHost::current == nullptr) return;
  status_ = WaitHost::current->BeginWait();
  if (status_.ok()) host_ = WaitHost::current;
}

BlockingSection::~BlockingSection() {
  if (host_ != nullptr) host_->EndWait();
}

EventLoopCheck::EventLoopCheck(std::string loop,
                               absl::AnyInvocable<bool() const> is_running_here)
    : loop_(std::move(loop)), is_running_here_(std::move(is_running_here)) {
  const ScopedLock lock(checks_lock);
  Checks().PushBack(*this);
}

EventLoopCheck::~EventLoopCheck() {
  const ScopedLock lock(checks_lock);
  Unlink();
}

absl::Status EventLoopCheck::CheckAll() {
  absl::Status status;
  const ScopedLock lock(checks_lock);
  Checks().ForEach([&](const EventLoopCheck& check) {
    if (status.ok() && check.is_running_here_())
      status = WouldBlock(check.loop_);
  });
  return status;
}

}  // namespace erelong::internal
