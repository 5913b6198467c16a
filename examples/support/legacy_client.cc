#include "examples/support/legacy_client.h"

#include <cerrno>
#include <mutex>
#include <string>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_format.h"
#include "erelong/executors/default.h"

namespace examples {

int LegacyClient::Get(const std::string& key, OnSuccess on_success,
                      OnError on_error) {
  if (key != "stuck") {
    CHECK_OK(erelong::DefaultExecutor().Execute(
        [=] { key == "greeting" ? on_success("hello") : on_error(ENOENT); }));
  }
  const std::lock_guard lock(mutex_);
  ++calls_;
  if (key == "stuck") stuck_[calls_] = std::move(on_error);
  return calls_;
}

void LegacyClient::Abort(int call) {
  std::unique_lock lock(mutex_);
  auto aborted = stuck_.extract(call);
  if (aborted.empty()) return;
  absl::PrintF("the client aborted call %d\n", call);
  aborted_.notify_all();
  lock.unlock();
  aborted.mapped()(ECANCELED);
}

void LegacyClient::WaitUntilNoneIsStuck() {
  std::unique_lock lock(mutex_);
  aborted_.wait(lock, [this] { return stuck_.empty(); });
}

}  // namespace examples
