#include "erelong/executors/internal/trampoline.h"

namespace erelong::internal {

constinit thread_local Trampoline trampoline;

void RunDeferred() noexcept {
  const ScopedContext no_context(nullptr);
  // The tasks start from a depth of one: not zero, or each would drain the list
  // recursively, and not more, or a deep caller's would be deferred for ever.
  const int depth = std::exchange(trampoline.depth, 1);
  while (TaskNode* task = trampoline.deferred.PopFront()) task->Run();
  trampoline.depth = depth;
}

void RunInline(TaskNode* task) noexcept {
  if (StackIsDeep()) return trampoline.deferred.PushBack(task);
  const InlineFrame frame;
  task->Run();
}

}  // namespace erelong::internal
