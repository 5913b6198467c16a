// UseFuture: a completion token that makes any Asio operation return a Future.
//
//   erelong::Future<size_t> read =
//       socket.async_read_some(buffer, erelong::UseFuture(strand));
//
// A leading error_code, exception_ptr or absl::Status among the handler's
// arguments becomes the status (see status.h). The rest become the value: void,
// one, or a tuple. Signatures with different values give a std::variant.
//
// The operation starts at once, unless the current deadline has passed. Its
// handlers run on the given executor, which must be the strand, or the context
// with one thread, that guards the socket. Cancelling the future, from any
// thread, cancels the operation there, and the future fails with the reason.
//
// The socket and the buffers must live until the operation ends, which is when
// its own future is ready. A coroutine that gives up on it waits for that, and
// from Within() it gets any bytes that were read meanwhile. A result that
// nobody takes goes to the handler of unhandled errors.

#ifndef ERELONG_ADAPTERS_ASIO_USE_FUTURE_H_
#define ERELONG_ADAPTERS_ASIO_USE_FUTURE_H_

#include <memory>
#include <source_location>
#include <utility>

#include "absl/status/statusor.h"
#include "boost/asio/any_io_executor.hpp"
#include "boost/asio/async_result.hpp"
#include "erelong/adapters/asio/executor.h"  // IWYU pragma: export
#include "erelong/adapters/asio/internal/handler.h"
#include "erelong/adapters/asio/internal/operation.h"
#include "erelong/adapters/asio/status.h"  // IWYU pragma: export
#include "erelong/futures/future.h"
#include "erelong/futures/internal/request/loan.h"
#include "erelong/timers/deadline.h"

namespace erelong {

class UseFuture {
 public:
  // When `limit` has passed since an operation began, it is cancelled. Its
  // future waits for it to end, and then fails with kDeadlineExceeded.
  explicit UseFuture(
      const AsioExecutor& executor, TimeLimit limit = Deadline::Never(),
      std::source_location site = std::source_location::current())
      : executor_(executor), limit_(limit), site_(site) {}

 private:
  template <typename Token, BOOST_ASIO_COMPLETION_SIGNATURE... Signatures>
  friend class boost::asio::async_result;

  // Calls `initiate(handler)`.
  template <typename Handler, typename T = typename Handler::Value,
            typename Initiate>
  Future<T> Start(Initiate initiate) const {
    const Deadline deadline = Deadline::After(limit_);
    const auto operation = std::make_shared<internal::AsioOperation>(executor_);
    absl::StatusOr<boost::asio::any_io_executor> executor =
        operation->Admit(deadline);
    if (!executor.ok()) return Failed<T>(std::move(executor).status());

    auto [promise, future] = MakePromise<T>(site_);
    initiate(Handler({*std::move(executor), operation}, promise));
    // Only now, so that no signal overlaps the initiation.
    promise.OnCancel([operation](absl::Status reason) {
      operation->Abort(std::move(reason));
    });
    if (deadline != Deadline::Never()) {
      // The hook only owns the alarm, which so ends with the operation.
      promise.OnCancel([alarm = operation->AbortAt(deadline, site_)] {});
    }
    return internal::Access::Wrap<T>(internal::AsBorrower(
        internal::Access::Release(std::move(future)), site_, /*patient=*/true));
  }

  AsioExecutor executor_;
  TimeLimit limit_;
  std::source_location site_;
};

}  // namespace erelong

template <BOOST_ASIO_COMPLETION_SIGNATURE... Signatures>
  requires requires {
    typename erelong::internal::AsioHandlerFor<Signatures...>;
  }
class boost::asio::async_result<erelong::UseFuture, Signatures...> {
  using Handler = erelong::internal::AsioHandlerFor<Signatures...>;

 public:
  using return_type = erelong::Future<typename Handler::Value>;

  template <typename Initiation, typename... Arguments>
  // NOLINTNEXTLINE(readability-identifier-naming): Asio's name.
  static return_type initiate(Initiation&& initiation,
                              const erelong::UseFuture& token,
                              Arguments&&... arguments) {
    return token.Start<Handler>([&](Handler handler) {
      std::forward<Initiation>(initiation)(
          std::move(handler), std::forward<Arguments>(arguments)...);
    });
  }
};

#endif  // ERELONG_ADAPTERS_ASIO_USE_FUTURE_H_
