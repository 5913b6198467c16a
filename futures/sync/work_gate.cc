#include "erelong/futures/sync/work_gate.h"

#include <atomic>

#include "erelong/futures/sync/event.h"
#include "erelong/futures/sync/primitives.h"

namespace erelong {

struct WorkGate::State {
  // Called once, by whoever leaves the gate both closed and empty.
  void Finish() {
    const std::shared_ptr<State> last = std::move(self);
    emptied.Set();
  }

  ClosableCount tickets;
  Atomic<int64_t> refused{0};  // Relaxed: it guards no data.
  Event emptied;
  // Keeps the state alive for the tickets.
  std::shared_ptr<State> self;
};

void WorkGate::Leave::operator()(State* state) const noexcept {
  if (state->tickets.Leave()) state->Finish();
}

WorkGate::WorkGate() : state_(std::make_shared<State>()) {
  state_->self = state_;
}

absl::StatusOr<WorkGate::Ticket> WorkGate::Enter() {
  if (state_->tickets.TryEnter()) return Ticket(state_.get());
  state_->refused.fetch_add(1, std::memory_order_relaxed);
  return absl::UnavailableError("closed to new work");
}

void WorkGate::Close() {
  if (state_->tickets.Close()) state_->Finish();
}

Future<void> WorkGate::Join(std::source_location site) {
  Close();
  return state_->emptied.Wait(site);
}

bool WorkGate::closed() const { return state_->tickets.closed(); }

WorkGateStats WorkGate::stats() const {
  return {.inside = state_->tickets.inside(),
          .refused = state_->refused.load(std::memory_order_relaxed)};
}

}  // namespace erelong
