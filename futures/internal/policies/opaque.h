// Futures and functions whose value a policy passes on without knowing its
// type, so that the policies are compiled once and not for every caller.

#ifndef ERELONG_FUTURES_INTERNAL_POLICIES_OPAQUE_H_
#define ERELONG_FUTURES_INTERNAL_POLICIES_OPAQUE_H_

#include <functional>
#include <source_location>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/call.h"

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

// Must outlive the futures that it returns, since they may be its coroutines.
using OpaqueFunction = absl::AnyInvocable<Future<Opaque>()>;

template <typename Fn>
OpaqueFunction EraseRepeatable(Fn fn) {
  return [fn = std::move(fn)]() mutable { return Erase(Call(std::ref(fn))); };
}

template <typename Fn>
OpaqueFunction EraseOneShot(Fn&& fn) {
  return [fn = std::forward<Fn>(fn)]() mutable {
    return Erase(Call(std::move(fn)));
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
  return chain.ready() && chain.tail()->outcome().ok();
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
  return Access::Wrap<Opaque>(AppendStage(
      Access::Release(std::move(future)),
      new Stage<Trigger::kAlways, Body>(std::in_place, std::move(fn)),
      Trigger::kAlways, Inline()));
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_POLICIES_OPAQUE_H_
