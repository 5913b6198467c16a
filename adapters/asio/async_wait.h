// AsyncWait: a Future as an operation of Boost.Asio, for its coroutines and its
// handlers.
//
//   boost::asio::awaitable<void> Session() {
//     absl::StatusOr<Rows> rows =
//         co_await erelong::AsyncWait(FetchRows(), boost::asio::use_awaitable);
//     ...
//   }
//
// The handler gets a Result<T>. It is always posted to its own executor, whose
// context has work until then. A terminal or partial cancellation from Asio
// cancels the future's work, and the handler gets the producer's answer.
// Destroying the context destroys the handler, and cancels the work too.

#ifndef ERELONG_ADAPTERS_ASIO_ASYNC_WAIT_H_
#define ERELONG_ADAPTERS_ASIO_ASYNC_WAIT_H_

#include <source_location>
#include <utility>

#include "boost/asio/async_result.hpp"
#include "erelong/adapters/asio/internal/future_wait.h"
#include "erelong/futures/future.h"

namespace erelong {

template <FutureValue T,
          boost::asio::completion_token_for<void(Result<T>)> Token>
auto AsyncWait(Future<T> future, Token&& token,
               std::source_location site = std::source_location::current()) {
  return boost::asio::async_initiate<Token, void(Result<T>)>(
      [site]<typename Handler>(Handler handler, Future<T> awaited) {
        internal::FutureWait<T, Handler>::Start(std::move(awaited),
                                                std::move(handler), site);
      },
      token, std::move(future));
}

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_ASIO_ASYNC_WAIT_H_
