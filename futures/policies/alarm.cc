#include "erelong/futures/alarm.h"

#include <mutex>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/sync/primitives.h"
#include "erelong/futures/timeout.h"

namespace erelong {

// The waiter sleeps until the deadline that it saw, and then looks again.
struct Alarm::State {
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
  std::optional<Promise<void>> waiter;
};

Alarm::Alarm(TimeLimit time) : state_(std::make_shared<State>()) {
  state_->due = Deadline::After(time);
}

Future<void> Alarm::Wait(std::source_location site) const {
  if (deadline().expired()) return Ready();
  auto [promise, moved] = MakePromise<void>();
  promise.OnCancel([promise = promise](absl::Status reason) {
    promise.Set(std::move(reason));
  });
  std::optional<Promise<void>> other = std::move(promise);
  // The earlier waiter's stages may destroy this handle.
  Alarm self = *this;
  Deadline due;
  {
    const std::lock_guard guard(state_->lock);
    other.swap(state_->waiter);
    due = state_->wakes_at = state_->due;
  }
  if (other) other->Set(absl::AbortedError("the Alarm has another waiter"));
  return WithinOr(std::move(moved), due, site)
      .Then(Inline(),
            [self = std::move(self), site] { return self.Wait(site); }, {});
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
