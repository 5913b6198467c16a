#include "erelong/executors/error_handler.h"

#include <cstdint>
#include <cstdlib>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/log/absl_log.h"
#include "erelong/base/chore.h"
#include "erelong/base/platform.h"
#include "erelong/base/replaceable.h"
#include "erelong/base/scoped_lock.h"
#include "erelong/base/spin_lock.h"
#include "erelong/executors/internal/guard.h"

namespace erelong {
namespace {

using internal::ScopedLock;

constinit internal::Replaceable<UnhandledErrorHandler> the_handler;

// What keeps the default handler to a few lines a second.
struct LogLimit {
  internal::SpinLock lock;
  internal::Nanos window_end ABSL_GUARDED_BY(lock) = 0;
  int logged_in_window ABSL_GUARDED_BY(lock) = 0;
  int64_t unlogged ABSL_GUARDED_BY(lock) = 0;
  bool counts_at_exit ABSL_GUARDED_BY(lock) = false;
};

constinit LogLimit limit;

void LogCount() {
  ScopedLock lock(limit.lock);
  const int64_t unlogged = std::exchange(limit.unlogged, 0);
  lock.unlock();
  ABSL_LOG_IF(ERROR, unlogged > 0)
      << "erelong: " << unlogged << " more unhandled errors were not logged";
}

// The count comes at `time` or at exit, even if no later error brings it.
void LogCountLater(internal::Nanos time) {
  internal::StartChore("erelong-errors", time, [] {
    LogCount();
    return internal::kNever;
  });
  ScopedLock lock(limit.lock);
  if (std::exchange(limit.counts_at_exit, true)) return;
  lock.unlock();
  std::atexit([] {
    {
      // Destructors that run after this may leave more errors to count.
      const ScopedLock relock(limit.lock);
      limit.counts_at_exit = false;
    }
    LogCount();
  });
}

void Log(const absl::Status& error) {
  constexpr int kLinesPerWindow = 10;
  constexpr internal::Nanos kWindow = 1'000'000'000;
  const internal::Nanos now = internal::MonotonicNow();
  ScopedLock lock(limit.lock);
  if (now >= limit.window_end) {
    limit.window_end = now + kWindow;
    limit.logged_in_window = 0;
  }
  if (limit.logged_in_window == kLinesPerWindow) {
    if (++limit.unlogged > 1) return;
    const internal::Nanos window_end = limit.window_end;
    lock.unlock();
    return LogCountLater(window_end);
  }
  ++limit.logged_in_window;
  lock.unlock();
  LogCount();
  ABSL_LOG(ERROR) << "erelong: unhandled error: " << error;
}

}  // namespace

UnhandledErrorHandler SetUnhandledErrorHandler(UnhandledErrorHandler handler) {
  return the_handler.Exchange(std::move(handler));
}

void ReportUnhandledError(const absl::Status& error) noexcept {
  // Errors that the handler itself causes are logged, so that it cannot loop.
  static constinit thread_local bool in_handler = false;
  if (error.ok()) return;
  const auto handler = in_handler ? nullptr : the_handler.Get();
  if (!handler) return Log(error);
  in_handler = true;
  internal::Guard([&] { (*handler)(error); },
                  [&](const absl::Status& thrown) {
                    Log(error);
                    Log(thrown);
                  });
  in_handler = false;
}

}  // namespace erelong
