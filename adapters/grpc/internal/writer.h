// The layer of a reactor that sends a stream. It asks for a message only when
// gRPC has taken the one before, which flow control holds up.

#ifndef ERELONG_ADAPTERS_GRPC_INTERNAL_WRITER_H_
#define ERELONG_ADAPTERS_GRPC_INTERNAL_WRITER_H_

#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "erelong/adapters/grpc/internal/call_end.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/future.h"
#include "erelong/streams/stream.h"

namespace erelong::internal {

template <typename T, typename Base>
class GrpcWriter : public Base {
 public:
  using Base::Base;

  // Once. It keeps `hold` until `messages` has closed, and so its generators
  // have ended. After an error, that may be later than the future says so.
  Future<void> WriteAll(Stream<T> messages, GrpcHold hold,
                        std::source_location site) {
    auto write = [this, hold = std::move(hold)](T message) {
      return Write(std::move(message), hold);
    };
    return std::move(messages).ForEach(
        Inline(), BorrowingIf(false, std::move(write)), site);
  }

 private:
  Future<void> Write(T message, GrpcHold hold) {
    auto [promise, future] = MakePromise<void>();
    message_ = std::move(message);
    written_ = std::move(promise);
    hold_ = std::move(hold);
    this->StartWrite(&message_);
    return std::move(future);
  }

  void OnWriteDone(bool ok) final {
    // Set() may start the next write.
    const GrpcHold hold = std::move(hold_);
    const Promise<void> written = std::move(written_);
    if (!ok) this->OnWriteFailed();
    written.Set(ok ? absl::OkStatus() : GrpcCallEnded());
  }

  // These belong to the one write that is under way.
  T message_;
  Promise<void> written_;
  GrpcHold hold_;
};

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_GRPC_INTERNAL_WRITER_H_
