// Conversions between grpc::Status and absl::Status.
//
//   absl::Status status = erelong::FromGrpcStatus(stub->Get(&context, in,
//   &out));
//
// The code and message are kept, and gRPC's binary error details travel as a
// payload, so an error crosses any number of servers unchanged. Other payloads
// stay in their process. Thread-safe.

#ifndef ERELONG_ADAPTERS_GRPC_STATUS_H_
#define ERELONG_ADAPTERS_GRPC_STATUS_H_

#include <string_view>

#include "absl/status/status.h"
#include "grpcpp/support/status.h"

namespace erelong {

// The type URL of the payload that holds grpc::Status::error_details().
inline constexpr std::string_view kGrpcDetailsUrl =
    "type.googleapis.com/google.rpc.Status";

absl::Status FromGrpcStatus(const grpc::Status& status);
grpc::Status ToGrpcStatus(const absl::Status& status);

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_GRPC_STATUS_H_
