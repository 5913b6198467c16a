// What a channel's senders and consumers share.
//
//   1. An item is in one place: with a blocked send, in the queue, with a
//      consumer, among the returns, or with the handler of undelivered items.
//   2. Sends are blocked only while the queue is full, and enter in order.
//   3. Promises, wakers and the handler are called with no lock held.
//   4. A sender or a consumer that need not wait locks only its own end. One
//      who is about to wait locks both, so the other side cannot miss it.

#ifndef ERELONG_STREAMS_INTERNAL_CHANNEL_STATE_H_
#define ERELONG_STREAMS_INTERNAL_CHANNEL_STATE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <source_location>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "erelong/executors/error_handler.h"
#include "erelong/futures/callback.h"
#include "erelong/futures/future.h"
#include "erelong/futures/patiently.h"
#include "erelong/futures/sync/primitives.h"
#include "erelong/streams/internal/node.h"
#include "erelong/streams/internal/pump.h"
#include "erelong/streams/internal/returns.h"
#include "erelong/streams/internal/tether.h"
#include "erelong/streams/internal/two_ended_ring.h"

namespace erelong::streams_internal {

template <typename T>
class ChannelState final
    : public Home<T>,
      public std::enable_shared_from_this<ChannelState<T>> {
 public:
  ChannelState(size_t capacity, Callback<void(T)> on_undelivered)
      : items_(capacity), on_undelivered_(std::move(on_undelivered)) {}

  // Moves `item` only on success.
  absl::Status TrySend(T& item) {
    const Entry entry = Enter(item);
    if (entry == Entry::kFull) {
      return absl::ResourceExhaustedError("the channel is full");
    }
    return entry == Entry::kClosed ? Refusal() : absl::OkStatus();
  }

  Future<void> Send(T item, std::source_location site) {
    const Entry entry = Enter(item);
    if (entry == Entry::kQueued) [[likely]] {
      return Ready();
    }
    return entry == Entry::kEndsTurn ? EndOfTurn()
                                     : Block(std::move(item), site);
  }

  // The first call counts. Blocked sends fail, unless `keep_blocked`.
  void Close(absl::Status status, bool keep_blocked) {
    BothEnds locks(items_);
    if (end_.has_value()) return;
    end_ = std::move(status);
    const Sends refused = keep_blocked ? Sends() : UnblockAll();
    WakeConsumers(locks);
    for (const auto& send : refused) Fail(*send, Refusal());
  }

  std::unique_ptr<Node<T>> AddConsumer() override {
    auto receiver = std::make_unique<Receiver>(this->shared_from_this());
    const Lock front(items_.front_lock());
    ++consumers_;
    return receiver;
  }

  // Flat, so that a small item stays in registers.
  [[gnu::flatten]] Future<std::optional<T>> TryNext(
      Tether<Pump<T>>& pump) override {
    Lock front(items_.front_lock());
    if (!returns_.empty() || !blocked_.empty() ||
        !items_.template HasItem</*kPatient=*/true>()) [[unlikely]] {
      return {};
    }
    const uint64_t place = items_.first_place();
    std::optional<T> item = items_.Pop();
    front.unlock();
    return ReadyOffer(std::move(item), Receipt<T>{pump.Copy(), place});
  }

  void PutBack(T item, uint64_t place) override {
    BothEnds locks(items_);
    if (consumers_ == 0) {
      locks.unlock();
      return on_undelivered_ ? on_undelivered_.Call(std::move(item))
                             : ReportLoss(1);
    }
    returns_.Put(std::move(item), place);
    WakeConsumers(locks);
  }

 private:
  using Lock = std::unique_lock<SpinLock>;

  struct BothEnds {
    explicit BothEnds(TwoEndedRing<T>& ring)
        : front(ring.front_lock()), back(ring.back_lock()) {}

    void unlock() {
      back.unlock();
      front.unlock();
    }

    Lock front;
    Lock back;
  };

  // kEndsTurn is kQueued, for every thousandth item or so: a sender whose
  // consumer keeps up would otherwise never let go of its thread.
  enum class Entry { kQueued, kEndsTurn, kFull, kClosed };

  struct BlockedSend : ListNode {
    BlockedSend(T&& given, Promise<void> answer)
        : item(std::move(given)), promise(std::move(answer)) {}

    T item;
    const Promise<void> promise;
    // The list's reference. Whoever takes it answers the sender.
    std::shared_ptr<BlockedSend> listed;
  };
  using Sends = absl::InlinedVector<std::shared_ptr<BlockedSend>, 1>;

  // One consumer.
  class Receiver final : public Node<T> {
   public:
    explicit Receiver(std::shared_ptr<ChannelState> channel)
        : channel_(std::move(channel)) {}

    std::shared_ptr<Home<T>> home() const override { return channel_; }

    Step Poll(std::optional<T>& out, Poller& poller) override {
      return channel_->Receive(out, poller);
    }

    bool Close(Poller& poller) override {
      channel_->RemoveConsumer(poller.waker);
      return true;
    }

   private:
    const std::shared_ptr<ChannelState> channel_;
  };

  [[gnu::always_inline]] Entry Enter(T& item) {
    Lock back(items_.back_lock());
    if (end_.has_value() || !blocked_.empty() ||
        !items_.template HasRoom</*kPatient=*/true>()) [[unlikely]] {
      back.unlock();
      return EnterOrList(item, nullptr);
    }
    const uint64_t place = items_.Push(std::move(item));
    WakeConsumers(back);
    return (place + 1) % kBudget != 0 ? Entry::kQueued : Entry::kEndsTurn;
  }

  // If the queue is full, lists `send`, which may be null.
  [[gnu::noinline]] Entry EnterOrList(
      T& item, const std::shared_ptr<BlockedSend>& send) {
    BothEnds locks(items_);
    if (end_.has_value()) return Entry::kClosed;
    if (items_.MakeRoom()) {
      items_.Push(std::move(item));
      WakeConsumers(locks);
      return Entry::kQueued;
    }
    if (send != nullptr) {
      send->listed = send;
      blocked_.PushBack(*send);
    }
    return Entry::kFull;
  }

  [[gnu::noinline]] Future<void> Block(T item, std::source_location site) {
    auto [promise, future] = MakePromise<void>(site);
    const auto send = std::make_shared<BlockedSend>(std::move(item), promise);
    const Entry entry = EnterOrList(send->item, send);
    if (entry == Entry::kQueued) {
      promise.Set();
    } else if (entry == Entry::kClosed) {
      Fail(*send, Refusal());
    } else {
      promise.OnCancel(
          [self = this->shared_from_this(), send](absl::Status reason) {
            BothEnds locks(self->items_);
            if (send->listed == nullptr) return;
            Unblock(*send);
            locks.unlock();
            self->Fail(*send, std::move(reason));
          });
    }
    // The item may enter before a timeout is even attached.
    return Patiently(std::move(future));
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

  // Needs the front, and an item. Gives its place.
  uint64_t Pop(std::optional<T>& out) {
    if (!returns_.empty()) [[unlikely]] {
      return returns_.TakeFirst(out);
    }
    const uint64_t place = items_.first_place();
    out.emplace(*items_.Pop());
    return place;
  }

  Step Receive(std::optional<T>& out, Poller& poller) {
    Lock front(items_.front_lock());
    if (returns_.empty() && !items_.template HasItem</*kPatient=*/true>()) {
      const Lock back(items_.back_lock());
      if (!items_.HasItem()) {
        if (end_.has_value()) return poller.End(*end_);
        if (!std::ranges::contains(sleepers_, poller.waker)) {
          sleepers_.push_back(poller.waker);
        }
        return Step::kPending;
      }
    }
    poller.place = Pop(out);
    if (!blocked_.empty()) Admit(std::move(front));
    return Step::kItem;
  }

  // Fills the queue from the sends that are still wanted, and unlocks.
  [[gnu::noinline]] void Admit(Lock front) {
    Sends admitted;
    Sends given_up;
    Lock back(items_.back_lock());
    while (!blocked_.empty() && items_.HasRoom()) {
      std::shared_ptr<BlockedSend> send = Unblock(blocked_.front());
      const bool wanted = send->promise.Reserve();
      if (wanted) items_.Push(std::move(send->item));
      (wanted ? admitted : given_up).push_back(std::move(send));
    }
    back.unlock();
    front.unlock();
    for (const auto& send : given_up) {
      absl::Status reason = send->promise.cancel_reason();
      reason.Update(absl::CancelledError("the sender gave up"));
      Fail(*send, std::move(reason));
    }
    for (const auto& send : admitted) send->promise.Deliver(absl::OkStatus());
  }

  void RemoveConsumer(const Waker& waker) {
    BothEnds locks(items_);
    sleepers_.erase(std::remove(sleepers_.begin(), sleepers_.end(), waker),
                    sleepers_.end());
    if (--consumers_ > 0) return;
    if (!end_.has_value()) {
      end_ = absl::FailedPreconditionError("the channel's consumers have left");
    }
    const Sends refused = UnblockAll();
    locks.unlock();
    size_t left = 0;
    for (std::optional<T> item; PopLeftover(item); item.reset(), ++left) {
      on_undelivered_.Call(std::move(*item));
    }
    if (left != 0 && !on_undelivered_) ReportLoss(left);
    for (const auto& send : refused) Fail(*send, Refusal());
  }

  bool PopLeftover(std::optional<T>& out) {
    const Lock front(items_.front_lock());
    if (!returns_.empty() || items_.HasItem()) Pop(out);
    return out.has_value();
  }

  // Unlocks. It wakes all of them, since any one may have stopped waiting.
  template <typename Locks>
  void WakeConsumers(Locks& locks) {
    if (sleepers_.empty()) [[likely]] {
      return locks.unlock();
    }
    WakeSleepers(std::move(locks));
  }

  template <typename Locks>
  [[gnu::noinline]] void WakeSleepers(Locks locks) {
    const auto woken = std::move(sleepers_);
    sleepers_.clear();
    locks.unlock();
    for (const Waker& waker : woken) waker->Wake();
  }

  // For one who has seen `end_` set, after which it never changes.
  absl::Status Refusal() const {
    if (end_->ok()) {
      return absl::FailedPreconditionError("the channel is closed");
    }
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

  TwoEndedRing<T> items_;

  // To change these takes both ends, so either will do to read them.
  IntrusiveList<BlockedSend> blocked_;
  std::optional<absl::Status> end_;

  // The front guards these.
  Returns<T> returns_;
  int consumers_ = 0;

  const Callback<void(T)> on_undelivered_;

  // The back guards this.
  absl::InlinedVector<Waker, 1> sleepers_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_CHANNEL_STATE_H_
