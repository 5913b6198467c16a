#include "erelong/futures/internal/combining/gather.h"

#include <memory>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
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

Outcome AssembleNow(const Quorum& quorum, std::span<Outcome> counted) {
  return Guard([&] { return quorum.assemble(counted); },
               [&](absl::Status thrown) {
                 DiscardAll(counted);
                 return Outcome::Error(std::move(thrown));
               });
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
  // The inputs and their outcomes follow it in the same block.
  static Chain Start(std::span<AnyFuture> futures, const Quorum& quorum) {
    auto* gathering = ::new (AllocateBlock(Bytes(futures.size())))
        Gathering(futures.size(), quorum);
    Input* input = gathering->inputs().data();
    Outcome* outcome = gathering->places().data();
    for (AnyFuture& future : futures) {
      if (future.get().immediate()) {
        future = AnyFuture(future.release().Linked());
      }
      std::construct_at(input++, gathering, future.get().source());
      std::construct_at(outcome++);
    }
    input = gathering->inputs().data();
    for (AnyFuture& future : futures) future.release().Attach(input++);
    return Chain::Of(gathering);
  }

  // NOLINTNEXTLINE(misc-new-delete-overloads): Start() is its pair.
  static void operator delete(Gathering* gathering,
                              std::destroying_delete_t) noexcept {
    const size_t bytes = Bytes(gathering->size_);
    gathering->~Gathering();
    DeallocateBlock(gathering, bytes);
  }

 private:
  struct Input final : Continuation {
    Input(Gathering* owner, Source* work) : gathering(owner), source(work) {}

    Continuation* Run(Flow& flow) noexcept override {
      return gathering->Arrive(*this, flow);
    }
    Continuation* Commit(bool& refused) noexcept override {
      return gathering->CommitTo(*this, refused);
    }

    Gathering* gathering;
    Source* source;  // Null once it has arrived.
  };

  Gathering(size_t size, const Quorum& quorum)
      : quorum_(quorum), size_(size), absent_(size) {}

  static size_t Bytes(size_t size) {
    return sizeof(Gathering) + size * (sizeof(Input) + sizeof(Outcome));
  }
  std::span<Input> inputs() {
    return {reinterpret_cast<Input*>(this + 1), size_};
  }
  std::span<Outcome> places() {
    return {reinterpret_cast<Outcome*>(inputs().data() + size_), size_};
  }

  // The inputs that are still to come share one reference.
  void Close() {
    closed_ = true;
    if (absent_ != 0) AddRef();
  }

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

  Continuation* Arrive(Input& input, Flow& flow) noexcept {
    // Most inputs of a join only leave a value.
    const bool plain = quorum_.joins && flow.outcome.ok() &&
                       !flow.outcome.offered() &&
                       (flow.source->notes() & kWorkLeftBehind) == 0;
    lock_.lock();
    if (!plain || closed_ || winner_ != nullptr) {
      return JudgeAndUnlock(input, flow);
    }
    input.source = nullptr;
    places()[&input - inputs().data()] = flow.outcome;
    ++counted_;
    const bool last = closed_ = --absent_ == 0;
    lock_.unlock();
    Source::ReleaseChain(flow);
    return last ? PublishResult(flow, Assemble()) : nullptr;
  }

  Continuation* PublishResult(Flow& flow, Outcome result) {
    flow = {result, this};
    return Publish(result);
  }

  [[gnu::noinline]] Outcome Assemble() noexcept {
    const std::span<Outcome> counted = places().first(quorum_.size);
    // A race passes its one outcome on as it is.
    if (quorum_.assemble == nullptr) return counted.front();
    if (has_offers_)
      return Outcome::Offered(new OfferedParts(quorum_, counted));
    return AssembleNow(quorum_, counted);
  }

  [[gnu::noinline]] Continuation* JudgeAndUnlock(Input& input,
                                                 Flow& flow) noexcept {
    std::unique_lock lock(lock_, std::adopt_lock);
    // Under the lock, so no decision can tell of this outcome before it is
    // done.
    input.source = nullptr;
    const Outcome outcome = LeaveChain(flow, this, left_behind());
    flow.source = nullptr;
    const bool last_latecomer = --absent_ == 0 && closed_;
    const bool in_time = !closed_ && (winner_ == nullptr || winner_ == &input);
    const bool kept = in_time && (quorum_.accepts_failures || outcome.ok());
    if (in_time) winner_ = nullptr;
    if (kept) {
      places()[quorum_.joins ? &input - inputs().data() : counted_] = outcome;
      has_offers_ = has_offers_ || outcome.offered();
      ++counted_;
    }
    const bool decides = in_time && (counted_ == quorum_.size ||
                                     counted_ + absent_ < quorum_.size);
    if (decides) return PublishResult(flow, Decide(lock, outcome));
    lock.unlock();
    // To go on to the other inputs is to handle this one's error.
    if (!kept) in_time ? outcome.TakeStatus().IgnoreError() : outcome.Discard();
    if (last_latecomer) Release();
    return nullptr;
  }

  // Unlocks.
  Outcome Decide(std::unique_lock<SpinLock>& lock, Outcome latest) {
    const bool reached = counted_ == quorum_.size;
    Close();
    if (absent_ == 0) {
      lock.unlock();
    } else {
      Cancellation cancellation(Unneeded(reached), !quorum_.joins);
      CancelAbsent(cancellation);
      lock.unlock();
      cancellation.Deliver();
    }
    if (reached) return Assemble();
    DiscardAll(places());
    return latest;
  }

  void Interrupt(Cancellation& cancellation) noexcept override {
    const std::lock_guard lock(lock_);
    // Also once it is closed: whoever closed it may not have marked them yet.
    if (absent_ != 0) CancelAbsent(cancellation);
    // A winner is about to arrive, and to decide.
    if (closed_ || winner_ != nullptr) return;
    Close();
    cancellation.Answer(*this);
    cancellation.Later(
        NewTask([this, alive = NewRef(*this)] { DiscardAll(places()); }));
  }

  void NoteDetached(int depth) override {
    AddNotes(kDetached);
    for (size_t i = 0; depth > 0 && i < size_; ++i) {
      std::unique_lock lock(lock_);
      if (inputs()[i].source == nullptr) continue;
      const SourceRef input = NewRef(*inputs()[i].source);
      lock.unlock();
      input->NoteDetached(depth - 1);
    }
  }

  // Needs the lock, which keeps the absent inputs' sources alive.
  void CancelAbsent(Cancellation& cancellation) {
    AddNotes(left_behind());
    for (const Input& input : inputs()) {
      if (input.source != nullptr) cancellation.Add(*input.source);
    }
  }

  SpinLock lock_;  // Guards all but the quorum and the size.
  bool closed_ = false;
  bool has_offers_ = false;
  const Quorum quorum_;
  const size_t size_;
  size_t absent_;
  size_t counted_ = 0;
  const Input* winner_ = nullptr;
};

}  // namespace

Chain Gather(std::span<AnyFuture> inputs, const Quorum& quorum) {
  if (quorum.size == 0) return Chain::Ready(AssembleNow(quorum, {}));
  return Gathering::Start(inputs, quorum);
}

}  // namespace erelong::internal
