// Timeouts that block no thread, and deadlines that flow down a request.
//
//   erelong::Within(CallBackend(), absl::Seconds(1)).Then(send_pool, Send);
//
// A time is an absl::Duration, a std::chrono duration or a Deadline. A timeout
// never fires early, and does not wait for the work: it cancels it and fails.
// Inline stages after a timeout that fires run on the timer's thread.

#ifndef ERELONG_FUTURES_TIMEOUT_H_
#define ERELONG_FUTURES_TIMEOUT_H_

#include <concepts>
#include <source_location>
#include <utility>

#include "erelong/futures/future.h"
#include "erelong/futures/internal/call.h"
#include "erelong/futures/internal/time_context.h"
#include "erelong/futures/internal/timeout_source.h"
#include "erelong/timers/deadline.h"  // IWYU pragma: export
#include "erelong/timers/timer.h"

namespace erelong {

// The result of `future`, or kDeadlineExceeded if `limit` passes first. A
// result that is there already wins, even over a limit of zero.
template <FutureValue T>
Future<T> Within(Future<T> future, TimeLimit limit,
                 std::source_location site = std::source_location::current()) {
  return internal::Access::Wrap<T>(internal::StartTimeout(
      internal::Access::Untyped(future).release(), limit, site));
}

// Within(), but yields `fallback` when this limit passes. Any error of `future`
// passes by, its own timeouts included.
template <FutureValue T, std::convertible_to<T> From = T>
Future<T> WithinOr(
    Future<T> future, TimeLimit limit, From&& fallback,
    std::source_location site = std::source_location::current()) {
  const auto outcome = internal::Outcome::Of<T>(std::forward<From>(fallback));
  return internal::Access::Wrap<T>(internal::StartTimeoutOr(
      internal::Access::Untyped(future).release(), limit, outcome, site));
}

// Succeeds when `future` does, or when `limit` passes.
inline Future<void> WithinOr(
    Future<void> future, TimeLimit limit,
    std::source_location site = std::source_location::current()) {
  return internal::Access::Wrap<void>(internal::StartTimeoutOr(
      internal::Access::Untyped(future).release(), limit, {}, site));
}

// Fails with kDeadlineExceeded when `limit` passes.
template <FutureValue T = void>
Future<T> FailAfter(TimeLimit limit, std::source_location site =
                                         std::source_location::current()) {
  return internal::Access::Wrap<T>(internal::StartTimeout({}, limit, site));
}

// Succeeds when `time` passes. If it is cancelled, it fails at once.
inline Future<void> Sleep(TimeLimit time, std::source_location site =
                                              std::source_location::current()) {
  return internal::Access::Wrap<void>(
      internal::StartTimeoutOr({}, time, {}, site));
}

// The deadline of the running stage or coroutine, or Deadline::Never().
inline Deadline CurrentDeadline() {
  return Deadline::FromNanos(internal::CurrentDeadlineNanos());
}

// Within() around `fn()`, whose work also sees the deadline: Async() and the
// policies do not start after it, and adapters put the rest on the wire. Nested
// deadlines keep the earliest. Stages attached outside `fn` are unaffected.
template <Nullary Fn>
FutureOf<Fn> WithDeadline(
    TimeLimit limit, Fn&& fn,
    std::source_location site = std::source_location::current()) {
  const internal::Span span = internal::SpanWithinCurrentDeadline(limit);
  auto work = internal::CallUnder(internal::NewDeadlineContext(span.end),
                                  std::forward<Fn>(fn));
  return internal::Access::Wrap<internal::ValueOf<FutureOf<Fn>>>(
      internal::StartTimeout(internal::Access::Release(std::move(work)), span,
                             site));
}

// Calls `fn` free of the caller's deadline and cancellation, a scope's
// included. The scope still waits for it. If its future is dropped, the work
// goes on, and an error goes to the handler of unhandled errors.
template <Nullary Fn>
FutureOf<Fn> Shield(Fn&& fn) {
  return internal::Access::Wrap<internal::ValueOf<FutureOf<Fn>>>(
      internal::Shielded(internal::Access::Release(internal::CallUnder(
          internal::NewShieldContext(), std::forward<Fn>(fn)))));
}

// Calls `fn`, whose timeouts and those of its stages use `timer`. If the timer
// is destroyed first, they fail with kUnavailable.
template <Nullary Fn>
FutureOf<Fn> WithTimer(const Timer& timer, Fn&& fn) {
  return internal::CallUnder(internal::NewTimerContext(timer),
                             std::forward<Fn>(fn));
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_TIMEOUT_H_
