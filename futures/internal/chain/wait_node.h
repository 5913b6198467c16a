// A caller in a queue. The one node is its place in the queue, the source of
// its future and its entry on its request's roster. Invariants:
//
//  1. Whoever takes a node out of its queue answers it, outside the lock. So it
//     has one producer, and needs no reference but its chain's.
//  2. A node's line is alive for as long as the node points to it.

#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_WAIT_NODE_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_WAIT_NODE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <source_location>
#include <utility>

#include "erelong/base/intrusive_list.h"
#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/chain/link.h"
#include "erelong/futures/internal/chain/outcome.h"
#include "erelong/futures/internal/chain/source.h"
#include "erelong/futures/internal/request/recorder.h"
#include "erelong/futures/internal/request/request.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {

// What a node needs of the owner of its queue.
struct WaitLine {
  // Waits for a canceller that is about to take the lock.
  ~WaitLine();

  SpinLock lock;  // Guards the counts, and the lists of nodes.
  int64_t waiting = 0;
  int64_t gave_up = 0;
};

// Hears when a waiter gives up.
class WaitObserver {
 public:
  // Called outside the lock, before the waiter's future fails.
  virtual void OnGaveUp() noexcept = 0;

 protected:
  ~WaitObserver() = default;
};

class WaitNode final : public Source, public ListNode {
 public:
  WaitNode(WaitLine& line, std::source_location site) : line_(&line) {
    if (Request* request = CurrentRequest()) Enlist(*request, site);
  }

  // These two need the lock.

  void Enter(IntrusiveList<WaitNode>& queue,
             std::shared_ptr<WaitObserver>&& observer) {
    ++line()->waiting;
    if (observer != nullptr) observer_ = std::move(observer);
    queue.PushBack(*this);
  }

  void Leave() {
    --line()->waiting;
    Unlink();
    Forget();
  }

  // For a node that is never going to enter.
  void Forget() { line_.store(nullptr, std::memory_order_release); }

  // Called after Enter(), outside the lock. Either a canceller's turn with the
  // lock came later than that, or this sees its mark.
  void CatchUp() {
    if (cancelled()) [[unlikely]] {
      if (Withdraw()) GiveUp();
    }
  }

  // Binds the consumer to take a value. False if it has given up.
  bool Reserve() { return !cancelled() && CommitFrom(next()); }

  void Answer(Outcome outcome) noexcept {
    Continuation* const consumer = next();
    if (consumer == nullptr || observer_ != nullptr ||
        member_.roster() != nullptr) {
      return LetGoAndAnswer(outcome);
    }
    RunChain(consumer, {outcome, this});
  }

 private:
  // Acquire pairs with the release in Forget(), which so may come last.
  WaitLine* line() const { return line_.load(std::memory_order_acquire); }

  void Interrupt(Cancellation& cancellation) noexcept override;
  // True if the node was in its queue, and the caller must now GiveUp().
  bool Withdraw() noexcept;
  void GiveUp() noexcept;
  void Enlist(Request& request, std::source_location site);
  void LetGoAndAnswer(Outcome outcome) noexcept;

  Atomic<WaitLine*> line_;  // Null once it has left.
  std::shared_ptr<WaitObserver> observer_;
  Recording recording_;
  Member member_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_WAIT_NODE_H_
