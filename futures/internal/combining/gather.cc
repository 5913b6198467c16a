#include "erelong/futures/internal/combining/gather.h"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/fixed_array.h"
#include "absl/status/status.h"
#include "erelong/base/spin_lock.h"
#include "erelong/executors/internal/guard.h"
#include "erelong/futures/internal/chain/cancellation.h"
#include "erelong/futures/internal/chain/source.h"

namespace erelong::internal {
namespace {

void DiscardAll(std::span<const Outcome> outcomes) {
  for (const Outcome outcome : outcomes) outcome.Discard();
}

// A result with parts that were offered. They stay apart until it is taken, so
// that each can still be given back.
class OfferedParts final : public Offering {
 public:
  OfferedParts(const Quorum& quorum, std::span<Outcome> parts)
      : Offering(Outcome()),
        assemble_(quorum.assemble),
        parts_(parts.begin(), parts.end()) {}

  Outcome value() noexcept override {
    std::vector<Outcome> parts = std::exchange(parts_, {});
    if (!parts.empty()) value_ = assemble_(parts);
    return value_;
  }

  void GiveBack() noexcept override {
    DiscardAll(parts_);
    value_.Discard();
  }

 private:
  Outcome (*const assemble_)(std::span<Outcome>);
  std::vector<Outcome> parts_;
};

Outcome Assemble(const Quorum& quorum, std::span<Outcome> counted) {
  // A race passes its one outcome on as it is.
  if (quorum.assemble == nullptr) return counted.front();
  if (std::ranges::any_of(counted, &Outcome::offered)) [[unlikely]] {
    return Outcome::Offered(new OfferedParts(quorum, counted));
  }
  const Outcome result =
      Guard([&] { return quorum.assemble(counted); }, Outcome::Error);
  DiscardAll(counted);
  return result;
}

const absl::Status& Unneeded(bool reached) {
  static const absl::NoDestructor<absl::Status> lost(
      absl::CancelledError("lost the race"));
  static const absl::NoDestructor<absl::Status> failed(
      absl::CancelledError("another input failed"));
  return reached ? *lost : *failed;
}

// The arrival that settles the matter, or a canceller, closes the gathering,
// and so owns the outcomes collected. An input that comes later drops its own.
class Gathering final : public Source {
 public:
  // The chain has one reference, and all the inputs share another.
  Gathering(std::span<AnyFuture> futures, const Quorum& quorum)
      : Source(2),
        quorum_(quorum),
        inputs_(futures.size()),
        outcomes_(quorum.size),
        absent_(futures.size()) {
    for (size_t i = 0; i < futures.size(); ++i) {
      const Chain chain = futures[i].release().Linked();
      futures[i] = AnyFuture(chain);
      inputs_[i].gathering = this;
      inputs_[i].source = chain.source();
    }
  }

  void Start(std::span<AnyFuture> futures) {
    for (size_t i = 0; i < futures.size(); ++i) {
      futures[i].release().Attach(&inputs_[i]);
    }
  }

 private:
  // So many inputs need no allocation of their own.
  static constexpr size_t kInlineInputs = 4;

  struct Input final : Continuation {
    Continuation* Run(Flow& flow) noexcept override {
      return gathering->Arrive(*this, flow);
    }
    Continuation* Commit(bool& refused) noexcept override {
      return gathering->CommitTo(*this, refused);
    }

    Gathering* gathering;
    Source* source;  // Null once it has arrived.
  };

  uint32_t left_behind() const {
    return quorum_.joins ? kWorkLeftBehind : kGaveUp;
  }

  // Only a race can promise to pass a value on, by choosing its winner now.
  Continuation* CommitTo(const Input& input, bool& refused) {
    const std::lock_guard lock(lock_);
    refused = closed_ || (winner_ != nullptr && winner_ != &input);
    if (refused || quorum_.size != 1) return nullptr;
    winner_ = &input;
    return next();
  }

  Continuation* Arrive(Input& input, Flow& flow) {
    std::unique_lock lock(lock_);
    // Under the lock, so no decision can tell of this outcome before it is
    // done.
    input.source = nullptr;
    const Outcome outcome = LeaveChain(flow, this, left_behind());
    flow.source = nullptr;
    const bool last = --absent_ == 0;
    const bool in_time = !closed_ && (winner_ == nullptr || winner_ == &input);
    const bool kept = in_time && (quorum_.accepts_failures || outcome.ok());
    if (in_time) winner_ = nullptr;
    if (kept) {
      outcomes_[quorum_.joins ? &input - inputs_.data() : counted_] = outcome;
      ++counted_;
    }
    const bool decides = in_time && (counted_ == quorum_.size ||
                                     counted_ + absent_ < quorum_.size);
    if (decides) [[unlikely]] {
      flow = {Decide(lock, outcome), this};
    } else {
      lock.unlock();
      // To go on to the other inputs is to handle this one's error.
      if (!kept)
        in_time ? outcome.TakeStatus().IgnoreError() : outcome.Discard();
    }
    if (last) Release();
    return decides ? Publish(flow.outcome) : nullptr;
  }

  // Unlocks.
  [[gnu::noinline]] Outcome Decide(std::unique_lock<SpinLock>& lock,
                                   Outcome latest) {
    const bool reached = counted_ == quorum_.size;
    closed_ = true;
    if (absent_ == 0) {
      lock.unlock();
    } else {
      Cancellation cancellation(Unneeded(reached), !quorum_.joins);
      CancelAbsent(cancellation);
      lock.unlock();
      cancellation.Deliver();
    }
    if (reached) return Assemble(quorum_, outcomes_);
    DiscardAll(outcomes_);
    return latest;
  }

  void Interrupt(Cancellation& cancellation) noexcept override {
    const std::lock_guard lock(lock_);
    // Also once it is closed: whoever closed it may not have marked them yet.
    if (absent_ != 0) CancelAbsent(cancellation);
    // A winner is about to arrive, and to decide.
    if (closed_ || winner_ != nullptr) return;
    closed_ = true;
    cancellation.Answer(*this);
    cancellation.Later(
        NewTask([this, alive = NewRef(*this)] { DiscardAll(outcomes_); }));
  }

  void NoteDetached(int depth) override {
    AddNotes(kDetached);
    for (size_t i = 0; depth > 0 && i < inputs_.size(); ++i) {
      std::unique_lock lock(lock_);
      if (inputs_[i].source == nullptr) continue;
      const SourceRef input = NewRef(*inputs_[i].source);
      lock.unlock();
      input->NoteDetached(depth - 1);
    }
  }

  // Needs the lock, which keeps the absent inputs' sources alive.
  void CancelAbsent(Cancellation& cancellation) {
    AddNotes(left_behind());
    for (const Input& input : inputs_) {
      if (input.source != nullptr) cancellation.Add(*input.source);
    }
  }

  SpinLock lock_;  // Guards all but the quorum.
  bool closed_ = false;
  const Quorum quorum_;
  absl::FixedArray<Input, kInlineInputs> inputs_;
  absl::FixedArray<Outcome, kInlineInputs> outcomes_;
  size_t absent_;
  size_t counted_ = 0;
  const Input* winner_ = nullptr;
};

}  // namespace

Chain Gather(std::span<AnyFuture> inputs, const Quorum& quorum) {
  if (quorum.size == 0) return Chain::Ready(Assemble(quorum, {}));
  auto* gathering = new Gathering(inputs, quorum);
  gathering->Start(inputs);
  return Chain::Of(gathering);
}

}  // namespace erelong::internal
