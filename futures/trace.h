// Trace: records what each stage waited for, and where and how long it ran.
//
//   erelong::Trace trace;
//   trace.Run([&] { return Serve(request); }).Detach();
//   ...
//   std::ofstream("trace.json") << trace.ToJson();  // Open it in Perfetto.
//
// Only work started under Run() is recorded, so a service can trace a sample of
// its requests, and the others pay nothing. Thread-safe.

#ifndef ERELONG_FUTURES_TRACE_H_
#define ERELONG_FUTURES_TRACE_H_

#include <cstddef>
#include <memory>
#include <source_location>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/request/call.h"

namespace erelong {
namespace internal {

class TraceLog;

struct TracePart {
  explicit TracePart(std::shared_ptr<TraceLog> given) : log(std::move(given)) {}

  Binding binding() const { return {&kRecorderKey, nullptr}; }
  absl::Status Apply(Request& request) const;

  const std::shared_ptr<TraceLog> log;
};

}  // namespace internal

struct TraceOptions {
  // Each stage, promise and suspension of a coroutine counts as one. Later ones
  // are counted, as "dropped_stages", and not kept.
  size_t max_stages = 1'000'000;
};

class Trace {
 public:
  explicit Trace(TraceOptions options = {});

  // Calls `fn`, and records the stages that it starts, and that those start.
  // The work may outlive the trace.
  template <Nullary Fn>
  FutureOf<Fn> Run(Fn&& fn, std::source_location site =
                                std::source_location::current()) const {
    return internal::MakeCall<internal::Request, internal::TracePart>(
        {.site = site}, {}, std::forward<Fn>(fn), log_);
  }

  // The waits and runs so far, and the links between the runs, in the Trace
  // Event format. Each is named for its file and line. A run may end just after
  // its future is ready.
  std::string ToJson() const;

 private:
  const std::shared_ptr<internal::TraceLog> log_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_TRACE_H_
