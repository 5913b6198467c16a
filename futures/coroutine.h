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
// It can await what any coroutine can, such as another library's task, and
// comes back in the same way. A cancellation does not cut that wait short.
//
// A cancelled coroutine still resumes. What it awaits, then or later, is
// cancelled unless it is shielded. If it goes on from 32 such waits, it is
// ended at the next, and that is reported.
//
// `co_return` takes a T, an absl::StatusOr<T> or an error. A Future<void> ends
// with a plain `co_return`, and fails with `co_await Try(status)`. Work that it
// starts may use its locals: see borrow.h.

#ifndef ERELONG_FUTURES_COROUTINE_H_
#define ERELONG_FUTURES_COROUTINE_H_

#include <coroutine>
#include <memory>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/request/borrows.h"
#include "erelong/futures/internal/request/coroutine.h"
#include "erelong/futures/internal/request/coroutine_promise.h"
#include "erelong/futures/timeout.h"

template <typename T, typename... Args>
struct std::coroutine_traits<erelong::Future<T>, Args...> {
  using promise_type = erelong::internal::CoroutinePromise<T, Args...>;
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

// `co_await AtExit(fn)` has `fn()` called when the coroutine has ended, however
// that comes about, and the last one given first. It is shielded, and may
// return a future, which the coroutine's own waits for. Its error replaces a
// value, and is otherwise reported. The locals are gone by then, so `fn` owns
// what it uses.
template <Nullary Fn>
internal::ExitAwaiter AtExit(
    Fn fn, std::source_location site = std::source_location::current()) {
  static_assert(!internal::kIsView<Fn>,
                "AtExit() calls its function after the coroutine's locals are "
                "gone, so it must capture by value");
  if (internal::kSeesCaptures && internal::MayBorrow(fn)) {
    return {nullptr, absl::InvalidArgumentError(
                         "the function of AtExit() captures by reference, and "
                         "would be called after the locals are gone")};
  }
  class Shielded final : public internal::Cleanup {
   public:
    Shielded(Fn given, std::source_location where)
        : fn_(std::move(given)), site_(where) {}

    internal::Chain Start() noexcept override {
      return internal::Access::Release(Shield(std::move(fn_), site_));
    }

   private:
    Fn fn_;
    std::source_location site_;
  };
  return {std::make_unique<Shielded>(std::move(fn), site), absl::OkStatus()};
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_COROUTINE_H_
