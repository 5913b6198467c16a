#include "erelong/futures/alarm.h"

#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/sync/primitives.h"
#include "erelong/futures/timeout.h"

namespace erelong {

// The waiter sleeps until the deadline that it saw, and then looks again.
struct Alarm::State {
  // One round of a wait. `turn` tells the waits apart, and is zero for a new
  // one.
  static Future<void> Wait(std::shared_ptr<State> self, uint64_t turn,
                           std::source_location site);

  void Move(Deadline to, bool only_forward) {
    std::optional<Promise<void>> woken;
    {
      const std::lock_guard guard(lock);
      if (only_forward && to >= due) return;
      due = to;
      if (to < wakes_at) woken.swap(waiter);
    }
    if (woken) woken->Set();
  }

  SpinLock lock;  // Guards the rest.
  Deadline due;
  Deadline wakes_at;
  uint64_t turns = 0;
  std::optional<Promise<void>> waiter;
};

Alarm::Alarm(TimeLimit time) : state_(std::make_shared<State>()) {
  state_->due = Deadline::After(time);
}

Future<void> Alarm::Wait(std::source_location site) const {
  return State::Wait(state_, /*turn=*/0, site);
}

Future<void> Alarm::State::Wait(std::shared_ptr<State> self, uint64_t turn,
                                std::source_location site) {
  std::unique_lock guard(self->lock);
  Deadline due = self->due;
  guard.unlock();
  if (due.expired()) return Ready();
  auto [promise, moved] = MakePromise<void>(site);
  promise.OnCancel([promise = promise](absl::Status reason) {
    promise.Set(std::move(reason));
  });
  std::optional<Promise<void>> other = std::move(promise);
  guard.lock();
  if (turn == 0) turn = ++self->turns;
  // A wait that was replaced between two rounds aborts itself.
  if (turn == self->turns) {
    other.swap(self->waiter);
    due = self->wakes_at = self->due;
  }
  guard.unlock();
  if (other) other->Set(absl::AbortedError("the Alarm has another waiter"));
  return WithinOr(std::move(moved), due, site)
      .Then(Inline(), [self, turn, site] { return Wait(self, turn, site); },
            {});
}

void Alarm::MoveTo(TimeLimit time) const {
  state_->Move(Deadline::After(time), /*only_forward=*/false);
}

void Alarm::BringForward(TimeLimit time) const {
  state_->Move(Deadline::After(time), /*only_forward=*/true);
}

Deadline Alarm::deadline() const {
  const std::lock_guard guard(state_->lock);
  return state_->due;
}

}  // namespace erelong
