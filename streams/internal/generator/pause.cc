#include "erelong/streams/internal/generator/pause.h"

#include "erelong/executors/internal/task_node.h"

namespace erelong::streams_internal {

void Pause::End(internal::Coroutine& cancelled) {
  cancelled.Unpause(internal::Outcome::Error(cancelled.reason()));
}

void Pause::Withdraw(internal::Cancellation& cancellation) noexcept {
  cancellation.Later(
      internal::NewTask([coroutine = &coroutine_] { End(*coroutine); }));
}

}  // namespace erelong::streams_internal
