// Lets the coroutines of other libraries await a Future.
//
//   other::Task<int> Count() {
//     absl::StatusOr<Rows> rows = co_await FetchRows();
//     absl::Status saved = co_await erelong::ResumeOn(io_pool, Save(rows));
//     ...
//   }
//
// The wait gives a Result<T>. The coroutine resumes as Finally() would run, in
// the context that it had. Destroying it while it waits cancels the work.
//
// For Boost.Asio's coroutines, see adapters/asio/async_wait.h. An erelong
// coroutine needs only coroutine.h.

#ifndef ERELONG_FUTURES_AWAITABLE_H_
#define ERELONG_FUTURES_AWAITABLE_H_

#include <coroutine>
#include <optional>
#include <source_location>
#include <utility>

#include "erelong/executors/executor.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/interop/suspension.h"

namespace erelong {
namespace internal {

template <typename T>
class [[nodiscard("it does nothing without co_await")]] ExportedAwaiter {
 public:
  ExportedAwaiter(Future<T> future, std::optional<Executor> executor,
                  std::source_location site)
      : suspension_(std::move(Access::Untyped(future)), std::move(executor),
                    site) {}

  bool await_ready() const { return suspension_.ready(); }
  void await_suspend(std::coroutine_handle<> coroutine) {
    suspension_.Begin(coroutine);
  }
  [[nodiscard("look at the status")]] Result<T> await_resume() {
    return suspension_.Take().template TakeResult<T>();
  }

 private:
  Suspension suspension_;
};

}  // namespace internal

// After a wait the coroutine resumes on the executor that it was running on, or
// on DefaultExecutor() if none. A future that is ready does not suspend it.
template <FutureValue T>
internal::ExportedAwaiter<T> operator co_await(Future<T>&& future) {
  return {std::move(future), std::nullopt, std::source_location::current()};
}

// The same, but after a wait it resumes on `executor`.
template <FutureValue T>
internal::ExportedAwaiter<T> ResumeOn(
    Executor executor, Future<T> future,
    std::source_location site = std::source_location::current()) {
  return {std::move(future), std::move(executor), site};
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_AWAITABLE_H_
