// CallUnary: a unary gRPC call as a Future.
//
//   auto reply = erelong::WithDeadline(absl::Seconds(1), [&] {
//     return erelong::CallUnary(stub->async(), &Echo::Stub::async::Say, query);
//   });
//
// What is left of the current deadline goes on the wire, and a call that is
// late already is not sent. Cancelling the future cancels the call, and the
// future fails with the reason. Inline stages run on a thread of gRPC, which
// they must not block.
//
// Thread-safe, as stubs are.

#ifndef ERELONG_ADAPTERS_GRPC_CLIENT_H_
#define ERELONG_ADAPTERS_GRPC_CLIENT_H_

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

#include "erelong/adapters/grpc/internal/client_call.h"
#include "erelong/adapters/grpc/options.h"  // IWYU pragma: export
#include "erelong/futures/future.h"
#include "grpcpp/client_context.h"

namespace erelong {

// Calls `method` of a generated stub's `async()`.
template <typename Stub, std::move_constructible Request, FutureValue Response>
Future<Response> CallUnary(
    std::type_identity_t<Stub>* stub,
    internal::GrpcUnaryMethod<Stub, Request, Response> method,
    std::type_identity_t<Request> request,
    const GrpcCallOptions& options = {}) {
  return internal::StartUnaryCall(stub, method, std::move(request), options);
}

// The same with a context of the caller's, which holds the server's metadata
// once the future is ready. If it has an earlier deadline, that is kept. A
// context serves one call, and any other fails with kInvalidArgument.
template <typename Stub, std::move_constructible Request, FutureValue Response>
Future<Response> CallUnary(
    std::type_identity_t<Stub>* stub,
    internal::GrpcUnaryMethod<Stub, Request, Response> method,
    std::type_identity_t<Request> request,
    std::shared_ptr<grpc::ClientContext> context) {
  return internal::StartUnaryCall(stub, method, std::move(request),
                                  std::move(context));
}

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_GRPC_CLIENT_H_
