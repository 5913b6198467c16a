// How a trace hears of the stages and coroutines that run under it.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_RECORDER_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_RECORDER_H_

#include <source_location>
#include <string_view>

#include "erelong/base/platform.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/internal/request/request.h"

namespace erelong::internal {

// Thread-safe.
class StageRecorder {
 public:
  struct Record {
    std::source_location site;
    std::string_view executor;
    Nanos queued;
    Nanos started;
    Nanos ended;
  };

  // Called on the thread that ran the stage.
  virtual void Add(const Record& record) noexcept = 0;

 protected:
  ~StageRecorder() = default;
};

// Records its own lifetime as a run, if `request` is traced. That must outlive
// it, and may be null.
class Recording {
 public:
  static bool IsOn(const Request* request, std::source_location site) {
    return request != nullptr && request->recorder() != nullptr &&
           site.line() != 0;
  }

  Recording(const Request* request, std::source_location site,
            const Executor& executor, Nanos queued) {
    if (!IsOn(request, site)) [[likely]] {
      return;
    }
    recorder_ = request->recorder();
    // What an executor refused runs elsewhere.
    const bool there = BackendOf(executor) == thread_state.executor;
    record_ = {.site = site,
               .executor = there ? executor.name() : Inline().name(),
               .queued = queued,
               .started = MonotonicNow(),
               .ended = 0};
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() {
    if (recorder_ == nullptr) return;
    record_.ended = MonotonicNow();
    recorder_->Add(record_);
  }

 private:
  StageRecorder* recorder_ = nullptr;
  StageRecorder::Record record_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_RECORDER_H_
