// How a trace hears of the stages, coroutines and promises under it.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_RECORDER_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_RECORDER_H_

#include <cstdint>
#include <source_location>

#include "erelong/executors/executor.h"
#include "erelong/futures/internal/chain/chain.h"
#include "erelong/futures/internal/request/request.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {

// Records *steps*. A step is a wait, and then perhaps a run:
//
//   Begin() --> Arrive() --> Start() --> End()
//
// End() may come at any point. Thread-safe.
class StageRecorder {
 public:
  // Zero stands for none.
  using Step = uint32_t;

  struct Wait {
    Role role;
    std::source_location site;
    // The stage or coroutine that waits, or null for a promise.
    const Continuation* waiter = nullptr;
    // What it waits for, or nothing. It is not attached yet.
    Chain awaited = {};
    // The same coroutine's last step.
    Step previous = 0;
  };

  virtual Step Begin(const Wait& wait) noexcept = 0;
  // What it waited for is there, and it goes to its executor.
  virtual void Arrive(Step step) noexcept = 0;
  // Called on the thread that runs it, as End() then is.
  virtual void Start(Step step, const Executor& executor) noexcept = 0;
  // Only the first call counts.
  virtual void End(Step step) noexcept = 0;

 protected:
  ~StageRecorder() = default;
};

// One step, if its request is traced. The later methods take that request's
// member.
class Recording {
 public:
  // `request` may be null.
  template <typename Describe>
  void Begin(const Request* request, Describe describe) {
    if (request == nullptr) return;
    if (StageRecorder* recorder = request->recorder()) [[unlikely]] {
      StageRecorder::Wait wait = describe();
      wait.previous = step_;
      step_ = recorder->Begin(wait);
    }
  }

  void Arrive(const Member& member) const {
    if (step_ != 0) [[unlikely]] {
      RecorderOf(member)->Arrive(step_);
    }
  }

  void Start(const Member& member, const Executor& executor) const {
    if (step_ != 0) [[unlikely]] {
      RecorderOf(member)->Start(step_, executor);
    }
  }

  void End(const Member& member) const {
    if (step_ != 0) [[unlikely]] {
      RecorderOf(member)->End(step_);
    }
  }

 private:
  static StageRecorder* RecorderOf(const Member& member) {
    return static_cast<const Request*>(member.roster())->recorder();
  }

  StageRecorder::Step step_ = 0;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_RECORDER_H_
