#include "erelong/futures/internal/sorter.h"

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
#include "erelong/base/platform.h"
#include "erelong/futures/internal/cancellation.h"
#include "erelong/futures/internal/source.h"

namespace erelong::internal {
namespace {

// Both an arrival and a canceller may come for an output. Relaxed throughout:
// the counters only hand out turns, and what the winners read was written
// before any of them could start.
class Sorter {
 public:
  explicit Sorter(size_t count) : places_(count), open_(count) {}

  void Fill(size_t place, Source& input, Source* output) {
    places_[place].input = NewRef(input);
    places_[place].output = output;
  }

  void Arrive(Outcome outcome) {
    const size_t place = arrived_.fetch_add(1, std::memory_order_relaxed);
    if (!Claim(place)) return outcome.Discard();
    if (CloseLast()) {
      Cancellation cancellation(absl::CancelledError("no longer needed"));
      LetGoOfInputs(place + 1 < places_.size() ? &cancellation : nullptr);
      std::move(cancellation).Deliver();
    }
    places_[place].output->Complete(outcome);
  }

  void Withdraw(size_t place, Cancellation& cancellation) {
    if (!Claim(place)) return;
    cancellation.Answer(*places_[place].output);
    if (CloseLast()) LetGoOfInputs(&cancellation);
  }

 private:
  struct Place {
    SourceRef input;
    Source* output = nullptr;  // Alive until its claimant completes it.
    Atomic<bool> claimed{false};
  };

  bool Claim(size_t place) {
    return !places_[place].claimed.exchange(true, std::memory_order_relaxed);
  }

  bool CloseLast() {
    return open_.fetch_sub(1, std::memory_order_relaxed) == 1;
  }

  // Not left to the destructor, which would recurse through nested sorters.
  // `cancellation` is null if all have arrived.
  void LetGoOfInputs(Cancellation* cancellation) {
    for (Place& place : places_) {
      const SourceRef input = std::move(place.input);
      if (cancellation != nullptr) cancellation->Add(*input);
    }
  }

  std::vector<Place> places_;
  Atomic<size_t> arrived_{0};
  Atomic<size_t> open_;
};

class Output final : public Source {
 public:
  Output(std::shared_ptr<Sorter> sorter, size_t place)
      : sorter_(std::move(sorter)), place_(place) {}

 private:
  void Interrupt(Cancellation& cancellation) noexcept override {
    sorter_->Withdraw(place_, cancellation);
  }

  const std::shared_ptr<Sorter> sorter_;
  const size_t place_;
};

class Arrival final : public Continuation, public Pooled {
 public:
  explicit Arrival(std::shared_ptr<Sorter> sorter)
      : sorter_(std::move(sorter)) {}

  Continuation* Run(Flow& flow) noexcept override {
    QuietIfCancelled(flow);
    flow.source->Release();
    sorter_->Arrive(flow.outcome);
    delete this;
    return nullptr;
  }

 private:
  const std::shared_ptr<Sorter> sorter_;
};

}  // namespace

std::vector<AnyFuture> SortByArrival(std::vector<AnyFuture> inputs) {
  const auto sorter = std::make_shared<Sorter>(inputs.size());
  std::vector<AnyFuture> outputs;
  outputs.reserve(inputs.size());
  for (size_t place = 0; place < inputs.size(); ++place) {
    auto* output = new Output(sorter, place);
    sorter->Fill(place, *inputs[place].get().source(), output);
    outputs.emplace_back(Chain::Of(output));
  }
  for (AnyFuture& input : inputs) input.release().Attach(new Arrival(sorter));
  return outputs;
}

}  // namespace erelong::internal
