// Futures and functions whose value a policy passes on without knowing its
// type, so that the policies are compiled once and not for every caller.

#ifndef ERELONG_FUTURES_INTERNAL_POLICIES_OPAQUE_H_
#define ERELONG_FUTURES_INTERNAL_POLICIES_OPAQUE_H_

#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "erelong/futures/future.h"

namespace erelong::internal {

// Stands for any value. It cannot be moved or destroyed, so only the operations
// that leave a value alone compile.
struct Opaque {
  Opaque(const Opaque&) = delete;
  virtual ~Opaque() = delete;
};

template <typename T>
Future<Opaque> Erase(Future<T> future) {
  return Access::Wrap<Opaque>(Access::Release(std::move(future)));
}

// `T` is the type that was erased.
template <typename T>
Future<T> Restore(Future<Opaque> future) {
  return Access::Wrap<T>(Access::Release(std::move(future)));
}

// To be called by a stage, which catches what it throws and keeps it alive for
// the sake of a coroutine.
using OpaqueFunction = absl::AnyInvocable<Future<Opaque>()>;

// `Qualified` is how to call it: `Fn&` repeatedly, or `Fn` once.
template <typename Qualified, typename Fn>
OpaqueFunction EraseFunction(Fn&& fn) {
  return [stored = std::forward<Fn>(fn)]() mutable {
    using Returned = std::invoke_result_t<Qualified>;
    if constexpr (IsFuture<Returned>) {
      return Erase(static_cast<Qualified&&>(stored)());
    } else if constexpr (std::is_void_v<Returned>) {
      static_cast<Qualified&&>(stored)();
      return Erase(Ready());
    } else {
      return Erase(Ready(static_cast<Qualified&&>(stored)()));
    }
  };
}

// A call that a policy is asked to make.
struct Job {
  Executor executor;
  OpaqueFunction fn;
  std::source_location site;
};

inline bool HasSucceeded(Future<Opaque>& future) {
  const Chain chain = Access::Untyped(future).get();
  return chain.ready() && chain.Peek().ok();
}

// Observe() on Inline(), for a function that takes only the status and does not
// throw. It is destroyed before the result goes on.
template <typename Fn>
Future<Opaque> ObserveStatus(Future<Opaque> future, Fn fn) {
  struct Body {
    Outcome operator()(Outcome outcome) noexcept {
      fn(outcome.ok() ? absl::OkStatus() : outcome.status());
      return outcome;
    }

    Fn fn;
  };
  if (HasSucceeded(future)) {
    fn(absl::OkStatus());
    return future;
  }
  return Access::Wrap<Opaque>(
      AppendStage(Access::Release(std::move(future)),
                  new Stage<Trigger::kAlways, Body>(std::move(fn), {}),
                  Inline(), {.inert = true}));
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_POLICIES_OPAQUE_H_
