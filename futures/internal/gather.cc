#include "erelong/futures/internal/gather.h"

#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/spin_lock.h"
#include "erelong/executors/internal/guard.h"
#include "erelong/futures/internal/cancellation.h"
#include "erelong/futures/internal/source.h"

namespace erelong::internal {
namespace {

void DiscardAll(std::span<const Outcome> outcomes) {
  for (const Outcome outcome : outcomes) outcome.Discard();
}

Outcome Assemble(const Quorum& quorum, std::span<Outcome> counted) {
  const Outcome result =
      Guard([&] { return quorum.assemble(counted); }, Outcome::Error);
  DiscardAll(counted);
  return result;
}

// The arrival that settles the matter, or a canceller, closes the gathering,
// and so owns the outcomes collected. An input that comes later drops its own.
class Gathering final : public Source {
 public:
  // The chain has one reference, and all the inputs share another.
  Gathering(std::span<const AnyFuture> futures, const Quorum& quorum)
      : Source(2),
        quorum_(quorum),
        outcomes_(quorum.size),
        absent_(futures.size()) {
    inputs_.reserve(futures.size());
    for (const AnyFuture& future : futures) {
      inputs_.emplace_back(this, future.get().source());
    }
  }

  void Start(std::span<AnyFuture> futures) {
    for (size_t i = 0; i < futures.size(); ++i) {
      futures[i].release().Attach(&inputs_[i]);
    }
  }

 private:
  struct Input final : Continuation {
    Input(Gathering* owner, Source* from) : gathering(owner), source(from) {}

    Continuation* Run(Flow& flow) noexcept override {
      return gathering->Arrive(*this, flow);
    }

    Gathering* gathering;
    Source* source;  // Null once it has arrived.
  };

  Continuation* Arrive(Input& input, Flow& flow) {
    QuietIfCancelled(flow);
    const Outcome outcome = flow.outcome;
    std::unique_lock lock(lock_);
    // Under the lock, so no decision can tell of this outcome before it is
    // done.
    input.source = nullptr;
    ReleaseChain(flow);
    const bool last = --absent_ == 0;
    const bool kept = !closed_ && (quorum_.accepts_failures || outcome.ok());
    if (kept) {
      outcomes_[quorum_.in_input_order ? &input - inputs_.data() : counted_] =
          outcome;
      ++counted_;
    }
    const bool decides = !closed_ && (counted_ == quorum_.size ||
                                      counted_ + absent_ < quorum_.size);
    if (decides) [[unlikely]] {
      flow = {Decide(lock, outcome), this};
    } else {
      lock.unlock();
      if (!kept) outcome.Discard();
    }
    if (last) Release();
    return decides ? Publish(flow.outcome) : nullptr;
  }

  // Unlocks.
  [[gnu::noinline]] Outcome Decide(std::unique_lock<SpinLock>& lock,
                                   Outcome latest) {
    const bool reached = counted_ == quorum_.size;
    Cancellation cancellation(
        absent_ == 0 ? absl::OkStatus()
                     : absl::CancelledError(reached ? "lost the race"
                                                    : "another input failed"));
    Close(cancellation);
    lock.unlock();
    std::move(cancellation).Deliver();
    std::vector<Outcome> outcomes = std::move(outcomes_);
    if (reached) return Assemble(quorum_, outcomes);
    DiscardAll(outcomes);
    return latest;
  }

  void Interrupt(Cancellation& cancellation) noexcept override {
    const std::lock_guard lock(lock_);
    if (closed_) return;
    Close(cancellation);
    cancellation.Answer(*this);
    cancellation.Later(
        NewTask([outcomes = std::move(outcomes_)] { DiscardAll(outcomes); }));
  }

  // Needs the lock, which keeps the absent inputs' sources alive.
  void Close(Cancellation& cancellation) {
    closed_ = true;
    if (absent_ == 0) return;
    for (const Input& input : inputs_) {
      if (input.source != nullptr) cancellation.Add(*input.source);
    }
  }

  const Quorum quorum_;
  SpinLock lock_;  // Guards all that follows.
  std::vector<Input> inputs_;
  std::vector<Outcome> outcomes_;
  size_t absent_;
  size_t counted_ = 0;
  bool closed_ = false;
};

}  // namespace

Chain Gather(std::vector<AnyFuture> inputs, const Quorum& quorum) {
  if (quorum.size == 0) return Chain::Ready(Assemble(quorum, {}));
  auto* gathering = new Gathering(inputs, quorum);
  gathering->Start(inputs);
  return Chain::Of(gathering);
}

}  // namespace erelong::internal
