#include "erelong/futures/internal/chain/link.h"

#include "erelong/executors/internal/task_node.h"

namespace erelong::internal {

void DeferChain(Continuation* next, Outcome outcome, Source* source) noexcept {
  RunInline(NewTask([=] { RunChain(next, {outcome, source}); }));
}

}  // namespace erelong::internal
