#include "erelong/futures/internal/gather.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/executors/internal/guard.h"
#include "erelong/futures/internal/cancellation.h"
#include "erelong/futures/internal/source.h"

namespace erelong::internal {
namespace {

Outcome Assemble(const Quorum& quorum, std::span<Outcome> counted) {
  const Outcome result =
      Guard([&] { return quorum.assemble(counted); }, Outcome::Error);
  for (const Outcome untaken : counted) untaken.Discard();
  return result;
}

// Inputs push themselves on a stack as they arrive, each with the running
// totals. The arrival that settles the matter, or a canceller, closes the stack
// instead, and so owns every input on it. An input that comes later cleans up
// after itself. Each input holds a reference until it is cleaned up.
class Gathering final : public Source {
 public:
  Gathering(size_t count, const Quorum& quorum)
      : Source(1 + count),
        quorum_(quorum),
        inputs_(std::make_unique<Input[]>(count)),
        count_(count) {}

  void Start(std::span<AnyFuture> futures) {
    // All are known before any can decide, and cancel the others.
    for (size_t i = 0; i < count_; ++i) {
      inputs_[i].gathering = this;
      inputs_[i].upstream.set(futures[i].get().source());
    }
    for (size_t i = 0; i < count_; ++i)
      futures[i].release().Attach(&inputs_[i]);
  }

 private:
  struct Input final : Continuation {
    Continuation* Run(Flow& flow) noexcept override {
      return gathering->Arrive(*this, flow);
    }

    Gathering* gathering = nullptr;
    Upstream upstream;
    Outcome outcome;
    Input* earlier = nullptr;
    uint32_t arrived = 0;
    uint32_t counted = 0;
  };

  static constexpr uintptr_t kClosed = 1;

  bool Counts(const Input& input) const {
    return quorum_.failures_count || input.outcome.ok();
  }

  Continuation* Arrive(Input& input, Flow& flow) {
    QuietIfCancelled(flow);
    input.outcome = flow.outcome;
    // Acquire and release on the stack: each arrival sees those before it.
    uintptr_t top = top_.load(std::memory_order_acquire);
    bool decides;
    do {
      if (top == kClosed) {
        input.outcome.Discard();
        input.upstream.Leave();
        Release();
        return nullptr;
      }
      const Input* earlier = input.earlier = Untag<Input>(top);
      input.arrived = (earlier ? earlier->arrived : 0) + 1;
      input.counted =
          (earlier ? earlier->counted : 0) + (Counts(input) ? 1 : 0);
      decides = input.counted == quorum_.size ||
                input.counted + (count_ - input.arrived) < quorum_.size;
    } while (!top_.compare_exchange_weak(top, decides ? kClosed : Tag(&input),
                                         std::memory_order_acq_rel,
                                         std::memory_order_acquire));
    if (!decides) return nullptr;
    flow = {Decide(input), this};
    return Publish(flow.outcome);
  }

  Outcome Decide(Input& last) {
    const bool reached = last.counted == quorum_.size;
    if (last.arrived < count_) {
      Cancellation cancellation(absl::CancelledError(
          reached ? "lost the race" : "another input failed"));
      CancelAbsent(&last, cancellation);
      std::move(cancellation).Deliver();
    }
    if (!reached) {
      const Outcome failure = std::exchange(last.outcome, {});
      CleanUp(&last, {});
      return failure;
    }
    std::vector<Outcome> counted(quorum_.size);
    CleanUp(&last, counted);
    return Assemble(quorum_, counted);
  }

  void Interrupt(Cancellation& cancellation) noexcept override {
    const uintptr_t top = top_.exchange(kClosed, std::memory_order_acq_rel);
    if (top == kClosed) return;
    auto* last = Untag<Input>(top);
    cancellation.Answer(*this);
    if (last != nullptr) {
      cancellation.Later(
          NewTask([this, last, alive = NewRef(*this)] { CleanUp(last, {}); }));
    }
    CancelAbsent(last, cancellation);
  }

  // Cancels the inputs that are not on the stack that starts at `last`.
  void CancelAbsent(const Input* last, Cancellation& cancellation) {
    std::vector<bool> present(count_);
    for (; last != nullptr; last = last->earlier) present[IndexOf(last)] = true;
    for (size_t i = 0; i < count_; ++i) {
      if (present[i]) continue;
      cancellation.Add(*inputs_[i].upstream.get());
      inputs_[i].upstream.Leave();
    }
  }

  // Moves the outcomes that count to `counted`, unless it is empty, and lets go
  // of all else that the stack holds.
  void CleanUp(const Input* last, std::span<Outcome> counted) {
    for (const Input* input = last; input != nullptr; input = input->earlier) {
      input->upstream.get()->Release();
      if (counted.empty() || !Counts(*input)) {
        input->outcome.Discard();
      } else {
        counted[quorum_.in_input_order ? IndexOf(input) : input->counted - 1] =
            input->outcome;
      }
    }
    Release(last->arrived);
  }

  size_t IndexOf(const Input* input) const { return input - inputs_.get(); }

  const Quorum quorum_;
  const std::unique_ptr<Input[]> inputs_;
  const size_t count_;
  Atomic<uintptr_t> top_{0};
};

}  // namespace

Chain Gather(std::vector<AnyFuture> inputs, const Quorum& quorum) {
  if (quorum.size == 0) return Chain::Ready(Assemble(quorum, {}));
  auto* gathering = new Gathering(inputs.size(), quorum);
  gathering->Start(inputs);
  return Chain::Of(gathering);
}

}  // namespace erelong::internal
