// One HTTP/1.1 connection, from either end, on Beast.

#ifndef ERELONG_EXAMPLES_GATEWAY_CONNECTION_H_
#define ERELONG_EXAMPLES_GATEWAY_CONNECTION_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "boost/asio/ip/tcp.hpp"
#include "boost/beast/core/flat_buffer.hpp"
#include "erelong/adapters/asio/executor.h"
#include "erelong/futures/future.h"

namespace gateway {

// A GET request.
struct Request {
  std::string target;
  bool keep_alive = true;
};

struct Response {
  unsigned code = 200;
  std::string body;
  std::string content_type = "text/plain";
  bool keep_alive = true;
};

// Call its methods on `loop`, and keep it until their futures are ready.
class Connection {
 public:
  Connection(boost::asio::ip::tcp::socket socket,
             const erelong::AsioExecutor& loop);

  // The server's end. Each gives up on a peer that takes over a minute.
  erelong::Future<Request> ReadRequest();
  erelong::Future<void> WriteResponse(Response response);

  // The answer to a request that failed to read, if its sender is at fault.
  static std::optional<Response> Rejection(const absl::Status& error);

  // Fails when the peer closes the connection, or once it is cancelled. It has
  // no time limit, consumes nothing, and may overlap the other methods.
  erelong::Future<void> WatchForHangUp();

  // Ends the conversation, so that the peer can still read the last response.
  erelong::Future<void> Linger();

  // The client's end.
  erelong::Future<Response> Get(std::string host, std::string target);

 private:
  boost::asio::ip::tcp::socket socket_;
  const erelong::AsioExecutor& loop_;
  // Bounded, since Beast's limits do not cover the line that starts a chunk.
  boost::beast::flat_buffer buffer_{size_t{64} << 10};
};

}  // namespace gateway

#endif  // ERELONG_EXAMPLES_GATEWAY_CONNECTION_H_
