#include "erelong/streams/internal/held_context.h"

#include <mutex>
#include <utility>

#include "erelong/futures/future.h"
#include "erelong/futures/sync/primitives.h"

namespace erelong::streams_internal {

struct HeldContext::State {
  void Cancel(absl::Status why) {
    std::unique_lock held(lock);
    const SavedContext released = std::exchange(context, {});
    Stop due = std::move(stop);
    reason = why;
    held.unlock();
    if (due != nullptr) std::move(due)(std::move(why));
  }

  SpinLock lock;  // Guards the rest.
  SavedContext context;
  absl::Status reason;
  Stop stop;
};

// A promise that nobody waits for, which only a scope can so cancel.
struct HeldContext::Watch {
  ~Watch() { ends.first.Set(); }

  std::pair<Promise<void>, Future<void>> ends;
  std::shared_ptr<State> state = std::make_shared<State>();
};

HeldContext HeldContext::Current(std::source_location site) {
  HeldContext held;

  held.watch_ = std::make_shared<Watch>(MakePromise<void>(site));
  Watch& watch = *held.watch_;
  watch.state->context = SavedContext::Current(site);
  watch.ends.first.OnCancel(
      [state = watch.state, promise = watch.ends.first](absl::Status reason) {
        state->Cancel(std::move(reason));
        promise.Set();
      });
  return held;
}

SavedContext HeldContext::Get() const {
  if (watch_ == nullptr) return {};
  const std::lock_guard lock(watch_->state->lock);
  return watch_->state->context;
}

void HeldContext::OnCancel(Stop stop) const {
  if (watch_ == nullptr) return;
  // A copy, since `stop` may end this hold.
  const std::shared_ptr<State> state = watch_->state;
  std::unique_lock lock(state->lock);
  if (state->reason.ok()) {
    state->stop = std::move(stop);
    return;
  }
  lock.unlock();
  std::move(stop)(state->reason);
}

}  // namespace erelong::streams_internal
