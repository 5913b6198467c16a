#include "examples/gateway/backend_client.h"

#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "erelong/adapters/asio/use_future.h"
#include "erelong/futures/coroutine.h"

namespace gateway {

using ::boost::asio::ip::tcp;
using ::erelong::Future;
using ::erelong::Try;

BackendClient::BackendClient(const tcp::endpoint& endpoint,
                             const EventLoops& loops)
    : endpoint_(endpoint),
      host_(absl::StrFormat("%s", absl::FormatStreamed(endpoint))),
      idle_(loops.size()) {}

Future<Response> BackendClient::Get(std::string target, EventLoop& loop) {
  co_await erelong::SwitchTo(loop.executor);
  if (auto& idle = idle_[loop.index]; !idle.empty()) {
    std::unique_ptr<Connection> reused = std::move(idle.back());
    idle.pop_back();
    absl::StatusOr<Response> response =
        co_await Exchange(std::move(reused), target, loop);
    if (response.ok() || absl::IsDeadlineExceeded(response.status())) {
      co_return response;
    }
    co_await Try(co_await erelong::CancelReason());
    // The server may have closed it while it was idle, and then the older ones
    // too. A GET is safe to repeat.
    idle.clear();
  }
  tcp::socket socket(loop.context);
  co_await Try(
      socket.async_connect(endpoint_, erelong::UseFuture(loop.executor)));
  // Closing then resets. In TIME_WAIT, aborted calls would use up the ports.
  socket.set_option(tcp::socket::linger(true, 0));
  auto fresh = std::make_unique<Connection>(std::move(socket), loop.executor);
  co_return co_await Exchange(std::move(fresh), std::move(target), loop);
}

Future<Response> BackendClient::Exchange(std::unique_ptr<Connection> connection,
                                         std::string target, EventLoop& loop) {
  Response response = co_await Try(connection->Get(host_, std::move(target)));
  if (response.keep_alive) idle_[loop.index].push_back(std::move(connection));
  co_return response;
}

}  // namespace gateway
