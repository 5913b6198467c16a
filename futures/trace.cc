#include "erelong/futures/trace.h"

#include <unistd.h>

#include <source_location>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "erelong/base/platform.h"
#include "erelong/futures/internal/chain/site.h"
#include "erelong/futures/internal/request/async_stack.h"
#include "erelong/futures/internal/request/trace_log.h"

namespace erelong {
namespace internal {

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

// Turns steps into events, one to a line.
class EventWriter {
 public:
  using Step = TraceLog::Step;
  using Record = TraceLog::Record;

  explicit EventWriter(std::vector<Record> records)
      : records_(std::move(records)), results_(records_.size()) {}

  void WriteTo(std::string& json) {
    FindResults();
    for (Step step = 1; step < records_.size(); ++step) {
      const Record& record = records_[step];
      if (!IsKnown(record.site)) continue;
      WriteWait(step, json);
      if (record.started != 0) WriteRun(record, json);
    }
    // After the slices, to which a reader binds them.
    for (Step step = 1; step < records_.size(); ++step) {
      if (!IsDrawn(step)) continue;
      const Record& record = records_[step];
      const Step awaited = results_[record.awaited];
      const Step earlier = record.previous != 0 ? record.previous
                           : awaited == 0       ? record.starter
                                                : 0;
      WriteLink(awaited, step, json);
      WriteLink(earlier, step, json);
    }
  }

 private:
  bool IsDrawn(Step step) const {
    return step != 0 && records_[step].started != 0 &&
           IsKnown(records_[step].site);
  }

  // A coroutine's result comes from its last run. That of a stage which was
  // skipped, or is erelong's own, comes from what that waited for.
  void FindResults() {
    for (Step step = records_.size() - 1; step > 0; --step) {
      if (results_[step] == 0 && IsDrawn(step)) results_[step] = step;
      if (const Step previous = records_[step].previous)
        results_[previous] = results_[step];
    }
    for (Step step = 1; step < records_.size(); ++step) {
      if (results_[step] == 0)
        results_[step] = results_[records_[step].awaited];
    }
  }

  // All but the closing brace.
  void Open(char phase, std::string_view name, pid_t thread, Nanos time,
            std::string& json) const {
    absl::StrAppendFormat(
        &json, R"(%s{"ph":"%c","name":"%s","pid":%d,"tid":%d,"ts":%.3f)",
        json.back() == '[' ? "\n" : ",\n", phase, name, process_, thread,
        Micros(time));
  }

  void WriteWait(Step step, std::string& json) const {
    const Record& record = records_[step];
    const std::string name = absl::StrCat(NameOf(record.role), " waits at ",
                                          Escaped(Where(record.site)));
    const auto write = [&](char phase, Nanos time) {
      Open(phase, name, record.waiting_thread, time, json);
      absl::StrAppend(&json, R"(,"cat":"wait","id":)", step, "}");
    };
    write('b', record.began);
    if (const Nanos end = record.started != 0 ? record.started : record.ended)
      write('e', end);
  }

  void WriteRun(const Record& record, std::string& json) const {
    // One that is still running has a beginning and no end.
    Open(record.ended != 0 ? 'X' : 'B', Escaped(Where(record.site)),
         record.running_thread, record.started, json);
    if (record.ended != 0) {
      absl::StrAppendFormat(&json, R"(,"dur":%.3f)",
                            Micros(record.ended - record.started));
    }
    absl::StrAppendFormat(
        &json, R"(,"args":{"executor":"%s","queue_wait_us":%.3f}})",
        Escaped(*record.executor),
        Micros(record.arrived != 0 ? record.started - record.arrived : 0));
  }

  void WriteLink(Step from, Step to, std::string& json) {
    // A run that began later gave nothing: its work was given up on.
    if (!IsDrawn(from) || records_[from].started > records_[to].started) return;
    ++links_;
    for (const Step step : {from, to}) {
      Open(step == from ? 's' : 'f', "next", records_[step].running_thread,
           records_[step].started, json);
      absl::StrAppend(&json, R"(,"cat":"link","bp":"e","id":)", links_, "}");
    }
  }

  const pid_t process_ = getpid();
  const std::vector<Record> records_;
  std::vector<Step> results_;  // The run that made the result of each step.
  size_t links_ = 0;
};

}  // namespace
}  // namespace internal

Trace::Trace(TraceOptions options)
    : log_(std::make_shared<internal::TraceLog>(options.max_stages)) {}

std::string Trace::ToJson() const {
  std::string json = absl::StrFormat(
      R"({"otherData":{"dropped_stages":%d},"traceEvents":[)", log_->dropped());
  internal::EventWriter(log_->Copy()).WriteTo(json);
  return json += "\n]}\n";
}

}  // namespace erelong
