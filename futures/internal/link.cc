#include "erelong/futures/internal/link.h"

#include "erelong/executors/internal/task_node.h"

namespace erelong::internal {

void DeferChain(Continuation* next, Flow flow) noexcept {
  RunInline(NewTask([next, flow] { RunChain(next, flow); }));
}

}  // namespace erelong::internal
