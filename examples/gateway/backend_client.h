#ifndef ERELONG_EXAMPLES_GATEWAY_BACKEND_CLIENT_H_
#define ERELONG_EXAMPLES_GATEWAY_BACKEND_CLIENT_H_

#include <memory>
#include <string>
#include <vector>

#include "boost/asio/ip/tcp.hpp"
#include "erelong/futures/future.h"
#include "examples/gateway/connection.h"
#include "examples/gateway/event_loop.h"

namespace gateway {

// Calls one server, over connections that it keeps for later calls.
class BackendClient {
 public:
  BackendClient(const boost::asio::ip::tcp::endpoint& endpoint,
                const EventLoops& loops);

  // May be called from any thread. Cancelling it closes its connection, which
  // is how HTTP/1.1 tells a server to stop.
  erelong::Future<Response> Get(std::string target, EventLoop& loop);

 private:
  erelong::Future<Response> Exchange(std::unique_ptr<Connection> connection,
                                     std::string target, EventLoop& loop);

  const boost::asio::ip::tcp::endpoint endpoint_;
  const std::string host_;
  // A stack for each loop, which only that loop touches.
  std::vector<std::vector<std::unique_ptr<Connection>>> idle_;
};

}  // namespace gateway

#endif  // ERELONG_EXAMPLES_GATEWAY_BACKEND_CLIENT_H_
