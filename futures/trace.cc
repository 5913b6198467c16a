#include "erelong/futures/trace.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <deque>
#include <mutex>
#include <source_location>
#include <string_view>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/futures/internal/request/recorder.h"

namespace erelong {
namespace internal {

class TraceLog final : public StageRecorder {
 public:
  struct Event {
    std::source_location site;
    std::string executor;
    pid_t thread;
    Nanos queued;
    Nanos started;
    Nanos ended;
  };

  struct Size {
    size_t kept;
    size_t dropped;
  };

  explicit TraceLog(size_t capacity) : capacity_(capacity) {}

  void Add(const Record& record) noexcept override {
    Event event = {record.site,
                   std::string(record.executor),
                   static_cast<pid_t>(syscall(SYS_gettid)),
                   record.queued,
                   record.started,
                   record.ended};
    const std::lock_guard lock(lock_);
    if (events_.size() < capacity_) {
      events_.push_back(std::move(event));
    } else {
      ++dropped_;
    }
  }

  Size size() const {
    const std::lock_guard lock(lock_);
    return {events_.size(), dropped_};
  }

  // A deque never moves its elements, so the reader needs no lock.
  const Event& at(size_t index) const {
    const std::lock_guard lock(lock_);
    return events_[index];
  }

 private:
  const size_t capacity_;
  mutable SpinLock lock_;
  std::deque<Event> events_;
  size_t dropped_ = 0;
};

absl::Status TracePart::Apply(Request& request) const {
  request.inherited().recorder = log.get();
  return absl::OkStatus();
}

namespace {

// JSON's escapes are C's, but for \x and \'.
std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(
      absl::Utf8SafeCHexEscape(text),
      {{R"(\\)", R"(\\)"}, {R"(\x)", R"(\u00)"}, {R"(\')", "'"}});
}

double Micros(Nanos time) { return static_cast<double>(time) / 1e3; }

}  // namespace
}  // namespace internal

Trace::Trace(TraceOptions options)
    : log_(std::make_shared<internal::TraceLog>(options.max_stages)) {}

std::string Trace::ToJson() const {
  using internal::Escaped;
  using internal::Micros;
  const auto [kept, dropped] = log_->size();
  const pid_t process = getpid();
  std::string json = absl::StrFormat(
      R"({"otherData":{"dropped_stages":%d},"traceEvents":[)", dropped);
  for (size_t i = 0; i < kept; ++i) {
    const internal::TraceLog::Event& event = log_->at(i);
    absl::StrAppendFormat(
        &json,
        R"(%s{"ph":"X","name":"%s:%d","pid":%d,"tid":%d,"ts":%.3f,"dur":%.3f,)"
        R"("args":{"executor":"%s","queue_wait_us":%.3f}})",
        i == 0 ? "\n" : ",\n", Escaped(event.site.file_name()),
        event.site.line(), process, event.thread, Micros(event.started),
        Micros(event.ended - event.started), Escaped(event.executor),
        Micros(event.started - event.queued));
  }
  return json += "\n]}\n";
}

}  // namespace erelong
