// Conversions between grpc::Status and absl::Status.
//
//   absl::Status status = erelong::FromGrpcStatus(stub->Get(&call, in, &out));
//
// The code and message are kept, and gRPC's binary error details travel as a
// payload, so an error of up to 6 KiB crosses any number of servers unchanged.
// Other payloads stay in their process. Thread-safe.

#ifndef ERELONG_ADAPTERS_GRPC_STATUS_H_
#define ERELONG_ADAPTERS_GRPC_STATUS_H_

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"
#include "grpcpp/support/status.h"

namespace erelong {

// The type URL of the payload that holds grpc::Status::error_details().
inline constexpr std::string_view kGrpcDetailsUrl =
    "type.googleapis.com/google.rpc.Status";

// An error travels as metadata, and by default a client may replace more than
// 8 KiB of that with kResourceExhausted. This leaves room for other metadata.
inline constexpr size_t kGrpcMaxErrorBytes = 6 * 1024;

absl::Status FromGrpcStatus(const grpc::Status& status);

// Makes the message and the details fit in `max_bytes` on the wire. The message
// is cut. Details cannot be, so they are dropped if they would leave a long
// message less than a quarter of the room. The message says what was lost.
grpc::Status ToGrpcStatus(const absl::Status& status,
                          size_t max_bytes = kGrpcMaxErrorBytes);

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_GRPC_STATUS_H_
