#include "erelong/adapters/grpc/internal/client_call.h"

#include <mutex>

#include "absl/base/no_destructor.h"
#include "absl/time/time.h"
#include "erelong/adapters/grpc/internal/time_left.h"
#include "erelong/adapters/grpc/status.h"
#include "erelong/base/context.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/timeout.h"
#include "grpc/support/time.h"

namespace erelong::internal {

GrpcCall::GrpcCall(std::shared_ptr<grpc::ClientContext> context)
    : context_(context != nullptr ? std::move(context)
                                  : std::make_shared<grpc::ClientContext>()) {}

// A context may be the last owner of its channel, whose destructor joins gRPC's
// callback threads. This often runs on one of those, so another thread lets go.
GrpcCall::~GrpcCall() {
  static const absl::NoDestructor<ThreadPool> releaser(
      ThreadPoolOptions{.name = "erelong-grpc", .threads = 1});
  // A pool that could not start has logged why, and the context ends here.
  releaser->Execute([context = std::move(context_)] {}).IgnoreError();
}

absl::Status GrpcCall::Admit() {
  if (absl::Status late = CheckDeadline(); !late.ok()) return late;
  const absl::Duration left = CurrentDeadline().remaining();
  if (left < TimeLeft(context_->raw_deadline())) {
    context_->set_deadline(gpr_time_add(
        gpr_now(GPR_CLOCK_MONOTONIC),
        gpr_time_from_nanos(absl::ToInt64Nanoseconds(left), GPR_TIMESPAN)));
  }
  return absl::OkStatus();
}

void GrpcCall::Cancel(absl::Status reason) {
  {
    const std::lock_guard lock(lock_);
    reason_ = std::move(reason);
  }
  context_->TryCancel();
}

absl::Status GrpcCall::Finish(const grpc::Status& status) {
  if (status.error_code() == grpc::StatusCode::CANCELLED) {
    const std::lock_guard lock(lock_);
    if (!reason_.ok()) return reason_;
  }
  return FromGrpcStatus(status);
}

}  // namespace erelong::internal
