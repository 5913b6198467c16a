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
#include <memory>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/request/call.h"
#include "erelong/futures/internal/request/deadline_request.h"
#include "erelong/futures/internal/request/loan.h"
#include "erelong/futures/internal/request/request.h"
#include "erelong/futures/internal/request/timeout_source.h"
#include "erelong/timers/deadline.h"  // IWYU pragma: export
#include "erelong/timers/timer.h"

namespace erelong {
namespace internal {

struct TimerPart {
  explicit TimerPart(const Timer& given) : timer(CoreOf(given)) {}

  Binding binding() const { return {&kTimerKey, nullptr}; }
  absl::Status Apply(Request& request) const {
    request.inherited().timer = timer.get();
    return absl::OkStatus();
  }

  const std::shared_ptr<TimerCore> timer;
};

}  // namespace internal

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
  return internal::DeadlineAt(internal::CurrentDeadlineNanos());
}

// The current deadline, less `reserve`. As the limit of a part of a request, it
// keeps that much time back for what follows.
inline Deadline AllBut(absl::Duration reserve) {
  return CurrentDeadline() - reserve;
}

// Within() around `fn()`, whose work also sees the deadline: Async() and the
// policies do not start after it, and adapters put the rest on the wire. Nested
// deadlines keep the earliest. Stages attached outside `fn` are unaffected.
template <Nullary Fn>
FutureOf<Fn> WithDeadline(
    TimeLimit limit, Fn&& fn,
    std::source_location site = std::source_location::current()) {
  return internal::MakeCall<internal::DeadlineRequest>(
      {.site = site}, {limit, site}, std::forward<Fn>(fn));
}

// Calls `fn` free of the caller's deadline and cancellation, a scope's
// included. The scope still waits for it. If its future is dropped, the work
// goes on, and an error goes to the handler of unhandled errors.
template <Nullary Fn>
FutureOf<Fn> Shield(
    Fn&& fn, std::source_location site = std::source_location::current()) {
  const auto start = [&] {
    return internal::Access::Release(internal::MakeCall(
        {.relation = internal::Request::Relation::kShielded, .site = site}, {},
        std::forward<Fn>(fn)));
  };
  return internal::Access::Wrap<internal::ValueOf<FutureOf<Fn>>>(
      internal::StandInForBorrowers(start, site));
}

// Calls `fn`, whose timeouts and those of its stages use `timer`. If the timer
// is destroyed first, they fail with kUnavailable.
template <Nullary Fn>
FutureOf<Fn> WithTimer(
    const Timer& timer, Fn&& fn,
    std::source_location site = std::source_location::current()) {
  return internal::MakeCall<internal::Request, internal::TimerPart>(
      {.site = site}, {}, std::forward<Fn>(fn), timer);
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_TIMEOUT_H_
