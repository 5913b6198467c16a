// The options of gRPC calls and of their handlers, unary or streaming.

#ifndef ERELONG_ADAPTERS_GRPC_OPTIONS_H_
#define ERELONG_ADAPTERS_GRPC_OPTIONS_H_

#include <cstddef>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "erelong/adapters/grpc/status.h"
#include "grpcpp/client_context.h"

namespace erelong {

// Each call gets a new context made from these, so one set of options can serve
// many calls at once, such as the attempts of Retry() and Hedge().
struct GrpcCallOptions {
  // The call fails with kInvalidArgument if gRPC forbids a key or a value.
  std::vector<std::pair<std::string, std::string>> metadata = {};
  // Sets anything else, such as credentials or wait-for-ready. It runs before
  // the call starts, on the caller's thread.
  std::function<void(grpc::ClientContext&)> configure = nullptr;
};

struct GrpcServeOptions {
  // See ToGrpcStatus(). Raise it only if the clients accept more metadata.
  size_t max_error_bytes = kGrpcMaxErrorBytes;
};

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_GRPC_OPTIONS_H_
