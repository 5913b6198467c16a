// Cancellation to and from std::stop_token.
//
//   std::stop_source stop;
//   erelong::CancelOn(Fetch().Then(pool, Parse), stop.get_token())
//       .Finally(pool, Report);
//   stop.request_stop();  // Cancels Fetch() and Parse. Report still runs.
//
//   erelong::Within(
//       erelong::WithStopToken(pool, [](std::stop_token stop) {
//         return Solve(puzzle, stop);
//       }),
//       absl::Seconds(1));

#ifndef ERELONG_FUTURES_STOP_TOKEN_H_
#define ERELONG_FUTURES_STOP_TOKEN_H_

#include <source_location>
#include <stop_token>
#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/chain/new_source.h"
#include "erelong/futures/internal/interop/stop_links.h"
#include "erelong/futures/peek.h"

namespace erelong {

// `future`, whose work is cancelled with `reason` if a stop is requested before
// it is complete. Cancel hooks run on the thread that requests it. Like
// Future::Cancel(), this waits for the producer's answer.
template <FutureValue T>
Future<T> CancelOn(
    Future<T> future, const std::stop_token& token,
    absl::Status reason = absl::CancelledError("a stop was requested")) {
  if (future.ready() || !token.stop_possible()) return future;
  internal::StopListener listener(internal::Access::Untyped(future).get(),
                                  token, std::move(reason));
  // The stop is for the work, and not for the stages that are added later.
  return internal::Access::Wrap<T>(
      internal::BehindNewSource(internal::Access::Release(
          ObserveStatus(std::move(future), std::move(listener)))));
}

// Calls `fn(token)` on `executor`, as a stage. A stop is requested once its
// result is no longer wanted, whatever cancels it.
template <typename Fn>
  requires TakesValue<Fn, std::stop_token>
FutureOf<Fn, std::stop_token> WithStopToken(
    Executor executor, Fn&& fn,
    std::source_location site = std::source_location::current()) {
  std::stop_source stop;
  const bool borrows = Borrows(fn);
  auto call = [fn = std::forward<Fn>(fn), token = stop.get_token()]() mutable {
    return std::move(fn)(std::move(token));
  };
  return internal::Access::Wrap<void>(internal::StoppingChain(std::move(stop)))
      .Then(std::move(executor), BorrowingIf(borrows, std::move(call)), site);
}

// For a producer: a stop is requested when the promise's cancel hooks run.
template <FutureValue T>
std::stop_token StopTokenOf(const Promise<T>& promise) {
  std::stop_source stop;
  promise.OnCancel([stop]() mutable { stop.request_stop(); });
  return stop.get_token();
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_STOP_TOKEN_H_
