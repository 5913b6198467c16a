// Where a generator meets its consumer. The generator runs only while an item
// is wanted, and waits for the next wish as it would for any future.

#ifndef ERELONG_STREAMS_INTERNAL_GENERATOR_HANDOFF_H_
#define ERELONG_STREAMS_INTERNAL_GENERATOR_HANDOFF_H_

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/error_handler.h"
#include "erelong/futures/context.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/primitives.h"
#include "erelong/streams/internal/awaited.h"
#include "erelong/streams/internal/driver.h"
#include "erelong/streams/internal/node.h"

namespace erelong::streams_internal {

template <typename T>
class Handoff {
 public:
  // The generator's side. Each future succeeds when the next item is wanted.

  Future<void> Park() {
    auto [promise, future] = MakePromise<void>();
    AnswerCancellation(promise);
    streak_ = 0;
    std::unique_lock lock(lock_);
    if (!wanted_) {
      parked_.emplace(std::move(promise));
      return std::move(future);
    }
    lock.unlock();
    promise.Set();
    return std::move(future);
  }

  Future<void> Yield(T&& item) {
    {
      const std::lock_guard lock(lock_);
      item_.emplace(std::move(item));
      wanted_ = false;
    }
    // A consumer that is waiting runs here, and often asks again at once.
    waker_->Wake();
    if (absl::Status reason = CurrentCancelReason(); !reason.ok()) {
      return Failed(std::move(reason));
    }
    if (!wanted()) return Park();
    if (++streak_ % kBudget != 0) return Ready();
    return Ready().Handle(ExecutorToYieldTo(),
                          [](absl::Status status) { return status; });
  }

  // The consumer's side: gives the item, or else asks for one.
  bool Take(std::optional<T>& out, const Waker& waker) {
    std::unique_lock lock(lock_);
    if (item_.has_value()) {
      out.emplace(std::move(*item_));
      item_.reset();
      return true;
    }
    if (waker_ == nullptr) waker_ = waker;
    wanted_ = true;
    const std::optional<Promise<void>> parked = std::exchange(parked_, {});
    lock.unlock();
    if (parked.has_value()) parked->Set();
    return false;
  }

 private:
  bool wanted() {
    const std::lock_guard lock(lock_);
    return wanted_;
  }

  SpinLock lock_;
  std::optional<T> item_;
  bool wanted_ = false;
  std::optional<Promise<void>> parked_;
  // Set once, before the generator's body starts.
  Waker waker_;
  // The generator's own: the items since it last waited.
  unsigned streak_ = 0;
};

template <typename T>
class GeneratorNode final : public Node<T> {
 public:
  GeneratorNode(std::shared_ptr<Handoff<T>> handoff, Future<void> body)
      : handoff_(std::move(handoff)), body_(std::move(body)) {}

  Step Poll(std::optional<T>& out, Poller& poller) override {
    Watch(poller);
    // In this order, so that the end cannot overtake an item.
    const bool ended = end_.ready();
    if (handoff_->Take(out, poller.waker)) return Step::kItem;
    return ended ? poller.End(end_.Take()) : Step::kPending;
  }

  bool Close(Poller& poller) override {
    Watch(poller);
    end_.Cancel();
    if (!end_.ready()) return false;
    const absl::Status untold = end_.started() ? end_.Take() : absl::OkStatus();
    if (!absl::IsCancelled(untold) && !absl::IsDeadlineExceeded(untold)) {
      ReportUnhandledError(untold);
    }
    return true;
  }

 private:
  void Watch(Poller& poller) {
    if (body_.valid()) end_.Start(std::move(body_), poller);
  }

  const std::shared_ptr<Handoff<T>> handoff_;
  Future<void> body_;
  Awaited<void> end_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_GENERATOR_HANDOFF_H_
