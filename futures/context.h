// Typed request values that follow a chain across threads.
//
//   inline constexpr erelong::ContextKey<std::string> kRequestId;
//
//   erelong::WithValue(kRequestId, "r-17", [&] {
//     return Call().Then(pool, [](Reply) { LOG(INFO) << *kRequestId.Get(); });
//   });
//
// A stage sees the values of the code that attached it, and a coroutine those
// of its caller, never those of whoever completes it. Values are immutable, and
// live as long as any work that can see them.

#ifndef ERELONG_FUTURES_CONTEXT_H_
#define ERELONG_FUTURES_CONTEXT_H_

#include <concepts>
#include <memory>
#include <utility>

#include "erelong/base/context.h"
#include "erelong/base/thread_state.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/call.h"

namespace erelong {
namespace internal {

template <typename T>
struct ValueContext final : Context {
  template <typename From>
  ValueContext(const void* key, From&& from)
      : Context(key), value(std::forward<From>(from)) {}

  const T value;
};

}  // namespace internal

// Names a value. Its address is its identity, so define it once, with static
// storage: in a header, as `inline constexpr`.
template <std::destructible T>
class ContextKey {
 public:
  constexpr ContextKey() = default;
  ContextKey(const ContextKey&) = delete;
  ContextKey& operator=(const ContextKey&) = delete;

  // The innermost value, or null. Valid until the running stage returns, or the
  // running coroutine ends.
  const T* Get() const {
    const internal::Context* context = internal::thread_state.context;
    if (context != nullptr) context = context->Find(this);
    if (context == nullptr) return nullptr;
    return &static_cast<const internal::ValueContext<T>*>(context)->value;
  }
};

// Calls `fn`. It, and all the work that it starts, see `value` under `key`.
template <typename T, typename From = T, Nullary Fn>
  requires std::constructible_from<T, From>
FutureOf<Fn> WithValue(const ContextKey<T>& key, From&& value, Fn&& fn) {
  return internal::CallUnder(
      new internal::ValueContext<T>(&key, std::forward<From>(value)),
      std::forward<Fn>(fn));
}

// A context kept for later, to carry it through a callback or a queue that
// knows nothing of futures. It has the values, deadline, scope and timer, and
// that scope counts it as work. Its const methods are thread-safe.
class SavedContext {
 public:
  // The empty context, for work that must outlive the request that starts it.
  SavedContext() = default;

  static SavedContext Current() {
    SavedContext saved;
    saved.context_ = internal::Context::Current();
    return saved;
  }

  // Calls `fn` under this context in place of the caller's.
  template <Nullary Fn>
  FutureOf<Fn> Run(Fn&& fn) const {
    // A copy, since `fn` may destroy this object.
    const std::shared_ptr<const internal::Context> context = context_;
    const internal::ScopedContext scoped(context.get());
    return internal::Call(std::forward<Fn>(fn));
  }

 private:
  std::shared_ptr<const internal::Context> context_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_CONTEXT_H_
