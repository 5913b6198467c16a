#include "erelong/executors/error_handler.h"

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_log.h"
#include "erelong/base/chore.h"
#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/executors/internal/guard.h"

namespace erelong {
namespace {

// Where unhandled errors go: to the handler, or else to a rate-limited log.
struct ErrorLog {
  internal::SpinLock lock;
  std::shared_ptr<const UnhandledErrorHandler> handler;
  internal::Nanos window_end = 0;
  int logged_in_window = 0;
  int64_t unlogged = 0;
  bool counts_at_exit = false;
};

ErrorLog& TheErrorLog() {
  static absl::NoDestructor<ErrorLog> log;
  return *log;
}

void LogCount() {
  std::unique_lock lock(TheErrorLog().lock);
  const int64_t unlogged = std::exchange(TheErrorLog().unlogged, 0);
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
  std::unique_lock lock(TheErrorLog().lock);
  if (std::exchange(TheErrorLog().counts_at_exit, true)) return;
  lock.unlock();
  std::atexit([] {
    {
      // Destructors that run after this may leave more errors to count.
      const std::lock_guard relock(TheErrorLog().lock);
      TheErrorLog().counts_at_exit = false;
    }
    LogCount();
  });
}

void Log(const absl::Status& error) {
  constexpr int kLinesPerWindow = 10;
  constexpr internal::Nanos kWindow = 1'000'000'000;
  ErrorLog& log = TheErrorLog();
  const internal::Nanos now = internal::MonotonicNow();
  std::unique_lock lock(log.lock);
  if (now >= log.window_end) {
    log.window_end = now + kWindow;
    log.logged_in_window = 0;
  }
  if (log.logged_in_window == kLinesPerWindow) {
    if (++log.unlogged > 1) return;
    const internal::Nanos window_end = log.window_end;
    lock.unlock();
    return LogCountLater(window_end);
  }
  ++log.logged_in_window;
  lock.unlock();
  LogCount();
  ABSL_LOG(ERROR) << "erelong: unhandled error: " << error;
}

}  // namespace

UnhandledErrorHandler SetUnhandledErrorHandler(UnhandledErrorHandler handler) {
  std::shared_ptr<const UnhandledErrorHandler> other;
  if (handler) {
    other = std::make_shared<UnhandledErrorHandler>(std::move(handler));
  }
  {
    const std::lock_guard lock(TheErrorLog().lock);
    TheErrorLog().handler.swap(other);
  }
  return other ? *other : nullptr;
}

void ReportUnhandledError(const absl::Status& error) noexcept {
  // Errors that the handler itself causes are logged, so that it cannot loop.
  static constinit thread_local bool in_handler = false;
  if (error.ok()) return;
  std::shared_ptr<const UnhandledErrorHandler> handler;
  if (!in_handler) {
    const std::lock_guard lock(TheErrorLog().lock);
    handler = TheErrorLog().handler;
  }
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
