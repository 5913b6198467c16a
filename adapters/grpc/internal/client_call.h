#ifndef ERELONG_ADAPTERS_GRPC_INTERNAL_CLIENT_CALL_H_
#define ERELONG_ADAPTERS_GRPC_INTERNAL_CLIENT_CALL_H_

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/spin_lock.h"
#include "grpcpp/client_context.h"
#include "grpcpp/support/status.h"

namespace erelong::internal {

// The untyped part of one outgoing call.
class GrpcCall {
 public:
  // Makes a context if `context` is null.
  explicit GrpcCall(std::shared_ptr<grpc::ClientContext> context);

  ~GrpcCall();

  grpc::ClientContext* context() const { return context_.get(); }

  // Gives the call the current deadline, or returns why it must not start.
  absl::Status Admit();

  // May overlap Finish().
  void Cancel(absl::Status reason);

  // The status of the call's future.
  absl::Status Finish(const grpc::Status& status);

 private:
  std::shared_ptr<grpc::ClientContext> context_;
  SpinLock lock_;
  absl::Status reason_;  // Not OK once cancelled.
};

template <typename Request, typename Response>
struct GrpcUnaryCall : GrpcCall {
  GrpcUnaryCall(std::shared_ptr<grpc::ClientContext> context, Request request)
      : GrpcCall(std::move(context)), request(std::move(request)) {}

  const Request request;
  Response response;
};

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_GRPC_INTERNAL_CLIENT_CALL_H_
