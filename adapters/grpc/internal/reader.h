// The layer of a reactor that turns incoming messages into a stream. It reads
// one message ahead of its consumer, and gRPC's flow control does the rest.

#ifndef ERELONG_ADAPTERS_GRPC_INTERNAL_READER_H_
#define ERELONG_ADAPTERS_GRPC_INTERNAL_READER_H_

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "erelong/adapters/grpc/internal/call_end.h"
#include "erelong/streams/internal/node.h"
#include "erelong/streams/stream.h"

namespace erelong::internal {

// gRPC reports a message that does not parse as it does the end of the stream.
// But parsing clears its target first, so a mark in that tells the two apart.
template <typename T>
class UnreadMark {
 public:
  static void Put(T& message) {
    if constexpr (kIsProtobuf) {
      static_cast<void>(message.ParsePartialFromString(std::string(kBytes)));
    }
  }

  static bool WasErased(const T& message) {
    if constexpr (kIsProtobuf) {
      return message.ByteSizeLong() != sizeof(kBytes) - 1 ||
             message.SerializePartialAsString() != kBytes;
    } else {
      return false;
    }
  }

 private:
  static constexpr bool kIsProtobuf =
      requires(const T& message) { message.SerializePartialAsString(); };
  // Field 19000, a number that no message may declare.
  static constexpr char kBytes[] = "\xC0\xA3\x09\x01";
};

template <typename T, typename Base>
class GrpcReader : public Base {
 public:
  using Base::Base;

  // Once. `borrows` says that the call uses its caller's locals.
  Stream<T> ReadAll(const GrpcHold& hold, bool borrows = false) {
    hold_ = hold;
    Read();
    auto node = std::make_unique<Source>(
        std::static_pointer_cast<GrpcReader>(this->shared_from_this()));
    return streams_internal::StreamAccess::Wrap<T>(
        {.root = streams_internal::Input<T>(std::move(node)),
         .borrows = borrows});
  }

  void StopReading() final {
    GrpcHold released;
    const std::lock_guard lock(mutex_);
    released.swap(hold_);
  }

  void EndReading(const absl::Status& status) final {
    Lock lock(mutex_);
    if (end_.has_value()) return;
    end_ = status;
    const GrpcHold released = std::move(hold_);
    Wake(lock);
  }

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Poller = streams_internal::Poller;
  using Step = streams_internal::Step;

  class Source final : public streams_internal::Node<T> {
   public:
    explicit Source(std::shared_ptr<GrpcReader> reader)
        : reader_(std::move(reader)) {}

    Step Poll(std::optional<T>& out, Poller& poller) override {
      return reader_->Take(out, poller);
    }
    bool Close(Poller& poller) override { return reader_->Leave(poller); }

   private:
    const std::shared_ptr<GrpcReader> reader_;
  };

  void Read() {
    UnreadMark<T>::Put(message_);
    this->StartRead(&message_);
  }

  void OnReadDone(bool ok) final {
    if (ok && !confirming_) {
      Lock lock(mutex_);
      full_ = true;
      return Wake(lock);
    }
    const bool unreadable = ok || UnreadMark<T>::WasErased(message_);
    if (!unreadable && this->ConfirmsEndOfReads() && ReadToConfirm()) return;
    this->OnReadsEnded(
        unreadable ? absl::InternalError("a gRPC message could not be parsed")
                   : absl::OkStatus());
    StopReading();
  }

  // False if it has done so before, or if reading has stopped.
  bool ReadToConfirm() {
    Lock lock(mutex_);
    const GrpcHold hold = hold_;
    lock.unlock();
    if (hold == nullptr || std::exchange(confirming_, true)) return false;
    Read();
    return true;
  }

  Step Take(std::optional<T>& out, Poller& poller) {
    Lock lock(mutex_);
    if (!full_) {
      if (end_.has_value()) return poller.End(*end_);
      waker_ = poller.waker;
      return Step::kPending;
    }
    full_ = false;
    const GrpcHold hold = hold_;
    lock.unlock();
    out.emplace(std::move(message_));
    if (hold != nullptr) Read();
    return Step::kItem;
  }

  bool Leave(Poller& poller) {
    Lock lock(mutex_);
    if (end_.has_value()) return true;
    waker_ = poller.waker;
    lock.unlock();
    this->OnConsumerLeft();
    return false;
  }

  // Unlocks.
  void Wake(Lock& lock) {
    const streams_internal::Waker waker = std::move(waker_);
    lock.unlock();
    if (waker != nullptr) waker->Wake();
  }

  // It is gRPC's during a read, and the consumer's once `full_` has been set.
  T message_;
  bool confirming_ = false;  // Only OnReadDone() uses it.

  std::mutex mutex_;
  bool full_ = false;
  GrpcHold hold_;
  std::optional<absl::Status> end_;
  streams_internal::Waker waker_;
};

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_GRPC_INTERNAL_READER_H_
