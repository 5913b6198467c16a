// What runs a pipeline, apart from the type of its items. It has no thread of
// its own: whoever wakes it runs it, or leaves a note for the one who does.
//
//   idle --Wake()--> Advance() -------+--> idle, then the consumer hears
//                        ^            |
//                        +------------+ out of budget, or woken meanwhile

#ifndef ERELONG_STREAMS_INTERNAL_DRIVER_H_
#define ERELONG_STREAMS_INTERNAL_DRIVER_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "erelong/futures/context.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/primitives.h"
#include "erelong/streams/internal/held_context.h"
#include "erelong/streams/internal/node.h"

namespace erelong::streams_internal {

// Has `promise` fail with the reason as soon as it is cancelled.
template <typename T>
void AnswerCancellation(const Promise<T>& promise) {
  promise.OnCancel(
      [promise](absl::Status reason) { promise.Set(std::move(reason)); });
}

// Thread-safe, but for Lend() and Abandon(), which are the consumer's. Every
// caller holds a reference to it.
class Driver : public Wakeable, public std::enable_shared_from_this<Driver> {
 public:
  void Wake() final;

  // Ends the stream with `reason`, unless it has ended, and closes its nodes.
  void Stop(absl::Status reason);

  // Called once, when it has been made.
  void StopWithItsScope();

  // Succeeds once the nodes are closed. Cancelling it stops the stream.
  Future<void> Closed();

  // If the pipeline borrows, makes it a borrower of the calling coroutine.
  void Lend() {
    if (borrows_ && !loan_.valid()) MakeLoan();
  }

  // The consumer has left.
  void Abandon();

  bool borrows() const { return borrows_; }

 protected:
  using Lock = std::unique_lock<SpinLock>;

  enum class Progress { kDone, kOutOfBudget, kOutOfStack };

  // Without a `context`, the nodes start no work, and are polled on the spot.
  Driver(std::optional<HeldContext> context, bool borrows);
  ~Driver() = default;

  // Wake(), for a caller that holds the lock, which this releases.
  void Launch(Lock& lock, bool yield_first);

  // Launch() in steps, for a consumer that polls before it has a taker. After a
  // true TryDrive(), under the lock, it may unlock and Advance(). It then calls
  // StopDriving() if it took an item, and else GoesOn(), and Run() if that is
  // true. The two with a `lock` release it.
  bool TryDrive() {
    if (running_ || !stop_.ok()) return false;
    woken_ = false;
    return running_ = hungry_ = true;
  }
  Progress Advance();
  void StopDriving(Lock& lock) {
    running_ = false;
    woken_ ? Launch(lock, /*yield_first=*/false) : lock.unlock();
  }
  bool GoesOn(Lock& lock, Progress progress);
  void Run();

  // Under the lock: whether a consumer waits, and there is nothing to give it.
  virtual bool Hungry() const = 0;
  virtual Step PollRoot(Poller& poller) = 0;
  virtual bool CloseRoot(Poller& poller) = 0;
  // Releases the lock, and answers the consumer if there is an answer.
  virtual void Answer(Lock& lock) = 0;

  // Relaxed: the consumer sees its own Stop(), and needs to see no other.
  bool abandoned() const {
    return told_to_stop_.load(std::memory_order_relaxed);
  }

  // These two are for Answer().
  bool stopped() const { return stopping_; }
  // How the stream ended, or null if the consumer is not to hear of it yet.
  const absl::Status* end() const;

  SpinLock lock_;

 private:
  void MakeLoan();
  // Under the lock: notes what the next Advance() is to do.
  void TakeOrders();
  // Has Run() called when the stack has unwound, or other tasks have run.
  void RunLater(Progress why);
  Progress Work();

  const bool on_the_spot_;
  const bool borrows_;

  // The lock guards these.
  bool running_ = false;
  bool woken_ = false;
  absl::Status stop_;
  std::vector<Promise<void>> closers_;
  // Set with `stop_`, for nodes to look at between items.
  Atomic<bool> told_to_stop_{false};

  // These belong to whoever set `running_`.
  bool hungry_ = false;
  bool stopping_ = false;
  bool closed_ = false;
  std::optional<absl::Status> end_;
  HeldContext held_;
  SavedContext context_;
  // From the first poll until the nodes are closed.
  Waker self_;

  Future<void> loan_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_DRIVER_H_
