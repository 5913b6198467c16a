#ifndef ERELONG_ADAPTERS_GRPC_INTERNAL_CLIENT_CALL_H_
#define ERELONG_ADAPTERS_GRPC_INTERNAL_CLIENT_CALL_H_

#include <functional>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "erelong/adapters/grpc/options.h"
#include "erelong/futures/future.h"
#include "grpcpp/client_context.h"
#include "grpcpp/support/status.h"

namespace erelong::internal {

// The untyped part of one outgoing call.
class GrpcCall {
 public:
  GrpcCall() = default;
  GrpcCall(const GrpcCall&) = delete;
  GrpcCall& operator=(const GrpcCall&) = delete;
  ~GrpcCall();

  // Gives the call a context with the current deadline, or returns why it must
  // not start. `setup` is GrpcCallOptions or the caller's context.
  template <typename Setup>
  absl::Status Admit(const void* stub, Setup&& setup) {
    if (stub != nullptr) return SetUp(std::forward<Setup>(setup));
    return absl::InvalidArgumentError(
        "a gRPC call got a null stub, as async() of a mock stub is");
  }

  grpc::ClientContext* context() const { return context_.get(); }

  // Call it once gRPC has the context, which from then on shows that it is
  // used.
  void EndClaim();

 private:
  absl::Status SetUp(const GrpcCallOptions& options);
  absl::Status SetUp(std::shared_ptr<grpc::ClientContext> context);
  absl::Status ApplyDeadline();

  std::shared_ptr<grpc::ClientContext> context_;
  bool claimed_ = false;
};

absl::Status StatusOfCall(const grpc::Status& outcome,
                          absl::Status cancel_reason);

template <typename Request, typename Response>
struct GrpcUnaryCall : GrpcCall {
  explicit GrpcUnaryCall(Request request) : request(std::move(request)) {}

  const Request request;
  Response response;
};

template <typename Stub, typename Request, typename Response>
using GrpcUnaryMethod = void (Stub::*)(grpc::ClientContext*, const Request*,
                                       Response*,
                                       std::function<void(grpc::Status)>);

// `setup` is an argument for GrpcCall::Admit().
template <typename Stub, typename Request, typename Response, typename Setup>
Future<Response> StartUnaryCall(Stub* stub,
                                GrpcUnaryMethod<Stub, Request, Response> method,
                                Request request, Setup&& setup) {
  const auto call =
      std::make_shared<GrpcUnaryCall<Request, Response>>(std::move(request));
  if (absl::Status refusal = call->Admit(stub, std::forward<Setup>(setup));
      !refusal.ok()) {
    return Failed<Response>(std::move(refusal));
  }
  auto [promise, future] = MakePromise<Response>();
  // Before the call, so that one in a cancelled scope never reaches the server.
  promise.OnCancel([call] { call->context()->TryCancel(); });
  (stub->*method)(
      call->context(), &call->request, &call->response,
      [call, promise = std::move(promise)](const grpc::Status& outcome) {
        if (outcome.ok()) {
          promise.Set(std::move(call->response));
        } else {
          promise.Set(StatusOfCall(outcome, promise.cancel_reason()));
        }
      });
  call->EndClaim();
  return std::move(future);
}

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_GRPC_INTERNAL_CLIENT_CALL_H_
