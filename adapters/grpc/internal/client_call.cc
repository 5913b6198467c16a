#include "erelong/adapters/grpc/internal/client_call.h"

#include <algorithm>
#include <mutex>
#include <string_view>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "erelong/adapters/grpc/internal/time_left.h"
#include "erelong/adapters/grpc/status.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/call.h"
#include "erelong/futures/timeout.h"
#include "grpc/support/time.h"

namespace erelong::internal {
namespace {

// The callers' contexts whose calls are starting. gRPC ends the process if a
// context serves two calls, and shows that it has one only once that has begun.
class Claims {
 public:
  static Claims& Get() {
    static absl::NoDestructor<Claims> claims;
    return *claims;
  }

  bool TryAdd(grpc::ClientContext& context) {
    const std::lock_guard lock(mutex_);
    // In this order, since a call that is starting writes to its context.
    return !starting_.contains(&context) && context.c_call() == nullptr &&
           starting_.insert(&context).second;
  }

  void Remove(grpc::ClientContext& context) {
    const std::lock_guard lock(mutex_);
    starting_.erase(&context);
  }

 private:
  std::mutex mutex_;
  absl::flat_hash_set<grpc::ClientContext*> starting_;
};

bool FitsInKey(char c) {
  return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-' ||
         c == '_' || c == '.';
}

// gRPC ends the process for these too. A value may be a secret, so it is not
// quoted.
absl::Status CheckMetadata(std::string_view key, std::string_view value) {
  if (key.empty() || !std::ranges::all_of(key, FitsInKey)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the gRPC metadata key \"", absl::CEscape(key),
                     "\" must consist of a-z, 0-9, '-', '_' and '.'"));
  }
  if (!key.ends_with("-bin") &&
      !std::ranges::all_of(value, absl::ascii_isprint)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the value of the gRPC metadata key \"", key,
        "\" must be printable ASCII, unless the key ends in \"-bin\""));
  }
  return absl::OkStatus();
}

}  // namespace

// A context may be the last owner of its channel, whose destructor joins gRPC's
// callback threads. This often runs on one of those, so another thread lets go.
GrpcCall::~GrpcCall() {
  if (context_ == nullptr) return;
  EndClaim();
  static const absl::NoDestructor<ThreadPool> releaser(
      ThreadPoolOptions{.name = "erelong-grpc", .threads = 1});
  // A pool that could not start has logged why, and the context ends here.
  releaser->Execute([context = std::move(context_)] {}).IgnoreError();
}

absl::Status GrpcCall::SetUp(const GrpcCallOptions& options) {
  context_ = std::make_shared<grpc::ClientContext>();
  for (const auto& [key, value] : options.metadata) {
    if (absl::Status bad = CheckMetadata(key, value); !bad.ok()) return bad;
    context_->AddMetadata(key, value);
  }
  if (options.configure) options.configure(*context_);
  return ApplyDeadline();
}

absl::Status GrpcCall::SetUp(std::shared_ptr<grpc::ClientContext> context) {
  if (context == nullptr) return SetUp(GrpcCallOptions());
  context_ = std::move(context);
  claimed_ = Claims::Get().TryAdd(*context_);
  if (!claimed_) {
    return absl::InvalidArgumentError(
        "a gRPC call got a grpc::ClientContext that another call has used; "
        "pass GrpcCallOptions, or make a new context for each attempt");
  }
  return ApplyDeadline();
}

void GrpcCall::EndClaim() {
  if (std::exchange(claimed_, false)) Claims::Get().Remove(*context_);
}

absl::Status GrpcCall::ApplyDeadline() {
  if (absl::Status late = CheckDeadline(); !late.ok()) return late;
  const absl::Duration left = CurrentDeadline().remaining();
  if (left < TimeLeft(context_->raw_deadline())) {
    context_->set_deadline(gpr_time_add(
        gpr_now(GPR_CLOCK_MONOTONIC),
        gpr_time_from_nanos(absl::ToInt64Nanoseconds(left), GPR_TIMESPAN)));
  }
  return absl::OkStatus();
}

absl::Status StatusOfCall(const grpc::Status& outcome,
                          absl::Status cancel_reason) {
  const bool cancelled = outcome.error_code() == grpc::StatusCode::CANCELLED;
  if (cancelled && !cancel_reason.ok()) return cancel_reason;
  return FromGrpcStatus(outcome);
}

}  // namespace erelong::internal
