#include "erelong/adapters/grpc/internal/server_end.h"

#include <memory>
#include <utility>

#include "erelong/futures/call.h"
#include "erelong/futures/internal/request/call.h"
#include "erelong/futures/internal/request/enclosing_requests.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {
namespace {

// KeepUntilEnded(), for functions and coroutines only. A promise that a timeout
// gave up on may never be set, and must not hang the call.
class CodeKeepingRequest : public KeepingRequest {
 protected:
  using KeepingRequest::KeepingRequest;

 private:
  void Look() noexcept override {
    ForEach(/*even_shielded=*/false, [this](Member& member) {
      if (member.cancelled() && member.may_run()) WaitFor(member);
    });
  }
};

}  // namespace

void GrpcServerEnd::Serve(
    absl::FunctionRef<Future<void>(const GrpcHold&)> answer,
    const GrpcServeOptions& options, std::source_location site) {
  const GrpcHold hold = Open();
  // Finishing frees the request, which abandoned functions may still be using.
  const auto answer_and_hold = [&] {
    return MakeCall<CodeKeepingRequest>(
        {.site = site}, {}, [hold, answer] { return answer(hold); });
  };
  // If the caller has gone, waiting for abandoned promises too delays nobody.
  const auto for_abandoned = std::make_shared<GrpcHold>(hold);
  const auto start = [&] {
    return KeepUntilEnded(for_abandoned, answer_and_hold, site);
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
