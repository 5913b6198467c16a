// The fair queue of futures behind every part of futures/sync/.
//
// A call makes a Waiter, decides under the lock whether to Push() it, and then
// calls Await() or Answer() outside the lock. Invariants:
//
//  1. A node belongs to its promise's cancel hook.
//  2. Whoever unlinks a node takes its promise, and sets it outside the lock.

#ifndef ERELONG_FUTURES_SYNC_INTERNAL_WAIT_QUEUE_H_
#define ERELONG_FUTURES_SYNC_INTERNAL_WAIT_QUEUE_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <source_location>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/primitives.h"
#include "erelong/futures/sync/wait_stats.h"
#include "erelong/futures/timeout.h"

namespace erelong::sync_internal {

// The lock, bound and counters that all the queues of one object share.
class WaitRoom {
 public:
  // `option` is a literal that names the bound in errors.
  WaitRoom(std::string_view option, int64_t max_waiting)
      : option_(option), max_waiting_(max_waiting) {}

  void lock() { lock_.lock(); }
  void unlock() { lock_.unlock(); }

  // Whether the bound is at least `least`.
  absl::Status Validate(int64_t least = 0) const;
  absl::Status FullError() const;

  // Needs the lock.
  const WaitStats& counts() const { return counts_; }

  WaitStats stats() {
    const std::lock_guard lock(lock_);
    return counts_;
  }

 private:
  template <typename T>
  friend class WaitQueue;

  SpinLock lock_;
  const std::string_view option_;
  const int64_t max_waiting_;
  WaitStats counts_;
};

template <typename T>
class WaitQueue {
  struct Node : ListNode, Pooled {
    Promise<T> promise;
  };

 public:
  class Waiter {
   public:
    Waiter() {
      std::tie(promise_, future_) = MakePromise<T>();
      node_->promise = promise_;
    }

    // For a waiter that was not pushed.
    template <ResultFor<T> From>
    Future<T> Answer(From&& result) {
      promise_.Set(std::forward<From>(result));
      return std::move(future_);
    }

   private:
    friend class WaitQueue;

    std::unique_ptr<Node> node_ = std::make_unique<Node>();
    Promise<T> promise_;
    Future<T> future_;
  };

  explicit WaitQueue(WaitRoom& room) : room_(room) {}

  // These three need the lock.

  bool empty() const { return nodes_.empty(); }

  // False if the room is full. `exempt` waiters do not count towards its bound.
  [[nodiscard]] bool Push(Waiter& waiter, int64_t exempt = 0) {
    WaitStats& counts = room_.counts_;
    if (counts.waiting - exempt >= room_.max_waiting_) {
      ++counts.refused;
      return false;
    }
    ++counts.waiting;
    ++counts.waited;
    nodes_.PushBack(*waiter.node_);
    return true;
  }

  Promise<T> Pop() { return Unlink(nodes_.front()); }

  // The future of a waiter that was pushed. If that is cancelled, or reaches
  // the current deadline, it leaves, and `left()` is called outside the lock.
  // `left` must keep this queue alive.
  template <typename Left>
  Future<T> Await(Waiter& waiter, Left left, std::source_location site) {
    waiter.promise_.OnCancel([this, node = std::move(waiter.node_),
                              left = std::move(left)](absl::Status reason) {
      std::unique_lock lock(room_);
      if (!node->linked()) return;
      ++room_.counts_.gave_up;
      const Promise<T> promise = Unlink(*node);
      lock.unlock();
      left();
      promise.Set(std::move(reason));
    });
    // The timeout of WithDeadline() does not reach work that was detached.
    const Deadline deadline = CurrentDeadline();
    if (deadline == Deadline::Never()) return std::move(waiter.future_);
    return Within(std::move(waiter.future_), deadline, site);
  }

  // Answers every waiter, in order. The caller has seen to it that no more
  // come, and keeps this queue alive.
  void AnswerAll(const absl::Status& status) {
    while (true) {
      std::unique_lock lock(room_);
      if (empty()) return;
      const Promise<T> promise = Pop();
      lock.unlock();
      promise.Set(status);
    }
  }

 private:
  Promise<T> Unlink(Node& node) {
    --room_.counts_.waiting;
    node.Unlink();
    return std::move(node.promise);
  }

  WaitRoom& room_;
  IntrusiveList<Node> nodes_;
};

// Promise::Offer(), for a value that goes back by itself when it is destroyed.
template <typename T>
bool HandOver(Promise<T> promise, T& value) {
  return promise.Offer(value, [](T /*unused*/) {});
}

}  // namespace erelong::sync_internal

#endif  // ERELONG_FUTURES_SYNC_INTERNAL_WAIT_QUEUE_H_
