#include "erelong/adapters/grpc/internal/reactor.h"

#include "absl/status/status.h"
#include "erelong/adapters/grpc/internal/time_left.h"
#include "erelong/adapters/grpc/status.h"
#include "erelong/futures/timeout.h"

namespace erelong::internal {
namespace {

// gRPC calls OnCancel() and OnDone() only once the method has returned this
// reactor, and OnDone() last.
class UnaryReactor final : public grpc::ServerUnaryReactor {
 public:
  UnaryReactor(Deadline deadline, absl::FunctionRef<Future<void>()> answer,
               const GrpcServeOptions& options, std::source_location site) {
    // Finish() frees the request, so it follows the handler and not the
    // timeout, which does not wait. The caller has a timeout of its own.
    const auto answer_and_finish = [&] {
      return answer().Handle(
          Inline(), [this, options](const absl::Status& status) {
            Finish(ToGrpcStatus(status, options.max_error_bytes));
          });
    };
    work_ = WithDeadline(deadline, answer_and_finish, site)
                .Handle(Inline(), [](const absl::Status& /*timeout*/) {});
  }

  void OnCancel() override {
    work_.Cancel(absl::CancelledError("the gRPC call was cancelled"));
  }

  void OnDone() override { delete this; }

 private:
  Future<void> work_;
};

}  // namespace

grpc::ServerUnaryReactor* NewUnaryReactor(
    const grpc::CallbackServerContext& context,
    absl::FunctionRef<Future<void>()> answer, const GrpcServeOptions& options,
    std::source_location site) {
  return new UnaryReactor(Deadline::After(TimeLeft(context.raw_deadline())),
                          answer, options, site);
}

}  // namespace erelong::internal
