// The HTTP server that the gateway and the backend share. It owns the flags
// --address, --port and --grace.

#ifndef ERELONG_EXAMPLES_GATEWAY_SERVER_H_
#define ERELONG_EXAMPLES_GATEWAY_SERVER_H_

#include <functional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "boost/asio/ip/tcp.hpp"
#include "erelong/futures/future.h"
#include "examples/gateway/connection.h"
#include "examples/gateway/event_loop.h"

namespace gateway {

// Called on the client's loop. Its future is cancelled if the client hangs up.
using Handler =
    std::function<erelong::Future<Response>(Request request, EventLoop& loop)>;

absl::StatusOr<boost::asio::ip::tcp::endpoint> ParseEndpoint(
    std::string_view address, int port);

// Prints where it listens, and serves until SIGTERM or SIGINT. It then takes no
// more requests, and gives those in flight --grace to finish. It answers
// /waiting itself, with the stacks of all its work.
absl::Status Serve(EventLoops& loops, const Handler& handler);

}  // namespace gateway

#endif  // ERELONG_EXAMPLES_GATEWAY_SERVER_H_
