#include "erelong/futures/sync/event.h"

#include <atomic>
#include <mutex>

#include "erelong/futures/sync/primitives.h"
#include "erelong/futures/wait_queue.h"

namespace erelong {

struct Event::State {
  explicit State(EventOptions options)
      : room("EventOptions.max_waiting", options.max_waiting) {}

  WaitRoom room;
  WaitQueue<void> waiters{room};
  const absl::Status status = room.Validate();
  Atomic<bool> set{false};
};

Event::Event(EventOptions options) : state_(std::make_shared<State>(options)) {}

Event::~Event() {
  // If it is set, the thread that set it may still be waking the waiters.
  if (is_set() || stats().waiting == 0) return;
  state_->waiters.AnswerAll(
      absl::AbortedError("the event was destroyed without being set"));
}

const absl::Status& Event::status() const { return state_->status; }

void Event::Set() {
  // A waiter may destroy the event.
  const std::shared_ptr<State> state = state_;
  // Release pairs with is_set(). A waiter that missed it under the lock is in
  // the queue before AnswerAll() takes that lock.
  state->set.store(true, std::memory_order_release);
  state->waiters.AnswerAll(absl::OkStatus());
}

Future<void> Event::Wait(std::source_location site) const {
  if (!status().ok() || is_set()) return Ready(status());
  WaitQueue<void>::Waiter waiter(state_->room, site);
  std::unique_lock lock(state_->room);
  const bool set = is_set();
  const bool queued = !set && state_->waiters.Push(waiter);
  lock.unlock();
  if (queued) return waiter.Await();
  return waiter.Answer(set ? absl::OkStatus() : state_->room.FullError(site));
}

bool Event::is_set() const {
  return state_->set.load(std::memory_order_acquire);
}

WaitStats Event::stats() const { return state_->room.stats(); }

}  // namespace erelong
