// Coroutines: code that reads like the blocking version, and holds no thread.
//
//   erelong::Future<Page> Serve(Request request) {
//     User user = co_await erelong::Try(FetchUser(request));
//     absl::StatusOr<Ads> ads = co_await erelong::Within(FetchAds(user), 50ms);
//     co_await erelong::SwitchTo(render_pool);
//     co_return Render(user, ads);
//   }
//
// Any function that returns a Future<T> may be a coroutine. It starts at once,
// under its caller's context and deadline. After a wait it resumes on the
// executor that it started on, or on DefaultExecutor() if none, until
// SwitchTo() moves it. If that executor is shut down it resumes inline, and the
// wait gives kUnavailable.
//
// A cancelled coroutine still resumes. What it awaits, then or later, is
// cancelled unless it is shielded.
//
// `co_return` takes a T, an absl::StatusOr<T> or an error. A Future<void> ends
// with a plain `co_return`, and fails with `co_await Try(status)`. Take
// parameters by value: a reference may dangle after the first wait.
//
// g++ 12 miscompiles a statement that holds both a co_await and a lambda which
// captures an object by value, or a braced aggregate. Name the future first.

#ifndef ERELONG_FUTURES_COROUTINE_H_
#define ERELONG_FUTURES_COROUTINE_H_

#include <coroutine>
#include <source_location>
#include <utility>

#include "erelong/executors/executor.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/coroutine_state.h"

template <typename T, typename... Args>
struct std::coroutine_traits<erelong::Future<T>, Args...> {
  using promise_type = erelong::internal::CoroutinePromise<T>;
};

namespace erelong {

// `co_await Try(future)` gives the value, or ends the coroutine with the error.
template <FutureValue T>
internal::FutureAwaiter<T, true> Try(
    Future<T> future,
    std::source_location site = std::source_location::current()) {
  return {std::move(future), site};
}

// The same for an absl::Status or absl::StatusOr<T>.
template <internal::IsResult R>
internal::FutureAwaiter<internal::ValueOf<R>, true> Try(R&& result) {
  return Try(Ready(std::forward<R>(result)));
}

// `co_await SwitchTo(executor)` moves the coroutine there, now and after later
// waits. It gives a Status: kUnavailable if the executor is shut down.
inline internal::SwitchAwaiter SwitchTo(
    Executor executor,
    std::source_location site = std::source_location::current()) {
  return {std::move(executor), site};
}

// `co_await CancelReason()` gives why the coroutine was cancelled, or OK. It
// does not suspend.
inline internal::CancelReasonAwaiter CancelReason() { return {}; }

}  // namespace erelong

#endif  // ERELONG_FUTURES_COROUTINE_H_
