#include "examples/gateway/server.h"

#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/flags/flag.h"
#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "boost/asio/signal_set.hpp"
#include "erelong/adapters/asio/use_future.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"

ABSL_FLAG(std::string, address, "127.0.0.1", "The IP address to listen on.");
ABSL_FLAG(int, port, 0, "The port to listen on; 0 picks a free one.");
ABSL_FLAG(absl::Duration, grace, absl::Seconds(10),
          "How long requests in flight may take after SIGTERM.");

namespace gateway {
namespace {

namespace asio = ::boost::asio;
using ::boost::asio::ip::tcp;
using ::erelong::Future;
using ::erelong::UseFuture;

// Shares the connection, because Race() abandons a loser that borrows nothing.
Future<Response> FailOnHangUp(std::shared_ptr<Connection> connection) {
  co_return co_await connection->WatchForHangUp();
}

class Server {
 public:
  Server(EventLoops& loops, const Handler& handler)
      : loops_(loops), handler_(handler) {}

  void Start(tcp::acceptor acceptor, const erelong::AsioExecutor& home) {
    work_.Run([&] { return Accept(std::move(acceptor), home); }).Detach();
  }

  void Drain(absl::Duration grace) {
    draining_ = true;
    idle_.Cancel();
    work_.Shutdown(grace).BlockingGet().IgnoreError();
  }

 private:
  Future<void> Accept(tcp::acceptor acceptor, erelong::AsioExecutor home) {
    co_await erelong::SwitchTo(home);
    for (size_t turn = 0; !draining_; ++turn) {
      EventLoop& loop = loops_[turn % loops_.size()];
      tcp::socket socket(loop.context);
      const absl::Status accepted = co_await idle_.Run(
          [&] { return acceptor.async_accept(socket, UseFuture(home)); });
      if (accepted.ok()) {
        Converse(std::move(socket), loop).Detach();
      } else if (!draining_) {
        LOG_EVERY_N_SEC(WARNING, 1) << "cannot accept: " << accepted;
        (co_await erelong::Sleep(absl::Milliseconds(50))).IgnoreError();
      }
    }
  }

  Future<Response> Answer(Request request, EventLoop& loop) {
    if (request.target != "/waiting") return handler_(std::move(request), loop);
    return erelong::Ready(Response{200, work_.DumpWaiting()});
  }

  Future<void> Converse(tcp::socket socket, EventLoop& loop) {
    co_await erelong::SwitchTo(loop.executor);
    const auto connection =
        std::make_shared<Connection>(std::move(socket), loop.executor);
    for (bool keep_alive = true; keep_alive;) {
      absl::StatusOr<Request> request =
          co_await idle_.Run([&] { return connection->ReadRequest(); });
      std::optional<Response> response;
      if (request.ok()) {
        keep_alive = request->keep_alive;
        absl::StatusOr<Response> answer = co_await erelong::Race(
            Answer(*std::move(request), loop), FailOnHangUp(connection));
        if (answer.ok()) response = *std::move(answer);
      } else {
        keep_alive = false;
        response = Connection::Rejection(request.status());
      }
      if (!response) co_return;

      response->keep_alive = keep_alive = keep_alive && !draining_;
      const absl::Status sent =
          co_await connection->WriteResponse(*std::move(response));
      if (!sent.ok()) co_return;
    }
    co_await erelong::Try(connection->Linger());
  }

  EventLoops& loops_;
  const Handler& handler_;
  std::atomic<bool> draining_ = false;
  erelong::Scope work_;  // Everything.
  erelong::Scope idle_;  // Within it, the waits for connections and requests.
};

absl::StatusOr<tcp::acceptor> Listen(EventLoop& loop) {
  const absl::StatusOr<tcp::endpoint> endpoint =
      ParseEndpoint(absl::GetFlag(FLAGS_address), absl::GetFlag(FLAGS_port));
  if (!endpoint.ok()) return endpoint.status();
  try {
    return tcp::acceptor(loop.context, *endpoint);
  } catch (const boost::system::system_error& error) {
    return absl::UnavailableError(absl::StrCat("cannot listen on port ",
                                               endpoint->port(), ": ",
                                               error.code().message()));
  }
}

// The usual soft limit, 1,024, would cap the requests in flight at 500.
void RaiseDescriptorLimit() {
  rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

absl::StatusOr<tcp::endpoint> ParseEndpoint(std::string_view address,
                                            int port) {
  boost::system::error_code error;
  const asio::ip::address parsed = asio::ip::make_address(address, error);
  if (error) {
    return absl::InvalidArgumentError(
        absl::StrCat("\"", address, "\" is not an IP address"));
  }
  if (!std::in_range<uint16_t>(port)) {
    return absl::InvalidArgumentError(absl::StrCat(port, " is not a port"));
  }
  return tcp::endpoint(parsed, static_cast<uint16_t>(port));
}

absl::Status Serve(EventLoops& loops, const Handler& handler) {
  RaiseDescriptorLimit();
  // On a busy loop, each accept would wait behind all the other connections.
  EventLoop door(static_cast<int>(loops.size()));
  absl::StatusOr<tcp::acceptor> acceptor = Listen(door);
  if (!acceptor.ok()) return acceptor.status();
  asio::signal_set signals(door.context, SIGTERM, SIGINT);
  std::cout << "listening on " << acceptor->local_endpoint() << "\n"
            << std::flush;

  Server server(loops, handler);
  server.Start(*std::move(acceptor), door.executor);
  const absl::StatusOr<int> signal =
      signals.async_wait(UseFuture(door.executor)).BlockingGet();
  server.Drain(absl::GetFlag(FLAGS_grace));
  return signal.status();
}

}  // namespace gateway
