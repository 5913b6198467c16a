// ServeUnary: answers a unary gRPC call with a Future.
//
//   grpc::ServerUnaryReactor* Say(grpc::CallbackServerContext* context,
//                                 const Request* request, Reply* reply)
//                                 override {
//     return erelong::ServeUnary(pool_, context, reply,
//                                [request] { return Answer(*request); });
//   }
//
// The handler's work sees the caller's deadline as CurrentDeadline(), so its
// own calls pass the rest on. It is cancelled when that passes, when the caller
// gives up, or when the server's shutdown runs out of time.

#ifndef ERELONG_ADAPTERS_GRPC_SERVER_H_
#define ERELONG_ADAPTERS_GRPC_SERVER_H_

#include <concepts>
#include <source_location>
#include <utility>

#include "erelong/adapters/grpc/internal/reactor.h"
#include "erelong/adapters/grpc/options.h"  // IWYU pragma: export
#include "erelong/futures/future.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/server_callback.h"

namespace erelong {

// Calls `handler()` on `executor` as Async() does, and finishes the call with
// its value, or with its error as ToGrpcStatus() cuts it. `context` and the
// request stay valid until the handler's future is ready, also after a
// cancellation. With Inline() the handler runs on a thread of gRPC, which it
// must not block.
template <FutureValue Response, Nullary Fn>
[[nodiscard]] grpc::ServerUnaryReactor* ServeUnary(
    Executor executor, grpc::CallbackServerContext* context, Response* response,
    Fn&& handler, const GrpcServeOptions& options,
    std::source_location site = std::source_location::current()) {
  static_assert(std::same_as<FutureOf<Fn>, Future<Response>>,
                "ServeUnary() needs a handler that returns the method's "
                "response: plain, in an absl::StatusOr or in a Future");
  const auto answer = [&] {
    return Async(std::move(executor), std::forward<Fn>(handler), site)
        .Then(Inline(),
              [response](Response value) { *response = std::move(value); });
  };
  return internal::NewUnaryReactor(*context, answer, options, site);
}

template <FutureValue Response, Nullary Fn>
[[nodiscard]] grpc::ServerUnaryReactor* ServeUnary(
    Executor executor, grpc::CallbackServerContext* context, Response* response,
    Fn&& handler, std::source_location site = std::source_location::current()) {
  return ServeUnary(std::move(executor), context, response,
                    std::forward<Fn>(handler), GrpcServeOptions(), site);
}

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_GRPC_SERVER_H_
