#include "erelong/adapters/grpc/internal/client_end.h"

#include <memory>
#include <mutex>
#include <utility>

#include "erelong/adapters/grpc/internal/time_left.h"
#include "erelong/adapters/grpc/status.h"
#include "erelong/futures/timeout.h"

namespace erelong::internal {

Future<void> GrpcClientEnd::Start() {
  auto [promise, future] = MakePromise<void>();
  done_ = std::move(promise);
  // Before the call, so that one in a cancelled scope never reaches the server.
  done_.OnCancel([this, self = shared_from_this()](absl::Status reason) {
    Cancel(std::move(reason));
  });
  BeginCall();
  call_.EndClaim();
  return std::move(future);
}

void GrpcClientEnd::StartForReader() {
  Start().Finally(Inline(),
                  [self = shared_from_this()](const absl::Status& status) {
                    self->EndReading(status);
                  });
}

void GrpcClientEnd::AwaitRequests(Future<void> writing, GrpcHold hold,
                                  std::source_location site) {
  // While the requests are silent, their hold hides gRPC's own timeout.
  Future<void> ended =
      Within(std::move(writing), TimeLeft(call_.context()->raw_deadline()),
             site)
          .Handle(
              Inline(),
              [this, hold = std::move(hold)](absl::Status status) {
                OnRequestsEnded(std::move(status));
              },
              site);
  const std::lock_guard lock(mutex_);
  if (!stopped_writing_) writing_ = std::move(ended);
}

void GrpcClientEnd::OnRequestsEnded(absl::Status status) {
  {
    const std::lock_guard lock(mutex_);
    if (stopped_writing_) return;
  }
  // A cancellation may have ended them, as by dropping a channel's sender,
  // before it has run this call's hook.
  status.Update(done_.cancel_reason());
  status.ok() ? EndRequests() : Cancel(std::move(status));
}

bool GrpcClientEnd::WasAnswered() {
  return call_.context()->GetServerInitialMetadata().contains(kGrpcAnsweredKey);
}

void GrpcClientEnd::OnReadsEnded(const absl::Status& status) {
  status.ok() ? StopWriting() : Cancel(status);
}

void GrpcClientEnd::OnConsumerLeft() {
  Cancel(absl::CancelledError("the stream was closed"));
}

void GrpcClientEnd::Cancel(absl::Status reason) {
  {
    const std::lock_guard lock(mutex_);
    if (!cancel_reason_.ok()) return;
    cancel_reason_ = std::move(reason);
  }
  call_.context()->TryCancel();
  StopWriting();
  StopReading();
}

void GrpcClientEnd::StopWriting() {
  Future<void> dropped;
  const std::lock_guard lock(mutex_);
  stopped_writing_ = true;
  dropped = std::move(writing_);
}

void GrpcClientEnd::OnOutcome(const grpc::Status& outcome) {
  std::unique_lock lock(mutex_);
  // A cancellation counts even if gRPC says OK, as messages may be missing.
  absl::Status status = cancel_reason_;
  lock.unlock();
  status.Update(FromGrpcStatus(outcome));
  done_.Set(std::move(status));
  Close();
}

}  // namespace erelong::internal
