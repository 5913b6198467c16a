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
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/adapters/grpc/internal/client_call.h"
#include "erelong/futures/future.h"
#include "grpcpp/client_context.h"
#include "grpcpp/support/status.h"

namespace erelong {

// Calls `method` of a generated stub's `async()`. Pass a new `context` to send
// metadata, or to read the server's once the future is ready; if it has an
// earlier deadline, that is kept.
template <typename Stub, std::move_constructible Request, FutureValue Response>
Future<Response> CallUnary(
    std::type_identity_t<Stub>* stub,
    void (Stub::*method)(grpc::ClientContext*, const Request*, Response*,
                         std::function<void(grpc::Status)>),
    std::type_identity_t<Request> request,
    std::shared_ptr<grpc::ClientContext> context = nullptr) {
  if (stub == nullptr) {
    return Failed<Response>(absl::InvalidArgumentError(
        "CallUnary() got a null stub, as async() of a mock stub is"));
  }
  const auto call =
      std::make_shared<internal::GrpcUnaryCall<Request, Response>>(
          std::move(context), std::move(request));
  if (absl::Status late = call->Admit(); !late.ok()) {
    return Failed<Response>(std::move(late));
  }
  auto [promise, future] = MakePromise<Response>();
  // Before the call, so that one in a cancelled scope never reaches the server.
  promise.OnCancel(
      [call](absl::Status reason) { call->Cancel(std::move(reason)); });
  (stub->*method)(
      call->context(), &call->request, &call->response,
      [call, promise = std::move(promise)](const grpc::Status& outcome) {
        if (absl::Status status = call->Finish(outcome); !status.ok()) {
          promise.Set(std::move(status));
        } else {
          promise.Set(std::move(call->response));
        }
      });
  return std::move(future);
}

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_GRPC_CLIENT_H_
