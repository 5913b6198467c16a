#include "erelong/futures/sync/work_gate.h"

#include <atomic>

#include "erelong/futures/sync/event.h"
#include "erelong/futures/sync/primitives.h"

namespace erelong {
namespace {

constexpr int64_t kClosed = 1;
constexpr int64_t kTicket = 2;

}  // namespace

struct WorkGate::State {
  // Called once, by whoever leaves the gate both closed and empty.
  void Finish() {
    const std::shared_ptr<State> last = std::move(self);
    emptied.Set();
  }

  // The count of tickets, above kClosed. Leaving and closing are acq_rel, so
  // that all the work comes before Finish(). The rest publishes nothing.
  Atomic<int64_t> word{0};
  Atomic<int64_t> refused{0};
  Event emptied;
  // Keeps the state alive for the tickets.
  std::shared_ptr<State> self;
};

void WorkGate::Leave::operator()(State* state) const noexcept {
  if (state->word.fetch_sub(kTicket, std::memory_order_acq_rel) ==
      kTicket + kClosed) {
    state->Finish();
  }
}

WorkGate::WorkGate() : state_(std::make_shared<State>()) {
  state_->self = state_;
}

absl::StatusOr<WorkGate::Ticket> WorkGate::Enter() {
  int64_t word = state_->word.load(std::memory_order_relaxed);
  do {
    if ((word & kClosed) != 0) {
      state_->refused.fetch_add(1, std::memory_order_relaxed);
      return absl::UnavailableError("closed to new work");
    }
  } while (!state_->word.compare_exchange_weak(word, word + kTicket,
                                               std::memory_order_relaxed));
  return Ticket(state_.get());
}

void WorkGate::Close() {
  if (state_->word.fetch_or(kClosed, std::memory_order_acq_rel) == 0) {
    state_->Finish();
  }
}

Future<void> WorkGate::Join(std::source_location site) {
  Close();
  return state_->emptied.Wait(site);
}

bool WorkGate::closed() const {
  return (state_->word.load(std::memory_order_relaxed) & kClosed) != 0;
}

WorkGateStats WorkGate::stats() const {
  return {.inside = state_->word.load(std::memory_order_relaxed) / kTicket,
          .refused = state_->refused.load(std::memory_order_relaxed)};
}

}  // namespace erelong
