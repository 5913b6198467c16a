#ifndef ERELONG_ADAPTERS_GRPC_INTERNAL_HANDLER_RUN_H_
#define ERELONG_ADAPTERS_GRPC_INTERNAL_HANDLER_RUN_H_

#include <source_location>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "erelong/adapters/grpc/options.h"
#include "erelong/futures/future.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/status.h"

namespace erelong::internal {

inline absl::Status GrpcCallCancelled() {
  return absl::CancelledError("the gRPC call was cancelled");
}

// The work of a server's handler, for a call of any shape.
class GrpcHandlerRun {
 public:
  // Calls `answer` under the caller's deadline, and then `finish` with that
  // future's status.
  void Start(const grpc::CallbackServerContext& context,
             absl::FunctionRef<Future<void>()> answer,
             absl::AnyInvocable<void(grpc::Status)> finish,
             const GrpcServeOptions& options, std::source_location site);

  // For OnCancel(), which gRPC calls only once the method has returned.
  void Cancel() { work_.Cancel(GrpcCallCancelled()); }

 private:
  Future<void> work_;
};

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_GRPC_INTERNAL_HANDLER_RUN_H_
