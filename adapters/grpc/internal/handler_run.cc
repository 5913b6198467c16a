#include "erelong/adapters/grpc/internal/handler_run.h"

#include <utility>

#include "erelong/adapters/grpc/internal/time_left.h"
#include "erelong/adapters/grpc/status.h"
#include "erelong/futures/timeout.h"

namespace erelong::internal {

void GrpcHandlerRun::Start(const grpc::CallbackServerContext& context,
                           absl::FunctionRef<Future<void>()> answer,
                           absl::AnyInvocable<void(grpc::Status)> finish,
                           const GrpcServeOptions& options,
                           std::source_location site) {
  // Finishing frees the request, so it follows the handler and not the timeout,
  // which does not wait. The caller has a timeout of its own.
  const auto answer_and_finish = [&] {
    return answer().Handle(Inline(), [finish = std::move(finish), options](
                                         const absl::Status& status) mutable {
      finish(ToGrpcStatus(status, options.max_error_bytes));
    });
  };
  work_ = WithDeadline(Deadline::After(TimeLeft(context.raw_deadline())),
                       answer_and_finish, site)
              .Handle(Inline(), [](const absl::Status& /*timeout*/) {});
}

}  // namespace erelong::internal
