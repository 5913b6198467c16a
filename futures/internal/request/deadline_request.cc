#include "erelong/futures/internal/request/deadline_request.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "erelong/futures/internal/request/timed_impl.h"
#include "erelong/futures/internal/request/timeout_source.h"
#include "erelong/timers/internal/timer_core.h"

namespace erelong::internal {

DeadlineRequest::Options::Options(TimeLimit limit,
                                  std::source_location where) noexcept
    : site(where) {
  const Nanos enclosing = CurrentDeadline();
  if (enclosing == kNever && NeverEnds(limit)) return;
  timer = &CurrentTimer();
  span = BeginLimit(limit, *timer);
  // A start that is a moment late would take the enclosing deadline for past.
  if (enclosing <= span.start) span.start = timer->Now();
  // The deadline that its work sees may have passed long ago.
  span.end = std::min(enclosing, EndOf(limit, span.start));
  span.start = std::min(span.start, span.end);
}

[[gnu::flatten]] Chain DeadlineRequest::Start(Chain work) {
  if (work.immediate()) {
    Decided();
    return Request::Start(work);
  }
  // Only a timeout can wait for such work's answer, so one takes over.
  const bool delegates = timer_ != nullptr && !work.ends_in_stage() &&
                         work.source()->kind() == Kind::kPatient;
  if (delegates) work = StartTimeout(work, DeadlineAt(span_.end), call_site());
  // Nobody reads this before the timer has the entry, or the call has started.
  work_ = work.source();
  if (timer_ == nullptr || delegates || work.ready()) {
    NeverExpire();
  } else if (carrier_ != nullptr && !span_.empty()) {
    Board();
  } else {
    Arm(*timer_, span_);
    armed_.store(true, std::memory_order_relaxed);
    if (has_riders_.load(std::memory_order_relaxed)) TakeOverFromRiders();
  }
  return Request::Start(work);
}

[[gnu::noinline]] void DeadlineRequest::Board() {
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
    TaskList tasks = Schedule(*timer_, span_.end);
    failed.Splice(tasks);
  }
  if (TaskNode* task = failed.PopFront()) RunInline(task);
}

[[gnu::noinline]] void DeadlineRequest::TakeOverFromRiders() {
  const std::lock_guard lock(lock_);
  riders_.ForEach([](Ride& ride) {
    if (ride.scheduled) ride.scheduled = !TimerCore::Cancel(*ride.rider);
  });
}

[[gnu::noinline]] bool DeadlineRequest::Alight() {
  const std::lock_guard lock(carrier().lock_);
  if (!ride_.linked()) return false;
  ride_.Unlink();
  return !ride_.scheduled;
}

[[gnu::always_inline]] inline bool DeadlineRequest::TakeEntry() {
  return (carrier_ != nullptr && Alight()) || TimerCore::Cancel(*this);
}

[[gnu::always_inline]] inline void DeadlineRequest::Decided() {
  if (carrier_ != nullptr) {
    Alight();
    return;
  }
  lock_.lock();
  takes_riders_ = false;
  riders_.empty() ? lock_.unlock() : ScheduleRidersAndUnlock();
}

[[gnu::noinline]] void DeadlineRequest::ScheduleRidersAndUnlock() {
  TaskList failed;
  while (!riders_.empty()) {
    Ride& ride = riders_.PopFront();
    if (ride.scheduled) continue;
    TaskList tasks = ride.rider->Schedule(*timer_, span_.end);
    failed.Splice(tasks);
  }
  lock_.unlock();
  while (TaskNode* task = failed.PopFront()) RunInline(task);
}

Continuation* DeadlineRequest::Waiter(Nanos& deadline) noexcept {
  deadline = std::min(deadline, span_.end);
  return nullptr;
}

Continuation* DeadlineRequest::StepAside(Flow& /*flow*/,
                                         KeptFunctions& /*kept*/) noexcept {
  return nullptr;
}

template class Timed<DeadlineRequest, Request>;

}  // namespace erelong::internal
