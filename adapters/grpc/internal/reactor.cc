#include "erelong/adapters/grpc/internal/reactor.h"

#include <utility>

#include "erelong/adapters/grpc/internal/handler_run.h"

namespace erelong::internal {
namespace {

// gRPC calls OnCancel() and OnDone() only once the method has returned this
// reactor, and OnDone() last.
class UnaryReactor final : public grpc::ServerUnaryReactor {
 public:
  UnaryReactor(const grpc::CallbackServerContext& context,
               absl::FunctionRef<Future<void>()> answer,
               const GrpcServeOptions& options, std::source_location site) {
    run_.Start(
        context, answer,
        [this](grpc::Status outcome) { Finish(std::move(outcome)); }, options,
        site);
  }

  void OnCancel() override { run_.Cancel(); }
  void OnDone() override { delete this; }

 private:
  GrpcHandlerRun run_;
};

}  // namespace

grpc::ServerUnaryReactor* NewUnaryReactor(
    const grpc::CallbackServerContext& context,
    absl::FunctionRef<Future<void>()> answer, const GrpcServeOptions& options,
    std::source_location site) {
  return new UnaryReactor(context, answer, options, site);
}

}  // namespace erelong::internal
