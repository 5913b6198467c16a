// Takes a continuation to its executor and its context.

#ifndef ERELONG_FUTURES_INTERNAL_DISPATCH_H_
#define ERELONG_FUTURES_INTERNAL_DISPATCH_H_

#include <source_location>
#include <string_view>
#include <utility>

#include "erelong/base/platform.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/internal/any_future.h"
#include "erelong/futures/internal/membership.h"
#include "erelong/futures/internal/stage.h"

namespace erelong::internal {

// Hears of each stage that runs under a context which names it. Thread-safe.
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

// Attaches `target`, to run on `executor` under the calling thread's context.
// Unless `trigger` is kAlways, `target` is an AnyStage. A trace leaves out a
// target that has no `site`.
void AttachOn(Chain chain, Continuation* target, Trigger trigger,
              Executor&& executor, std::source_location site = {}) noexcept;

// AttachOn(), for a stage, which becomes the end of the chain.
Chain AppendStage(Chain chain, AnyStage* stage, Trigger trigger,
                  Executor&& executor, std::source_location site = {}) noexcept;

Chain JoinCurrentGroup(Source* source);

// The chain of a new source, which the calling thread's group, if any, counts
// and can cancel until it completes.
inline Chain Begin(Source* source) {
  if (CurrentGroup() == nullptr) [[likely]] {
    return Chain::Of(source);
  }
  return JoinCurrentGroup(source);
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_DISPATCH_H_
