#include "erelong/adapters/grpc/status.h"

#include <string>

#include "absl/strings/cord.h"

namespace erelong {

// Both libraries number their codes as google.rpc.Code does.

absl::Status FromGrpcStatus(const grpc::Status& status) {
  absl::Status converted(static_cast<absl::StatusCode>(status.error_code()),
                         status.error_message());
  if (!status.error_details().empty()) {
    converted.SetPayload(kGrpcDetailsUrl, absl::Cord(status.error_details()));
  }
  return converted;
}

grpc::Status ToGrpcStatus(const absl::Status& status) {
  return {
      static_cast<grpc::StatusCode>(status.code()),
      std::string(status.message()),
      std::string(status.GetPayload(kGrpcDetailsUrl).value_or(absl::Cord()))};
}

}  // namespace erelong
