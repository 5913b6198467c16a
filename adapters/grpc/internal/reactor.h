#ifndef ERELONG_ADAPTERS_GRPC_INTERNAL_REACTOR_H_
#define ERELONG_ADAPTERS_GRPC_INTERNAL_REACTOR_H_

#include <source_location>

#include "absl/functional/function_ref.h"
#include "erelong/adapters/grpc/options.h"
#include "erelong/futures/future.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/server_callback.h"

namespace erelong::internal {

// Calls `answer` under the caller's deadline. The reactor finishes the call
// with that future's status, and deletes itself.
grpc::ServerUnaryReactor* NewUnaryReactor(
    const grpc::CallbackServerContext& context,
    absl::FunctionRef<Future<void>()> answer, const GrpcServeOptions& options,
    std::source_location site);

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_GRPC_INTERNAL_REACTOR_H_
