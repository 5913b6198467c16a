// The typed half of a driver: it hands the root's items to a consumer.

#ifndef ERELONG_STREAMS_INTERNAL_PUMP_H_
#define ERELONG_STREAMS_INTERNAL_PUMP_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/primitives.h"
#include "erelong/streams/internal/driver.h"
#include "erelong/streams/internal/held_context.h"
#include "erelong/streams/internal/node.h"
#include "erelong/streams/internal/returns.h"
#include "erelong/streams/internal/tether.h"

namespace erelong::streams_internal {

template <typename T>
class Pump;

// A source that several consumers share, and that takes back an item which one
// of them turned out not to want. Thread-safe.
template <typename T>
class Home {
 public:
  virtual std::unique_ptr<Node<T>> AddConsumer() = 0;
  // The Next() of `pump` if that is quick, and else no future.
  virtual Future<std::optional<T>> TryNext(Tether<Pump<T>>& pump) = 0;
  virtual void PutBack(T item, uint64_t place) = 0;

 protected:
  ~Home() = default;
};

// A tree of nodes that nobody has polled yet.
template <typename T>
struct Pipeline {
  Input<T> root;
  // The longest path from the root to a source.
  int depth = 0;
  bool borrows = false;
  // None for a source that starts no work.
  std::optional<HeldContext> context = std::nullopt;
  // Set if the root is a shared source.
  std::shared_ptr<Home<T>> home = nullptr;
};

template <typename T>
Tether<Pump<T>> MakePump(Pipeline<T> pipeline) {
  auto pump = std::make_shared<Pump<T>>(std::move(pipeline));
  pump->StopWithItsScope();
  return Tether<Pump<T>>(std::move(pump));
}

// Goes with an item, and brings it back if it is dropped on its way.
template <typename T>
struct Receipt {
  void operator()(std::optional<T> dropped) const {
    from->GiveBack(std::move(*dropped), place);
  }

  Tether<Pump<T>> from;
  uint64_t place = 0;
};

// A consumer's wish for one item. It gets at most one answer.
template <typename T>
class Taker : public Pooled {
 public:
  virtual ~Taker() = default;

  // These three are called under the lock. Deliver() follows a true Reserve().
  virtual bool waiting() const = 0;
  virtual bool Reserve() = 0;
  // After Reserve(): whether its item is likely to come back.
  virtual bool gave_up() const { return !waiting(); }

  virtual void Deliver(T&& item, uint64_t place) = 0;
  virtual void End(absl::Status status) = 0;
};

template <typename T>
class Pump final : public Driver {
 public:
  explicit Pump(Pipeline<T> pipeline)
      : Driver(std::move(pipeline.context), pipeline.borrows),
        root_(std::move(pipeline.root)),
        home_(std::move(pipeline.home)) {}

  // Null once the consumer has closed the stream.
  Home<T>* home() const { return abandoned() ? nullptr : home_.get(); }

  // These two are the consumer's.

  Future<std::optional<T>> Next(Tether<Pump>& self, std::source_location site) {
    // A loop over items that are all ready must also let other tasks run.
    const bool yields = ++asks_ % kBudget == 0;
    if (direct_ && !yields && !abandoned()) {
      Future<std::optional<T>> next = home_->TryNext(self);
      if (next.valid()) return next;
    }
    return NextByDriver(self.Copy(), yields, site);
  }

  void Ask(std::unique_ptr<Taker<T>> taker) {
    direct_ = false;
    Lock lock(lock_);
    const bool accepted = Install(taker);
    Launch(lock, /*yield_first=*/++asks_ % kBudget == 0);
    if (!accepted) Refuse(*taker);
  }

  void GiveBack(T item, uint64_t place) {
    if (home_ != nullptr) return home_->PutBack(std::move(item), place);
    Lock lock(lock_);
    returns_.Put(std::move(item), place);
    Launch(lock, /*yield_first=*/false);
  }

  // Grows each time that Select() takes from this stream.
  Atomic<uint64_t> last_selected{0};

 private:
  class NextTaker final : public Taker<T> {
   public:
    NextTaker(Promise<std::optional<T>> promise, Tether<Pump> from)
        : promise_(std::move(promise)), from_(std::move(from)) {}

    bool waiting() const override { return !promise_.cancelled(); }
    bool Reserve() override { return promise_.Reserve(); }

    void Deliver(T&& item, uint64_t place) override {
      promise_.Deliver(std::optional<T>(std::in_place, std::move(item)),
                       Receipt<T>{std::move(from_), place});
    }

    void End(absl::Status status) override {
      // The stream repeats its error, so one who has left need not hear it.
      if (!waiting()) return;
      status.ok() ? promise_.Set(std::optional<T>())
                  : promise_.Set(std::move(status));
    }

