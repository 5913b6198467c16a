#include "erelong/futures/internal/request/deadline_request.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "erelong/futures/internal/request/timed_impl.h"
#include "erelong/timers/internal/timer_core.h"

namespace erelong::internal {

DeadlineRequest::Options::Options(TimeLimit limit, std::source_location where)
    : site(where) {
  const Nanos enclosing = CurrentDeadlineNanos();
  if (enclosing == kNever && EndOf(limit, 0) == kNever) return;
  timer = &CurrentTimer();
  span.start = timer->Now();
  span.end = std::min(enclosing, EndOf(limit, span.start));
}

// It is the outermost kind of timeout, so on a tie it goes last.
DeadlineRequest::DeadlineRequest(const Options& options)
    : Timed(options.span, /*rank=*/2, options.site),
      timer_(options.timer),
      end_(options.span.end) {}

const void* DeadlineRequest::OwnKey(Request* parent, Relation /*relation*/) {
  DeadlineRequest* alarm = parent ? parent->inherited().alarm : nullptr;
  if (alarm != nullptr && alarm->end_ == end_ && alarm->timer_ == timer_) {
    carrier_ = NewRef(*alarm);
    return nullptr;
  }
  return &kDeadlineKey;
}

void DeadlineRequest::Prepare(Frame& frame) {
  if (carrier_ == nullptr && timer_ != nullptr) {
    inherited().deadline = end_;
    inherited().alarm = this;
  }
  Request::Prepare(frame);
  frame.timed = timer_ != nullptr;
}

Chain DeadlineRequest::Start(Chain work) {
  if (work.immediate()) {
    Decided();
    return Request::Start(work);
  }
  // Until it is armed it cannot give up, so only its work is cancelled so far.
  Reach(call_, *work.source());
  if (timer_ == nullptr || work.ready()) {
    NeverExpire();
  } else if (carrier_ != nullptr && has_time()) {
    Board();
  } else {
    Arm(*timer_, end_);
    armed_.store(true, std::memory_order_relaxed);
    if (has_riders_.load(std::memory_order_relaxed)) TakeOverFromRiders();
  }
  return Request::Start(work);
}

void DeadlineRequest::Board() {
  TaskList failed;
  {
    const std::lock_guard lock(carrier().lock_);
    if (carrier().takes_riders_) {
      ride_.rider = this;
      carrier().riders_.PushBack(ride_);
      carrier().has_riders_.store(true, std::memory_order_relaxed);
      if (carrier().armed_.load(std::memory_order_relaxed)) return;
    }
    // The carrier has ended, or its function is still running, and may even be
    // waiting for this one.
    ride_.scheduled = true;
    TaskList tasks = Schedule(*timer_, end_);
    failed.Splice(tasks);
  }
  if (TaskNode* task = failed.PopFront()) RunInline(task);
}

void DeadlineRequest::TakeOverFromRiders() {
  const std::lock_guard lock(lock_);
  riders_.ForEach([](Ride& ride) {
    if (ride.scheduled) ride.scheduled = !TimerCore::Cancel(*ride.rider);
  });
}

bool DeadlineRequest::Alight() {
  const std::lock_guard lock(carrier().lock_);
  if (!ride_.linked()) return false;
  ride_.Unlink();
  return !ride_.scheduled;
}

bool DeadlineRequest::TakeEntry() {
  return (carrier_ != nullptr && Alight()) || TimerCore::Cancel(*this);
}

void DeadlineRequest::Decided() {
  if (carrier_ != nullptr) {
    Alight();
    return;
  }
  TaskList failed;
  {
    const std::lock_guard lock(lock_);
    takes_riders_ = false;
    while (!riders_.empty()) {
      Ride& ride = riders_.PopFront();
      if (ride.scheduled) continue;
      TaskList tasks = ride.rider->Schedule(*timer_, end_);
      failed.Splice(tasks);
    }
  }
  while (TaskNode* task = failed.PopFront()) RunInline(task);
}

Continuation* DeadlineRequest::Waiter(Nanos& deadline) noexcept {
  deadline = std::min(deadline, end_);
  return nullptr;
}

Continuation* DeadlineRequest::StepAside(Flow& /*flow*/,
                                         KeptFunctions& /*kept*/) noexcept {
  return nullptr;
}

template class Timed<DeadlineRequest, Request>;

}  // namespace erelong::internal
