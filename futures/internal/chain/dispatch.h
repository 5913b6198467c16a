// Takes a continuation to its executor and its request.
//
// A dispatch is a node apart from its stage for two reasons. An inline stage
// outside a request needs none, and so stays small. And a stage that is
// cancelled in a queue is freed whole, while only its dispatch stays behind.

#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_DISPATCH_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_DISPATCH_H_

#include <source_location>
#include <utility>

#include "erelong/executors/executor.h"
#include "erelong/futures/internal/chain/any_future.h"
#include "erelong/futures/internal/chain/stage.h"

namespace erelong::internal {

struct Route {
  // Unless this is kAlways, the target is an AnyStage.
  Trigger trigger = Trigger::kAlways;
  // Whether the target's function may refer to a coroutine's locals.
  bool borrows = false;
  // The target runs none of the user's code.
  bool inert = false;
  // No future is left of the chain.
  bool last = false;
  // A trace or a dump leaves out a target that has none.
  std::source_location site = {};
};

// Attaches `target`, to run on `executor` as part of the calling code's
// request.
void AttachOn(Chain chain, Continuation* target, Executor&& executor,
              Route route) noexcept;

// AttachOn(), for a stage, which becomes the end of the chain.
Chain AppendStage(Chain chain, AnyStage* stage, Executor&& executor,
                  Route route) noexcept;

// Ends `chain` in `sink`, and lets it run.
void DetachChain(Chain chain, Continuation* sink) noexcept;

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_DISPATCH_H_
