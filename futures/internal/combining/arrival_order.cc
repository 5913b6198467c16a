#include "erelong/futures/internal/combining/arrival_order.h"

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
#include "erelong/base/platform.h"
#include "erelong/futures/internal/chain/cancellation.h"
#include "erelong/futures/internal/chain/source.h"

namespace erelong::internal {
namespace {

// Both an arrival and a canceller may come for an output. Relaxed throughout:
// the counters only hand out turns, and what the winners read was written
// before any of them could start.
class ArrivalOrder {
 public:
  explicit ArrivalOrder(size_t count) : places_(count), open_(count) {}

  void Fill(size_t place, Source& input, Source* output) {
    places_[place].input = NewRef(input);
    places_[place].output = output;
  }

  void Arrive(Outcome outcome, bool gave_up) {
    const size_t place = arrived_.fetch_add(1, std::memory_order_relaxed);
    if (!Claim(place)) return outcome.Discard();
    if (CloseLast()) {
      Cancellation cancellation(absl::CancelledError("no longer needed"),
                                /*abandons=*/true);
      LetGoOfInputs(place + 1 < places_.size() ? &cancellation : nullptr);
      cancellation.Deliver();
      gave_up = gave_up || place + 1 < places_.size();
    }
    if (gave_up) places_[place].output->AddNotes(Source::kGaveUp);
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

  // Not left to the destructor, which would recurse through nested orders.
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
  Output(std::shared_ptr<ArrivalOrder> order, size_t place)
      : order_(std::move(order)), place_(place) {}

 private:
  void Interrupt(Cancellation& cancellation) noexcept override {
    order_->Withdraw(place_, cancellation);
  }

  const std::shared_ptr<ArrivalOrder> order_;
  const size_t place_;
};

class Arrival final : public Continuation, public Pooled {
 public:
  explicit Arrival(std::shared_ptr<ArrivalOrder> order)
      : order_(std::move(order)) {}

  Continuation* Run(Flow& flow) noexcept override {
    const bool gave_up = (flow.source->notes() & Source::kGaveUp) != 0;
    order_->Arrive(LeaveChain(flow, nullptr), gave_up);
    delete this;
    return nullptr;
  }

 private:
  const std::shared_ptr<ArrivalOrder> order_;
};

}  // namespace

std::vector<AnyFuture> SortByArrival(std::vector<AnyFuture> inputs) {
  const auto order = std::make_shared<ArrivalOrder>(inputs.size());
  std::vector<AnyFuture> outputs;
  outputs.reserve(inputs.size());
  for (size_t place = 0; place < inputs.size(); ++place) {
    inputs[place] = AnyFuture(inputs[place].release().Linked());
    auto* output = new Output(order, place);
    order->Fill(place, *inputs[place].get().source(), output);
    outputs.emplace_back(Chain::Of(output));
  }
  for (AnyFuture& input : inputs) input.release().Attach(new Arrival(order));
  return outputs;
}

}  // namespace erelong::internal
