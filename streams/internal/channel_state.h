// What a channel's senders and consumers share.
//
//   1. An item is in one place: with a blocked send, in the queue, with a
//      consumer, or with the handler of undelivered items.
//   2. Sends are blocked only while the queue is full, and enter in order.
//   3. Promises, wakers and the handler are called after the lock is released.

#ifndef ERELONG_STREAMS_INTERNAL_CHANNEL_STATE_H_
#define ERELONG_STREAMS_INTERNAL_CHANNEL_STATE_H_

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "erelong/executors/error_handler.h"
#include "erelong/futures/callback.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/primitives.h"
#include "erelong/streams/internal/node.h"
#include "erelong/streams/internal/ring.h"

namespace erelong::streams_internal {

template <typename T>
class ChannelState final
    : public Home<T>,
      public std::enable_shared_from_this<ChannelState<T>> {
 public:
  ChannelState(size_t capacity, Callback<void(T)> on_undelivered)
      : capacity_(capacity), on_undelivered_(std::move(on_undelivered)) {}

  // Moves `item` only on success.
  absl::Status TrySend(T& item) {
    const Entry entry = Enter(item, nullptr);
    if (entry == Entry::kFull) {
      return absl::ResourceExhaustedError("the channel is full");
    }
    return entry == Entry::kQueued ? absl::OkStatus() : Refusal();
  }

  Future<void> Send(T item) {
    const Entry entry = Enter(item, nullptr);
    if (entry == Entry::kQueued) return Ready();
    if (entry == Entry::kFull) return Block(std::move(item));
    on_undelivered_.Call(std::move(item));
    return Failed(Refusal());
  }

  // The first call counts. Blocked sends fail, unless `keep_blocked`.
  void Close(absl::Status status, bool keep_blocked) {
    Lock lock(lock_);
    if (end_.has_value()) return;
    end_ = std::move(status);
    const Sends refused = keep_blocked ? Sends() : UnblockAll();
    WakeConsumers(lock);
    for (const auto& send : refused) Fail(*send, Refusal());
  }

  void PutBack(T item) override {
    Lock lock(lock_);
    if (consumers_ == 0) {
      lock.unlock();
      return on_undelivered_ ? on_undelivered_.Call(std::move(item))
                             : ReportLoss(1);
    }
    items_.PushFront(std::move(item));
    WakeConsumers(lock);
  }

  void AddConsumer() {
    const Lock lock(lock_);
    ++consumers_;
  }

  void RemoveConsumer(const Waker& waker) {
    Lock lock(lock_);
    sleepers_.erase(std::remove(sleepers_.begin(), sleepers_.end(), waker),
                    sleepers_.end());
    if (--consumers_ > 0) return;
    if (!end_.has_value()) {
      end_ = absl::FailedPreconditionError("the channel's consumers have left");
    }
    Ring<T> left;
    left.Swap(items_);
    const Sends refused = UnblockAll();
    lock.unlock();
    if (!left.empty() && !on_undelivered_) ReportLoss(left.size());
    for (size_t i = 0; i < left.size(); ++i)
      on_undelivered_.Call(std::move(left[i]));
    for (const auto& send : refused) Fail(*send, Refusal());
  }

  Step Receive(std::optional<T>& out, Poller& poller) {
    Lock lock(lock_);
    if (items_.empty()) {
      if (end_.has_value()) return poller.End(*end_);
      if (std::ranges::find(sleepers_, poller.waker) == sleepers_.end()) {
        sleepers_.push_back(poller.waker);
      }
      return Step::kPending;
    }
    items_.PopFront(out);
    if (!blocked_.empty()) Admit(lock);
    return Step::kItem;
  }

 private:
  using Lock = std::unique_lock<SpinLock>;

  enum class Entry { kQueued, kFull, kClosed };

  struct BlockedSend : ListNode {
    BlockedSend(T&& given, Promise<void> answer)
        : item(std::move(given)), promise(std::move(answer)) {}

    T item;
    const Promise<void> promise;
    // The list's reference. Whoever takes it answers the sender.
    std::shared_ptr<BlockedSend> listed;
  };
  using Sends = absl::InlinedVector<std::shared_ptr<BlockedSend>, 1>;

  // If the queue is full, lists `send`, which may be null.
  Entry Enter(T& item, const std::shared_ptr<BlockedSend>& send) {
    Lock lock(lock_);
    if (end_.has_value()) return Entry::kClosed;
    if (items_.size() < capacity_) {
      items_.PushBack(std::move(item));
      WakeConsumers(lock);
      return Entry::kQueued;
    }
    if (send != nullptr) {
      send->listed = send;
      blocked_.PushBack(*send);
    }
    return Entry::kFull;
  }

  Future<void> Block(T item) {
    auto [promise, future] = MakePromise<void>();
    const auto send = std::make_shared<BlockedSend>(std::move(item), promise);
    const Entry entry = Enter(send->item, send);
    if (entry == Entry::kQueued) {
      promise.Set();
    } else if (entry == Entry::kClosed) {
      Fail(*send, Refusal());
    } else {
      promise.OnCancel(
          [self = this->shared_from_this(), send](absl::Status reason) {
            Lock lock(self->lock_);
            if (send->listed == nullptr) return;
            Unblock(*send);
            lock.unlock();
            self->Fail(*send, std::move(reason));
          });
    }
    return std::move(future);
  }

  static std::shared_ptr<BlockedSend> Unblock(BlockedSend& send) {
    send.Unlink();
    return std::move(send.listed);
  }

  Sends UnblockAll() {
    Sends sends;
    while (!blocked_.empty()) sends.push_back(Unblock(blocked_.front()));
    return sends;
  }

  // Fills the queue from the sends that are still wanted, and unlocks.
  void Admit(Lock& lock) {
    Sends admitted;
    Sends given_up;
    while (items_.size() < capacity_ && !blocked_.empty()) {
      std::shared_ptr<BlockedSend> send = Unblock(blocked_.front());
      const bool wanted = send->promise.Reserve();
      if (wanted) items_.PushBack(std::move(send->item));
      (wanted ? admitted : given_up).push_back(std::move(send));
    }
    lock.unlock();
    for (const auto& send : given_up) {
      absl::Status reason = send->promise.cancel_reason();
      reason.Update(absl::CancelledError("the sender gave up"));
      Fail(*send, std::move(reason));
    }
    for (const auto& send : admitted) send->promise.Deliver(absl::OkStatus());
  }

  // Unlocks. It wakes all of them, since any one may have stopped waiting.
  void WakeConsumers(Lock& lock) {
    if (sleepers_.empty()) return lock.unlock();
    const auto woken = std::exchange(sleepers_, {});
    lock.unlock();
    for (const Waker& waker : woken) waker->Wake();
  }

  // For one who has seen `end_` set, after which it never changes.
  absl::Status Refusal() const {
    if (end_->ok())
      return absl::FailedPreconditionError("the channel is closed");
    return absl::FailedPreconditionError(
        absl::StrCat("the channel is closed: ", end_->message()));
  }

  void Fail(BlockedSend& send, absl::Status why) {
    on_undelivered_.Call(std::move(send.item));
    send.promise.Set(std::move(why));
  }

  static void ReportLoss(size_t count) {
    ReportUnhandledError(absl::DataLossError(absl::StrCat(
        "a channel's last consumer left ", count,
        " items behind: give MakeChannel() a handler of undelivered items")));
  }

  const size_t capacity_;
  const Callback<void(T)> on_undelivered_;

  SpinLock lock_;
  Ring<T> items_;
  IntrusiveList<BlockedSend> blocked_;
  absl::InlinedVector<Waker, 1> sleepers_;
  int consumers_ = 0;
  std::optional<absl::Status> end_;
};

// One consumer of a channel.
template <typename T>
class ReceiverNode final : public Node<T> {
 public:
  explicit ReceiverNode(std::shared_ptr<ChannelState<T>> channel)
      : channel_(std::move(channel)) {
    channel_->AddConsumer();
  }

  Step Poll(std::optional<T>& out, Poller& poller) override {
    return channel_->Receive(out, poller);
  }

  bool Close(Poller& poller) override {
    channel_->RemoveConsumer(poller.waker);
    return true;
  }

 private:
  const std::shared_ptr<ChannelState<T>> channel_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_CHANNEL_STATE_H_
