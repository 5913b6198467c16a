// The client's end of a streaming call.

#ifndef ERELONG_ADAPTERS_GRPC_INTERNAL_CLIENT_END_H_
#define ERELONG_ADAPTERS_GRPC_INTERNAL_CLIENT_END_H_

#include <mutex>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "erelong/adapters/grpc/internal/call_end.h"
#include "erelong/adapters/grpc/internal/client_call.h"
#include "erelong/adapters/grpc/internal/reader.h"
#include "erelong/adapters/grpc/internal/writer.h"
#include "erelong/futures/future.h"
#include "grpcpp/support/client_callback.h"
#include "grpcpp/support/status.h"

namespace erelong::internal {

class GrpcClientEnd : public GrpcCallEnd {
 public:
  GrpcCall& call() { return call_; }

  // Starts the call, for the owner of a hold. The future has its status.
  Future<void> Start();

  // Start(), for a call whose status ends its stream of responses.
  void StartForReader();

  // After Start(): ends the requests if `writing` succeeds, and else cancels
  // the call, so that the server cannot take a part of them for the whole.
  void AwaitRequests(Future<void> writing, GrpcHold hold,
                     std::source_location site);

 protected:
  virtual void BeginCall() = 0;
  virtual void EndRequests() = 0;

  // Whether the server's initial metadata says that it has answered.
  bool WasAnswered();
  // Closes the stream of requests, and leaves the status to the server.
  void StopWriting();

  void OnOutcome(const grpc::Status& outcome);
  // The status of the call tells how the responses ended.
  bool ConfirmsEndOfReads() const final { return false; }
  void OnReadsEnded(const absl::Status& status) final;
  void OnWriteFailed() final { StopWriting(); }
  void OnConsumerLeft() final;

 private:
  void OnRequestsEnded(absl::Status status);

  // The first reason becomes the status of the call.
  void Cancel(absl::Status reason);

  GrpcCall call_;
  Promise<void> done_;

  std::mutex mutex_;
  absl::Status cancel_reason_;
  bool stopped_writing_ = false;
  Future<void> writing_;
};

template <typename Reactor>
class GrpcClientReactor : public Reactor, public GrpcClientEnd {
 public:
  // Once the stub has bound this reactor to a call.
  GrpcHold FirstHold() {
    this->AddHold();
    return Open();
  }

 private:
  void BeginCall() final { this->StartCall(); }
  void EndRequests() final {
    if constexpr (requires(Reactor& reactor) { reactor.StartWritesDone(); }) {
      this->StartWritesDone();
    }
  }
  void OnLastHoldGone() final { this->RemoveHold(); }
  void OnReadInitialMetadataDone(bool ok) final {
    // gRPC fills the metadata's map at its first use, with no lock. So only a
    // call with no stream of responses, whose consumer might use it, may look.
    constexpr bool kHasOneResponse =
        !requires(Reactor& reactor) { reactor.StartRead(nullptr); };
    if (!ok || (kHasOneResponse && WasAnswered())) StopWriting();
  }
  void OnDone(const grpc::Status& outcome) final { OnOutcome(outcome); }
};

template <typename Request, typename Response>
struct GrpcServerStreamingCall final
    : GrpcReader<Response,
                 GrpcClientReactor<grpc::ClientReadReactor<Response>>> {
  explicit GrpcServerStreamingCall(Request given) : request(std::move(given)) {}

  const Request request;
};

template <typename Request, typename Response>
struct GrpcClientStreamingCall final
    : GrpcWriter<Request,
                 GrpcClientReactor<grpc::ClientWriteReactor<Request>>> {
  Response response;
};

template <typename Request, typename Response>
using GrpcBidiStreamingCall = GrpcWriter<
    Request,
    GrpcReader<Response,
               GrpcClientReactor<grpc::ClientBidiReactor<Request, Response>>>>;

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_GRPC_INTERNAL_CLIENT_END_H_
