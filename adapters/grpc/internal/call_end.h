// One end of a streaming call. Its reactor is built in layers:
//
//   GrpcWriter, GrpcReader   whichever its shape needs
//   GrpcClientReactor or GrpcServerReactor
//   GrpcCallEnd              through which the layers talk to each other
//
//   1. Only the owner of a hold starts an operation. When the last hold goes, a
//      client lets gRPC call OnDone(), and a server calls Finish().
//   2. A write has a hold until it is done, so Finish() never overlaps one.
//   3. Neither gRPC nor the user's code is called under a lock.

#ifndef ERELONG_ADAPTERS_GRPC_INTERNAL_CALL_END_H_
#define ERELONG_ADAPTERS_GRPC_INTERNAL_CALL_END_H_

#include <memory>
#include <utility>

#include "absl/status/status.h"

namespace erelong::internal {

// Keeps a call open, and its reactor alive.
using GrpcHold = std::shared_ptr<void>;

inline absl::Status GrpcCallEnded() {
  return absl::CancelledError("the gRPC call has ended");
}

class GrpcCallEnd : public std::enable_shared_from_this<GrpcCallEnd> {
 public:
  virtual ~GrpcCallEnd() = default;

  // The reader's part, if there is one. No more reads start after either, and
  // the first status ends the stream, after a message that has arrived.
  virtual void StopReading() {}
  virtual void EndReading(const absl::Status& /*status*/) {}

 protected:
  // Once. The reactor lives at least until Close().
  GrpcHold Open() {
    self_ = shared_from_this();
    return std::make_shared<Holder>(self_);
  }

  // For OnDone(). It may destroy the reactor.
  void Close() { const auto self = std::move(self_); }

  // The client's or the server's part.
  virtual void OnLastHoldGone() = 0;
  // Whether a failed read is tried once more before OnReadsEnded().
  virtual bool ConfirmsEndOfReads() const = 0;
  // `status` is OK unless a message was unreadable.
  virtual void OnReadsEnded(const absl::Status& status) = 0;
  virtual void OnWriteFailed() = 0;
  // EndReading() must follow.
  virtual void OnConsumerLeft() = 0;

 private:
  struct Holder {
    explicit Holder(std::shared_ptr<GrpcCallEnd> held) : end(std::move(held)) {}
    ~Holder() { end->OnLastHoldGone(); }

    const std::shared_ptr<GrpcCallEnd> end;
  };

  std::shared_ptr<GrpcCallEnd> self_;
};

// A server adds this key to its initial metadata if that leaves with the status
// of a client-streaming call. gRPC's callback API tells a client that may still
// write nothing else about the end, unless it is an error with no metadata.
inline constexpr char kGrpcAnsweredKey[] = "erelong-answered";

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_GRPC_INTERNAL_CALL_END_H_
