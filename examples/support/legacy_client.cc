#include "examples/support/legacy_client.h"

#include <cerrno>
#include <string>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_format.h"
#include "absl/synchronization/mutex.h"
#include "erelong/executors/default.h"

namespace examples {

int LegacyClient::Get(const std::string& key, OnSuccess on_success,
                      OnError on_error) {
  if (key != "stuck") {
    CHECK_OK(erelong::DefaultExecutor().Execute(
        [=] { key == "greeting" ? on_success("hello") : on_error(ENOENT); }));
  }
  const absl::MutexLock lock(&mutex_);
  ++calls_;
  if (key == "stuck") stuck_[calls_] = std::move(on_error);
  return calls_;
}

void LegacyClient::Abort(int call) {
  absl::ReleasableMutexLock lock(&mutex_);
  auto aborted = stuck_.extract(call);
  if (aborted.empty()) return;
  absl::PrintF("the client aborted call %d\n", call);
  lock.Release();
  aborted.mapped()(ECANCELED);
}

void LegacyClient::WaitUntilNoneIsStuck() {
  auto none_is_stuck = [this] { return stuck_.empty(); };
  const absl::MutexLock lock(&mutex_, absl::Condition(&none_is_stuck));
}

}  // namespace examples
