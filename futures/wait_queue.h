// WaitQueue: a building block that queues callers, first come first served. It
// is behind every part of futures/sync/.
//
//   erelong::WaitQueue<void>::Waiter waiter(room_);
//   std::unique_lock lock(room_);
//   const bool open = open_;
//   const bool queued = !open && queue_.Push(waiter);
//   lock.unlock();
//   if (queued) return waiter.Await();
//   return waiter.Answer(open ? absl::OkStatus() : room_.FullError(site));
//
// To serve a waiter, Pop() it under the lock, and answer it outside. A waiter
// that is cancelled, or reaches its deadline, leaves by itself. A wait makes
// one allocation.

#ifndef ERELONG_FUTURES_WAIT_QUEUE_H_
#define ERELONG_FUTURES_WAIT_QUEUE_H_

#include <concepts>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <source_location>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/intrusive_list.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/chain/wait_node.h"
#include "erelong/futures/sync/wait_stats.h"  // IWYU pragma: export
#include "erelong/futures/timeout.h"

namespace erelong {

// A base class with `void OnGaveUp() noexcept`, for WaitQueue::Push().
using internal::WaitObserver;

template <FutureValue T>
class WaitQueue;

// The lock, bound and counters that all the queues of one object share. The
// lock spins, so hold it for a few instructions that run no user code.
class WaitRoom {
 public:
  // `option` is a literal that names the bound in errors.
  WaitRoom(std::string_view option, int64_t max_waiting)
      : option_(option), max_waiting_(max_waiting) {}

  void lock() { line_.lock.lock(); }
  void unlock() { line_.lock.unlock(); }

  // Whether the bound is at least `least`.
  absl::Status Validate(int64_t least = 0) const;
  absl::Status FullError(
      std::source_location site = std::source_location::current()) const;

  // Needs the lock.
  WaitStats counts() const {
    return {.waiting = line_.waiting,
            .waited = waited_,
            .gave_up = line_.gave_up,
            .refused = refused_};
  }

  WaitStats stats() {
    const std::lock_guard lock(*this);
    return counts();
  }

 private:
  template <FutureValue T>
  friend class WaitQueue;

  static absl::Status UnansweredError();

  internal::WaitLine line_;
  int64_t waited_ = 0;
  int64_t refused_ = 0;
  const std::string_view option_;
  const int64_t max_waiting_;
};

template <FutureValue T>
class WaitQueue {
  using Node = internal::WaitNode;
  using Outcome = internal::Outcome;

 public:
  // The caller's side. It is made, used up and destroyed outside the lock.
  class Waiter {
   public:
    explicit Waiter(WaitRoom& room,
                    std::source_location site = std::source_location::current())
        : unqueued_(new Node(room.line_, site)),
          future_(internal::Access::Wrap<T>(internal::Chain::Of(unqueued_))),
          site_(site) {}
    Waiter(const Waiter&) = delete;
    Waiter& operator=(const Waiter&) = delete;
    ~Waiter() {
      if (unqueued_ != nullptr) {
        unqueued_->Forget();
        unqueued_->Answer(Outcome());
      } else if (future_.valid()) {
        node().CatchUp();
      }
    }

    // The future of a waiter that was pushed.
    Future<T> Await() {
      if (unqueued_ != nullptr) return Answer(WaitRoom::UnansweredError());
      node().CatchUp();
      // The timeout of WithDeadline() does not reach work that was detached.
      const Deadline deadline = CurrentDeadline();
      if (deadline == Deadline::Never()) return std::move(future_);
      return Within(std::move(future_), deadline, site_);
    }

    // The future of one that was not.
    template <ResultFor<T> From>
    Future<T> Answer(From&& result) {
      return internal::Access::Wrap<T>(
          internal::Chain::Ready(Outcome::Of<T>(std::forward<From>(result))));
    }

   private:
    friend class WaitQueue;

    Node& node() {
      return *static_cast<Node*>(
          internal::Access::Untyped(future_).get().source());
    }

    Node* unqueued_;
    Future<T> future_;
    const std::source_location site_;
  };

  // A waiter that has left the queue. Answer it once, outside the lock, which
  // runs its inline stages. If this is destroyed first, it fails with kAborted.
  class [[nodiscard]] Turn {
   public:
    Turn(Turn&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
    ~Turn() {
      if (node_ != nullptr) Set(WaitRoom::UnansweredError());
    }

    template <ResultFor<T> From = T>
    void Set(From&& result) {
      const Outcome outcome = Outcome::Of<T>(std::forward<From>(result));
      std::exchange(node_, nullptr)->Answer(outcome);
    }

    // Promise::Offer(), for a value that goes back by itself when it is
    // destroyed, as a Permit does.
    template <std::same_as<T> Value>
    [[nodiscard]] bool Offer(Value& value) {
      if (node_->Reserve()) {
        Set(std::move(value));
        return true;
      }
      Set(node_->cancelled() ? node_->reason() : absl::CancelledError());
      return false;
    }

   private:
    friend class WaitQueue;

    explicit Turn(Node& node) : node_(&node) {}

    Node* node_;
  };

  // `room` outlives the queue.
  explicit WaitQueue(WaitRoom& room) : room_(room) {}
  // Fails any waiter with kAborted.
  ~WaitQueue() {
    while (TryPop()) {
    }
  }

  // These three need the lock.

  bool empty() const { return nodes_.empty(); }

  // False if the room is full. `exempt` waiters do not count towards its bound.
  // The waiter holds `observer` until it is answered.
  [[nodiscard]] bool Push(Waiter& waiter, int64_t exempt = 0,
                          std::shared_ptr<WaitObserver> observer = nullptr) {
    if (room_.line_.waiting - exempt >= room_.max_waiting_) {
      ++room_.refused_;
      return false;
    }
    ++room_.waited_;
    std::exchange(waiter.unqueued_, nullptr)
        ->Enter(nodes_, std::move(observer));
    return true;
  }

  // Needs a queue that is not empty.
  Turn Pop() {
    Node& first = nodes_.front();
    first.Leave();
    return Turn(first);
  }

  // Answers every waiter, in order. The caller has seen to it that no more
  // come, and keeps this queue alive.
  void AnswerAll(const absl::Status& status) {
    while (std::optional<Turn> turn = TryPop()) turn->Set(status);
  }

 private:
  std::optional<Turn> TryPop() {
    const std::lock_guard lock(room_);
    if (empty()) return std::nullopt;
    return Pop();
  }

  WaitRoom& room_;
  internal::IntrusiveList<Node> nodes_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_WAIT_QUEUE_H_
