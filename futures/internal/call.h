#ifndef ERELONG_FUTURES_INTERNAL_CALL_H_
#define ERELONG_FUTURES_INTERNAL_CALL_H_

#include <utility>

#include "erelong/base/context.h"
#include "erelong/futures/future.h"

namespace erelong::internal {

// Calls `fn` before it returns, as a stage would: what `fn` returns or throws
// becomes a future, and a coroutine lambda keeps its captures.
template <typename Fn>
FutureOf<Fn> Call(Fn&& fn) {
  using T = ValueOf<FutureOf<Fn>>;
  auto* stage = new Stage<Trigger::kAlways, BodyOf<T, ValueArgument<void>, Fn>>(
      std::in_place, std::forward<Fn>(fn));
  const Chain chain = Chain::Of(new Source, stage);
  Flow flow = {Outcome(), chain.source()};
  // Not through RunChain(), which would hide the context and might defer.
  for (Continuation* next = stage; next != nullptr;) next = next->Run(flow);
  return Access::Wrap<T>(chain);
}

// Call(), under `context`, whose one reference it takes.
template <typename Fn>
FutureOf<Fn> CallUnder(const Context* context, Fn&& fn) {
  const Context::Ref owned(context);
  const ScopedContext scoped(context);
  return Call(std::forward<Fn>(fn));
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CALL_H_
