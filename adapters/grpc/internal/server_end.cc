#include "erelong/adapters/grpc/internal/server_end.h"

#include <memory>
#include <utility>

#include "erelong/futures/call.h"

namespace erelong::internal {

void GrpcServerEnd::Serve(
    absl::FunctionRef<Future<void>(const GrpcHold&)> answer,
    const GrpcServeOptions& options, std::source_location site) {
  const GrpcHold hold = Open();
  // Closing a pipeline abandons its running functions, which may be using the
  // request. If the caller has gone, waiting for them delays nobody.
  const auto for_abandoned = std::make_shared<GrpcHold>(hold);
  const auto start = [&] {
    return KeepUntilEnded(for_abandoned, [&] { return answer(hold); }, site);
  };
  run_.Start(
      context_, start,
      [this, hold, for_abandoned](grpc::Status outcome) {
        if (!CallerIsGone()) for_abandoned->reset();
        outcome_ = std::move(outcome);
        // Finish() fails a waiting read just as the last request would.
        EndReading(GrpcCallEnded());
      },
      options, site);
}

bool GrpcServerEnd::CallerIsGone() const {
  return write_failed_ || context_.IsCancelled() || !CheckDeadline().ok();
}

void GrpcServerEnd::OnReadsEnded(const absl::Status& status) {
  // gRPC marks the context before it fails a read for a cancellation.
  EndReading(context_.IsCancelled() ? GrpcCallCancelled() : status);
}

}  // namespace erelong::internal
