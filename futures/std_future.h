// Bridges to and from std::future, for code that has not moved yet.
//
//   erelong::Future<Rows> rows = erelong::FromStdFuture(legacy.Query(sql));
//   std::future<absl::StatusOr<Page>> page = erelong::ToStdFuture(Serve());

#ifndef ERELONG_FUTURES_STD_FUTURE_H_
#define ERELONG_FUTURES_STD_FUTURE_H_

#include <chrono>
#include <future>
#include <memory>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/default.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/interop/polling.h"

namespace erelong {

// Ends the chain, and lets it run: dropping a std::future cancels nothing.
template <FutureValue T>
std::future<Result<T>> ToStdFuture(
    Future<T> future,
    std::source_location site = std::source_location::current()) {
  std::promise<Result<T>> promise;
  std::future<Result<T>> bridged = promise.get_future();
  std::move(future).Finally(
      Inline(),
      BorrowingIf(false,
                  [promise = std::move(promise)](Result<T> result) mutable {
                    promise.set_value(std::move(result));
                  }),
      site);
  return bridged;
}

// What `future` gives, as if a stage had returned or thrown it. A std::future
// has no callback, so the default timer polls it: that holds no thread, and is
// late by an eighth of the wait, between 0.1 and 10 ms. A deferred one runs on
// DefaultExecutor().
//
// A cancellation fails the result at once. It cannot stop the producer, and
// never waits for it as the destructor of a future from std::async() would.
template <typename T>
Future<internal::ValueOf<T>> FromStdFuture(
    std::future<T> future,
    std::source_location site = std::source_location::current()) {
  if (!future.valid()) {
    return absl::InvalidArgumentError(
        "FromStdFuture() needs a valid std::future: this one is empty, or was "
        "consumed");
  }
  const auto shared = std::make_shared<std::future<T>>(std::move(future));
  const auto state = [shared] {
    return shared->wait_for(std::chrono::seconds(0));
  };
  const auto get = [shared] { return shared->get(); };
  if (state() == std::future_status::deferred) {
    return Async(DefaultExecutor(), get, site);
  }
  return internal::PollUntil(
             [state] { return state() == std::future_status::ready; }, site)
      .Then(Inline(), get, site);
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_STD_FUTURE_H_
