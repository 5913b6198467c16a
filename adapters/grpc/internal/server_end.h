// The server's end of a streaming call.

#ifndef ERELONG_ADAPTERS_GRPC_INTERNAL_SERVER_END_H_
#define ERELONG_ADAPTERS_GRPC_INTERNAL_SERVER_END_H_

#include <atomic>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "erelong/adapters/grpc/internal/call_end.h"
#include "erelong/adapters/grpc/internal/handler_run.h"
#include "erelong/adapters/grpc/options.h"
#include "erelong/futures/future.h"
#include "erelong/streams/stream.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/status.h"

namespace erelong::internal {

class GrpcServerEnd : public GrpcCallEnd {
 public:
  explicit GrpcServerEnd(grpc::CallbackServerContext& context)
      : context_(context) {}

  // Calls `answer` with the first hold. Its future has the status of the call.
  void Serve(absl::FunctionRef<Future<void>(const GrpcHold&)> answer,
             const GrpcServeOptions& options, std::source_location site);

 protected:
  // When gRPC refuses a message, as for its size, it fails that read as it does
  // at the end of the requests. Only the next read shows the cancellation.
  bool ConfirmsEndOfReads() const final { return true; }
  void OnReadsEnded(const absl::Status& status) final;
  void OnWriteFailed() final { write_failed_ = true; }
  void OnConsumerLeft() final { EndReading(GrpcCallEnded()); }

  grpc::CallbackServerContext& context_;
  GrpcHandlerRun run_;
  // Written before a hold goes, and read once the last has.
  grpc::Status outcome_;

 private:
  bool CallerIsGone() const;

  // A write may fail before the context shows the cancellation.
  std::atomic<bool> write_failed_ = false;
};

template <typename Reactor>
class GrpcServerReactor : public Reactor, public GrpcServerEnd {
 public:
  using GrpcServerEnd::GrpcServerEnd;

 private:
  void OnLastHoldGone() final {
    if constexpr (!requires(Reactor& reactor) {
                    reactor.StartWrite(nullptr);
                  }) {
      context_.AddInitialMetadata(kGrpcAnsweredKey, "1");
    }
    this->Finish(std::move(outcome_));
  }
  void OnCancel() final { run_.Cancel(); }
  void OnDone() final { Close(); }
};

// `handler`, as a function of no arguments that gives it `requests`.
template <typename Fn, typename Request>
auto WithRequests(Fn&& handler, Stream<Request> requests) {
  return [handler = std::forward<Fn>(handler),
          requests = std::move(requests)]() mutable {
    return handler(std::move(requests));
  };
}

// Calls `handler()` on `executor`, and has `end` send the stream that it gives.
template <typename End, typename Fn>
Future<void> SendResponses(End* end, const GrpcHold& hold, Executor executor,
                           Fn&& handler, std::source_location site) {
  // A generator may use the handler's captures, and they may use the request.
  struct Kept {
    Kept(GrpcHold held, Fn&& fn)
        : hold(std::move(held)), handler(std::forward<Fn>(fn)) {}

    GrpcHold hold;
    std::decay_t<Fn> handler;
  };
  const auto kept = std::make_shared<Kept>(hold, std::forward<Fn>(handler));
  return Async(
             std::move(executor), [kept] { return kept->handler(); }, site)
      .Then(
          Inline(),
          [end, kept, site](typename FutureOf<Fn>::value_type responses) {
            return end->WriteAll(std::move(responses), kept, site);
          },
          site);
}

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_GRPC_INTERNAL_SERVER_END_H_
