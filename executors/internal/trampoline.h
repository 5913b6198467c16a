// Keeps work that runs on the calling thread within a bounded stack: past a
// fixed depth, it waits until the outermost frame unwinds.

#ifndef ERELONG_EXECUTORS_INTERNAL_TRAMPOLINE_H_
#define ERELONG_EXECUTORS_INTERNAL_TRAMPOLINE_H_

#include "erelong/base/context.h"
#include "erelong/executors/internal/task_node.h"

namespace erelong::internal {

inline constexpr int kMaxInlineDepth = 32;

struct Trampoline {
  int depth = 0;
  TaskList deferred;
};

extern constinit thread_local Trampoline trampoline;

inline bool StackIsDeep() { return trampoline.depth >= kMaxInlineDepth; }

// Runs the tasks that wait for this thread's stack to unwind. A thread calls it
// before it blocks, since it may be waiting for one of them.
void RunDeferred() noexcept;

// One level of inline work, which does not see the caller's context.
class InlineFrame {
 public:
  InlineFrame() { ++trampoline.depth; }
  ~InlineFrame() {
    if (--trampoline.depth == 0 && !trampoline.deferred.empty()) [[unlikely]] {
      RunDeferred();
    }
  }

 private:
  ScopedContext no_context_{nullptr};
};

// Runs `task` on this thread: now, unless the stack is deep.
void RunInline(TaskNode* task) noexcept;

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_TRAMPOLINE_H_
