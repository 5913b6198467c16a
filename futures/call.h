// Building blocks for a policy: ways to call a function that a user gave.
//
//   template <erelong::Nullary Fn>
//   erelong::FutureOf<Fn> Counted(Gauge& gauge, Fn&& fn) {
//     return erelong::KeepUntilEnded(gauge.Increment(), std::forward<Fn>(fn));
//   }
//
// Each calls `fn()` before it returns, as a stage would: what `fn` returns or
// throws becomes a future, and `fn` lives until that future is complete.

#ifndef ERELONG_FUTURES_CALL_H_
#define ERELONG_FUTURES_CALL_H_

#include <concepts>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/context.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/executor.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/chain/site.h"
#include "erelong/futures/internal/request/call.h"
#include "erelong/futures/internal/request/enclosing_requests.h"

namespace erelong {

template <Nullary Fn>
FutureOf<Fn> CallAsStage(
    Fn&& fn, std::source_location site = std::source_location::current()) {
  return internal::MakeCall({.site = site}, {}, std::forward<Fn>(fn));
}

// `error`, with the caller's file and line after its message, as in erelong's
// own errors. It keeps its code and its payloads.
inline absl::Status ErrorAt(std::source_location site, absl::Status error) {
  return internal::At(site, std::move(error));
}

// Where a coroutine that started here would resume, or Inline() if that would
// be the default executor.
inline Executor CurrentExecutor() {
  const internal::Frame* frame = internal::CurrentFrame();
  return frame != nullptr && frame->home != nullptr
             ? *frame->home
             : internal::HandleTo(internal::thread_state.executor);
}

// For a call that was put off: coroutines that `fn` starts resume on `home`, an
// earlier CurrentExecutor(), and not where `fn` happens to be called.
template <Nullary Fn>
FutureOf<Fn> CallFrom(
    const Executor& home, Fn&& fn,
    std::source_location site = std::source_location::current()) {
  return internal::MakeCall({.home = &home, .site = site}, {},
                            std::forward<Fn>(fn));
}

// Async(), for a call that was put off: on Inline(), it is CallFrom(home).
template <Nullary Fn>
FutureOf<Fn> AsyncFrom(
    const Executor& home, Executor executor, Fn&& fn,
    std::source_location site = std::source_location::current()) {
  const bool borrows = Borrows(fn);
  auto call = [home = executor == Inline() ? home : executor,
               fn = std::forward<Fn>(fn),
               site]() mutable { return CallFrom(home, std::move(fn), site); };
  return Async(std::move(executor), BorrowingIf(borrows, std::move(call)),
               site);
}

// Async(), for a `start` that only hands a function on to another of these
// calls or to WithDeadline(). On Inline() it then needs no stage of its own, so
// `start` may be destroyed as soon as it returns.
template <Nullary Start>
  requires std::same_as<std::invoke_result_t<Start>, FutureOf<Start>>
FutureOf<Start> AsyncOrNow(
    Executor executor, Start start,
    std::source_location site = std::source_location::current()) {
  if (executor != Inline() || internal::StackIsDeep() ||
      !internal::CurrentCancelReason().ok() ||
      !internal::CheckDeadline().ok()) {
    return Async(std::move(executor), std::move(start), site);
  }
  const internal::Context* const caller = internal::thread_state.context;
  const internal::InlineFrame nested;
  const internal::ScopedContext restored(caller);
  return std::move(start)();
}

// Keeps `object` until the future of `fn` is complete, and all that `fn` gave
// up on has really ended, as after a timeout or a race, also inside a Scope.
// Work that is detached or shielded may be meant to run for ever, and does not
// count. If nothing is left, `object` is destroyed before the consumer hears.
template <std::move_constructible Object, Nullary Fn>
FutureOf<Fn> KeepUntilEnded(
    Object object, Fn&& fn,
    std::source_location site = std::source_location::current()) {
  struct Keeping {
    decltype(auto) operator()() { return std::move(fn)(); }

    Object object;
    std::decay_t<Fn> fn;
    bool erelong_borrows = Borrows(fn);
  };
  return internal::MakeCall<internal::KeepingRequest>(
      {.site = site}, {}, Keeping{std::move(object), std::forward<Fn>(fn)});
}

// kDeadlineExceeded if the current deadline has passed, and else OK.
inline absl::Status CheckDeadline(
    std::source_location site = std::source_location::current()) {
  return internal::CheckDeadline(site);
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_CALL_H_
