#include "erelong/adapters/grpc/internal/server_end.h"

#include <utility>

namespace erelong::internal {

void GrpcServerEnd::Serve(
    absl::FunctionRef<Future<void>(const GrpcHold&)> answer,
    const GrpcServeOptions& options, std::source_location site) {
  const GrpcHold hold = Open();
  run_.Start(
      context_, [&] { return answer(hold); },
      [this, hold](grpc::Status outcome) {
        outcome_ = std::move(outcome);
        // Finish() fails a waiting read just as the last request would.
        EndReading(GrpcCallEnded());
      },
      options, site);
}

void GrpcServerEnd::OnReadsEnded(const absl::Status& status) {
  // gRPC marks the context before it fails a read for a cancellation.
  EndReading(context_.IsCancelled() ? GrpcCallCancelled() : status);
}

}  // namespace erelong::internal
