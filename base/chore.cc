#include "erelong/base/chore.h"

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace erelong::internal {

bool StartChore(std::string_view name, Nanos time, Nanos (*chore)()) {
  const ProcessWideThreads process_wide;
  const absl::StatusOr<Thread> thread = Thread::Start(name, [time, chore] {
    Atomic<uint32_t> silent{0};
    for (Nanos next = time; next != kNever; next = chore()) {
      while (MonotonicNow() < next) WaitWhile(silent, 0, next);
    }
  });
  if (thread.ok()) thread->Detach();
  return thread.ok();
}

}  // namespace erelong::internal
