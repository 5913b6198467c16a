// A request with a deadline. Its node is also its timer's entry.
//
// One whose deadline is no earlier than an enclosing request's *rides* on that
// one, and has no entry in the timer. If the enclosing call ends first, it puts
// the riders that are left into the timer.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_DEADLINE_REQUEST_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_DEADLINE_REQUEST_H_

#include <source_location>

#include "erelong/base/intrusive_list.h"
#include "erelong/base/platform.h"
#include "erelong/futures/internal/request/request.h"
#include "erelong/futures/internal/request/timed.h"
#include "erelong/timers/deadline.h"

namespace erelong::internal {

class DeadlineRequest : public Timed<DeadlineRequest, Request> {
 public:
  struct Options {
    // For `limit` from now on, within the calling code's deadline.
    Options(TimeLimit limit, std::source_location where) noexcept;

    TimerCore* timer = nullptr;  // Null if there is no deadline at all.
    Span span = {0, kNever};
    std::source_location site;
  };

  const void* OwnKey(Request* parent, Relation /*relation*/) override {
    DeadlineRequest* alarm = parent ? parent->inherited().alarm : nullptr;
    if (alarm != nullptr && alarm->span_.end == span_.end &&
        alarm->timer_ == timer_) {
      carrier_ = NewRef(*alarm);
      return nullptr;
    }
    return &kDeadlineKey;
  }
  void Prepare(Frame& frame) override {
    if (carrier_ == nullptr && timer_ != nullptr) {
      inherited().deadline = span_.end;
      inherited().alarm = this;
    }

    frame.timed = timer_ != nullptr;
  }
  Chain Start(Chain work) override;

 protected:
  // It is the outermost kind of timeout, so on a tie it goes last.
  explicit DeadlineRequest(const Options& options)
      : Timed(options.span, /*rank=*/2, options.site),
        timer_(options.timer),
        span_(options.span) {}

 private:
  friend Timed;

  struct Ride : internal::ListNode {
    DeadlineRequest* rider = nullptr;
    bool scheduled = false;  // The rider has an entry of its own.
  };

  bool TakeEntry();
  void Decided();
  bool has_work() const { return true; }
  NoFallback fallback() const { return {}; }
  void StopWorkToo(Cancellation& cancellation) { StopWork(cancellation); }
  void DropWork(Flow& flow) {
    Outlive();
    TakeWork(flow, /*notes=*/0);
  }

  Continuation* Waiter(Nanos& deadline) noexcept override;
  Continuation* StepAside(Flow& flow, KeptFunctions& kept) noexcept override;

  DeadlineRequest& carrier() const {
    return *static_cast<DeadlineRequest*>(carrier_.get());
  }
  void Board();
  // False if the rider was not on board, or has an entry of its own.
  bool Alight();
  void TakeOverFromRiders();
  void ScheduleRidersAndUnlock();

  TimerCore* const timer_;
  const Span span_;

  // As a rider. The carrier's lock guards the ride.
  SourceRef carrier_;
  Ride ride_;

  // As a carrier. Relaxed: a rider that misses either keeps its own entry.
  Atomic<bool> armed_{false};
  Atomic<bool> has_riders_{false};
  bool takes_riders_ = true;  // The lock guards this and the list.
  IntrusiveList<Ride> riders_;
};

extern template class Timed<DeadlineRequest, Request>;

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_DEADLINE_REQUEST_H_
