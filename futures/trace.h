// Trace: records each stage's executor, queue wait and run time.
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
#include <string>
#include <utility>

#include "erelong/base/context.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/call.h"

namespace erelong {
namespace internal {
class TraceLog;
}  // namespace internal

struct TraceOptions {
  // Later stages are counted, as "dropped_stages", and not kept.
  size_t max_stages = 1'000'000;
};

class Trace {
 public:
  explicit Trace(TraceOptions options = {});

  // Calls `fn`, and records the stages that it starts, and that those start.
  // The work may outlive the trace.
  template <Nullary Fn>
  FutureOf<Fn> Run(Fn&& fn) const {
    return internal::CallUnder(NewContext(), std::forward<Fn>(fn));
  }

  // The stages that have ended, in the Trace Event format. Each is named for
  // the file and line that attached it, and may appear just after its future is
  // ready.
  std::string ToJson() const;

 private:
  const internal::Context* NewContext() const;

  const std::shared_ptr<internal::TraceLog> log_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_TRACE_H_