   private:
    const Promise<std::optional<T>> promise_;
    Tether<Pump> from_;
  };

  // It polls first, so that a ready item needs no promise.
  [[gnu::noinline]] Future<std::optional<T>> NextByDriver(
      Tether<Pump> self, bool yields, std::source_location site) {
    Lock lock(lock_);
    const bool drives = !yields && !Occupied() && !HeldUp() && TryDrive();
    const bool polls = drives && !has_item();
    lock.unlock();
    const Progress progress = polls ? Advance() : Progress::kDone;
    direct_ = false;
    if (drives && (polled_.has_value() || !polls)) {
      std::optional<T> item;
      lock.lock();
      const uint64_t place = TakeItem(item);
      StopDriving(lock);
      direct_ = home_ != nullptr;
      return ReadyOffer(std::move(item), Receipt<T>{std::move(self), place});
    }
    auto [promise, future] = MakePromise<std::optional<T>>(site);
    std::unique_ptr<Taker<T>> taker =
        std::make_unique<NextTaker>(promise, std::move(self));
    lock.lock();
    const bool accepted = Install(taker);
    if (!drives) {
      Launch(lock, yields);
    } else if (GoesOn(lock, progress)) {
      Run();
    }
    if (!accepted) Refuse(*taker);
    // This also answers a taker that was dropped because it had been cancelled.
    if (!future.ready()) AnswerCancellation(promise);
    return std::move(future);
  }

  static void Refuse(Taker<T>& taker) {
    taker.End(absl::FailedPreconditionError(
        "a stream has one consumer at a time, and an earlier Next() or "
        "Select() is still waiting"));
  }

  // The rest needs the lock.

  bool Occupied() const { return taker_ != nullptr && taker_->waiting(); }

  // No later item may overtake one that is about to come back.
  bool HeldUp() const { return handing_ != nullptr && handing_->gave_up(); }

  // Leaves a taker for the caller to destroy, once it has unlocked.
  bool Install(std::unique_ptr<Taker<T>>& taker) {
    if (Occupied()) return false;
    taker_.swap(taker);
    held_up_ = HeldUp();
    return true;
  }

  bool has_item() const { return polled_.has_value() || !returns_.empty(); }

  bool Hungry() const override {
    return Occupied() && !held_up_ && !has_item();
  }

  uint64_t TakeItem(std::optional<T>& out) {
    if (!returns_.empty()) return returns_.TakeFirst(out);
    out.emplace(std::move(*polled_));
    polled_.reset();
    return place_;
  }

  void Answer(Lock& lock) override {
    if (held_up_) return lock.unlock();
    if (has_item() && !stopped()) return AnswerWithItem(lock);
    std::optional<T> item;
    const uint64_t place = has_item() && home_ != nullptr ? TakeItem(item) : 0;
    std::unique_ptr<Taker<T>> taker;
    absl::Status status;
    if (end() != nullptr) {
      taker = std::move(taker_);
      status = *end();
    }
    lock.unlock();
    if (item.has_value()) home_->PutBack(std::move(*item), place);
    if (taker != nullptr) taker->End(std::move(status));
  }

  void AnswerWithItem(Lock& lock) {
    const std::unique_ptr<Taker<T>> taker = std::move(taker_);
    const bool reserved = taker != nullptr && taker->Reserve();
    if (!reserved && home_ == nullptr) return lock.unlock();
    std::optional<T> item;
    const uint64_t place = TakeItem(item);
    handing_ = taker.get();
    lock.unlock();
    reserved ? taker->Deliver(std::move(*item), place)
             : home_->PutBack(std::move(*item), place);
    lock.lock();
    if (handing_ != taker.get()) return lock.unlock();
    handing_ = nullptr;
    if (!std::exchange(held_up_, false)) return lock.unlock();
    Launch(lock, /*yield_first=*/false);
  }

  // These two, and the next three members, are for whoever runs the driver.
  Step PollRoot(Poller& poller) override {
    const Step step = root_.Poll(polled_, poller);
    if (step == Step::kItem) {
      place_ = home_ != nullptr ? poller.place : place_ + 1;
    }
    return step;
  }
  bool CloseRoot(Poller& poller) override { return root_.Close(poller); }

  Input<T> root_;
  std::optional<T> polled_;
  uint64_t place_ = 0;

  const std::shared_ptr<Home<T>> home_;

  // The lock guards these.
  std::unique_ptr<Taker<T>> taker_;
  const Taker<T>* handing_ = nullptr;  // Its item is being handed over.
  bool held_up_ = false;               // Until that is done.
  Returns<T> returns_;

  // The consumer's own. With `direct_`, the driver has no taker and no item, so
  // the consumer may go straight to the home.
  bool direct_ = false;
  uint32_t asks_ = 0;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_PUMP_H_
