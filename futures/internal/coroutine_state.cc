#include "erelong/futures/internal/coroutine_state.h"

#include "erelong/base/thread_state.h"
#include "erelong/executors/default.h"
#include "erelong/executors/internal/guard.h"

namespace erelong::internal {

Coroutine::Coroutine() {
  if (thread_state.executor != nullptr)
    executor_.emplace(thread_state.executor);
}

void Coroutine::unhandled_exception() noexcept {
#ifdef __cpp_exceptions
  // A destructor may throw after co_return has left its result.
  std::exchange(outcome, Outcome::Error(CaughtException())).Report();
#endif
}

void Coroutine::Await(Chain chain, bool ends_on_failure,
                      std::source_location site) noexcept {
  if (ends_on_failure && chain.ready() && !chain.tail()->outcome().ok()) {
    outcome = chain.Take();
    return End();
  }
  ends_on_failure_ = ends_on_failure;
  if (!executor_) executor_ = DefaultExecutor();
  source_->Follow(chain.source());
  AttachOn(chain, this, Trigger::kAlways, Executor(*executor_), site);
}

Continuation* Coroutine::Run(Flow& flow) noexcept {
  QuietIfCancelled(flow);
  source_->Unfollow(flow);
  outcome = flow.outcome;
  if (ends_on_failure_ && !outcome.ok()) {
    End();
  } else {
    frame_.resume();
  }
  return nullptr;
}

void Coroutine::End() noexcept {
  Source* const source = source_;
  const Outcome result = outcome;
  frame_.destroy();
  source->Complete(result);
}

}  // namespace erelong::internal
