// The typed half of a driver: it hands the root's items to a consumer.

#ifndef ERELONG_STREAMS_INTERNAL_PUMP_H_
#define ERELONG_STREAMS_INTERNAL_PUMP_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/context.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/primitives.h"
#include "erelong/streams/internal/driver.h"
#include "erelong/streams/internal/node.h"
#include "erelong/streams/internal/ring.h"

namespace erelong::streams_internal {

// A tree of nodes that nobody has polled yet.
template <typename T>
struct Pipeline {
  Input<T> root;
  // The longest path from the root to a source.
  int depth = 0;
  bool borrows = false;
  // None for a source that starts no work.
  std::optional<SavedContext> context = std::nullopt;
  // Set if the root is a shared source.
  std::shared_ptr<Home<T>> home = nullptr;
};

template <typename T>
class Pump;

// A consumer's wish for one item. It gets at most one answer.
template <typename T>
class Taker : public Pooled {
 public:
  virtual ~Taker() = default;

  // These two are called under the lock. Deliver() follows a true Reserve().
  virtual bool waiting() const = 0;
  virtual bool Reserve() = 0;

  virtual void Deliver(T&& item, std::shared_ptr<Pump<T>> from) = 0;
  virtual void End(absl::Status status) = 0;
};

template <typename T>
class Pump final : public Driver {
 public:
  explicit Pump(Pipeline<T> pipeline)
      : Driver(std::move(pipeline.context), pipeline.borrows),
        root_(std::move(pipeline.root)),
        home_(std::move(pipeline.home)) {}

  void Ask(std::unique_ptr<Taker<T>> taker) {
    Lock lock(lock_);
    if (taker_ != nullptr && taker_->waiting()) {
      lock.unlock();
      return taker->End(absl::FailedPreconditionError(
          "a stream has one consumer at a time, and an earlier Next() or "
          "Select() is still waiting"));
    }
    taker_.swap(taker);
    // A loop over items that are all ready must also let other tasks run.
    Launch(lock, /*yield_first=*/++asks_ % kBudget == 0);
  }

  Future<std::optional<T>> Next() {
    auto [promise, future] = MakePromise<std::optional<T>>();
    Ask(std::make_unique<NextTaker>(promise));
    // This also answers a taker that was dropped because it had been cancelled.
    if (!future.ready()) AnswerCancellation(promise);
    return std::move(future);
  }

  // For an item that was delivered, and then dropped on its way.
  void GiveBack(T item) {
    if (home_ != nullptr) return home_->PutBack(std::move(item));
    Lock lock(lock_);
    returned_.PushFront(std::move(item));
    Launch(lock, /*yield_first=*/false);
  }

  // Grows each time that Select() takes from this stream.
  uint64_t last_selected = 0;

 private:
  class NextTaker final : public Taker<T> {
   public:
    explicit NextTaker(Promise<std::optional<T>> promise)
        : promise_(std::move(promise)) {}

    bool waiting() const override { return !promise_.cancelled(); }
    bool Reserve() override { return promise_.Reserve(); }

    void Deliver(T&& item, std::shared_ptr<Pump> from) override {
      promise_.Deliver(std::optional<T>(std::in_place, std::move(item)),
                       [from = std::move(from)](std::optional<T> dropped) {
                         from->GiveBack(std::move(*dropped));
                       });
    }

    void End(absl::Status status) override {
      // The stream repeats its error, so one who has left need not hear it.
      if (!waiting()) return;
      status.ok() ? promise_.Set(std::optional<T>())
                  : promise_.Set(std::move(status));
    }

   private:
    const Promise<std::optional<T>> promise_;
  };

  bool has_item() const { return polled_.has_value() || !returned_.empty(); }

  bool Hungry() const override {
    return taker_ != nullptr && taker_->waiting() && !has_item();
  }

  Step PollRoot(Poller& poller) override { return root_.Poll(polled_, poller); }
  bool CloseRoot(Poller& poller) override { return root_.Close(poller); }

  void TakeItem(std::optional<T>& out) {
    if (!returned_.empty()) return returned_.PopFront(out);
    out.emplace(std::move(*polled_));
    polled_.reset();
  }

  void Answer(Lock& lock) override {
    std::unique_ptr<Taker<T>> taker;
    std::optional<T> item;
    if (has_item() && !stopped()) {
      taker = std::move(taker_);
      const bool reserved = taker != nullptr && taker->Reserve();
      if (reserved || home_ != nullptr) TakeItem(item);
      lock.unlock();
      if (reserved) {
        taker->Deliver(std::move(*item),
                       std::static_pointer_cast<Pump>(shared_from_this()));
      } else if (item.has_value()) {
        home_->PutBack(std::move(*item));
      }
      return;
    }
    if (has_item() && home_ != nullptr) TakeItem(item);
    absl::Status status;
    if (end() != nullptr) {
      taker = std::move(taker_);
      status = *end();
    }
    lock.unlock();
    if (item.has_value()) home_->PutBack(std::move(*item));
    if (taker != nullptr) taker->End(std::move(status));
  }

  // These belong to whoever runs the driver.
  Input<T> root_;
  std::optional<T> polled_;

  const std::shared_ptr<Home<T>> home_;

  // The lock guards these.
  std::unique_ptr<Taker<T>> taker_;
  Ring<T> returned_;
  uint32_t asks_ = 0;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_PUMP_H_
