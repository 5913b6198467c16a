#ifndef ERELONG_ADAPTERS_ASIO_INTERNAL_FUTURE_WAIT_H_
#define ERELONG_ADAPTERS_ASIO_INTERNAL_FUTURE_WAIT_H_

#include <memory>
#include <source_location>
#include <stop_token>
#include <utility>

#include "absl/status/status.h"
#include "boost/asio/any_io_executor.hpp"
#include "boost/asio/associated_cancellation_slot.hpp"
#include "boost/asio/associated_executor.hpp"
#include "boost/asio/cancellation_type.hpp"
#include "boost/asio/post.hpp"
#include "boost/asio/steady_timer.hpp"
#include "boost/asio/system_executor.hpp"
#include "erelong/adapters/asio/internal/target.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/future.h"
#include "erelong/futures/stop_token.h"

namespace erelong::internal {

// An Asio handler's wait for a future. Only a pending wait on a timer that
// never fires owns it. That keeps run() going, and lets a context that is
// destroyed destroy the handler, as it does those of its own operations.
template <typename T, typename Handler>
class FutureWait {
 public:
  static void Start(Future<T> future, Handler handler,
                    std::source_location site) {
    const boost::asio::any_io_executor executor =
        boost::asio::get_associated_executor(handler,
                                             boost::asio::system_executor());
    const auto wait =
        std::make_shared<FutureWait>(std::move(handler), executor);
    auto slot = boost::asio::get_associated_cancellation_slot(wait->handler_);
    if (slot.is_connected()) {
      slot.assign(
          [stop = wait->stop_](boost::asio::cancellation_type type) mutable {
            // Work that is cancelled may have had effects, which `total`
            // forbids.
            using enum boost::asio::cancellation_type;
            if ((type & (terminal | partial)) != none) stop.request_stop();
          });
    }
    wait->keeper_.async_wait(
        [wait](boost::system::error_code /*cancelled*/) {});
    auto deliver = [target = std::make_shared<AsioTarget>(executor, "asio"),
                    weak = std::weak_ptr(wait)](Result<T> result) {
      // This fails only if the context is gone, and the handler with it.
      target
          ->Use([&](const boost::asio::any_io_executor& alive) {
            boost::asio::post(alive,
                              [weak, result = std::move(result)]() mutable {
                                if (const auto held = weak.lock())
                                  held->Finish(std::move(result));
                              });
          })
          .IgnoreError();
    };
    CancelOn(std::move(future), wait->stop_.get_token(),
             absl::CancelledError(
                 "the Asio operation that waited for it was cancelled"))
        .Finally(Inline(), BorrowingIf(false, std::move(deliver)), site);
  }

  FutureWait(Handler handler, const boost::asio::any_io_executor& executor)
      : handler_(std::move(handler)),
        keeper_(executor, boost::asio::steady_timer::time_point::max()) {}
  // Does nothing once the future is complete.
  ~FutureWait() { stop_.request_stop(); }

 private:
  void Finish(Result<T> result) {
    Handler handler = std::move(handler_);
    boost::asio::get_associated_cancellation_slot(handler).clear();
    keeper_.cancel();
    std::move(handler)(std::move(result));
  }

  Handler handler_;
  boost::asio::steady_timer keeper_;
  std::stop_source stop_;
};

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_ASIO_INTERNAL_FUTURE_WAIT_H_
