// Alarm: a sleep whose deadline can be moved.
//
//   erelong::Alarm idle(absl::Minutes(1));
//   erelong::Future<void> closed = idle.Wait().Then(pool, CloseConnection);
//   ...
//   idle.MoveTo(absl::Minutes(1));  // For each message.
//
// To move it later touches no timer. Copies share one deadline, and a wait goes
// on when they are all gone. Thread-safe.

#ifndef ERELONG_FUTURES_ALARM_H_
#define ERELONG_FUTURES_ALARM_H_

#include <memory>
#include <source_location>

#include "erelong/futures/future.h"
#include "erelong/timers/deadline.h"

namespace erelong {

class Alarm {
 public:
  explicit Alarm(TimeLimit time = Deadline::Never());

  // Succeeds once the deadline has passed. If it is cancelled, it fails at
  // once. An alarm has one waiter: an earlier wait fails with kAborted.
  Future<void> Wait(
      std::source_location site = std::source_location::current()) const;

  // If `time` has passed, the waiter's inline stages may run in this call.
  void MoveTo(TimeLimit time) const;

  // MoveTo(), unless that would be later. So calls that race keep the earliest.
  void BringForward(TimeLimit time) const;

  Deadline deadline() const;

 private:
  struct State;

  std::shared_ptr<State> state_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_ALARM_H_
