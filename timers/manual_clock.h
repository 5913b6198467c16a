// A clock for tests, with a timer that has no thread. Time stands still until
// the test moves it, and is exact to the nanosecond.
//
//   erelong::ManualClock clock;
//   ASSERT_TRUE(clock.timer().Schedule(absl::Hours(1), Flush).ok());
//   clock.Advance(absl::Hours(1));  // Calls Flush().
//
// Any thread may use the timer and read the clock. One thread at a time may
// move the clock, and callbacks run on that thread.

#ifndef ERELONG_TIMERS_MANUAL_CLOCK_H_
#define ERELONG_TIMERS_MANUAL_CLOCK_H_

#include "erelong/timers/deadline.h"
#include "erelong/timers/timer.h"

namespace erelong {

class ManualClock {
 public:
  // Every manual clock starts at the same time, unrelated to the system's.
  ManualClock();

  Timer& timer() { return timer_; }
  Deadline Now() const { return timer_.Now(); }

  // Moves to the end of `limit`, never back. On the way it fires what falls
  // due, also what callbacks add: by deadline, then in the order of scheduling,
  // with Now() at each deadline. An endless limit stops at the last of them.
  void Advance(TimeLimit limit);

  // Moves to the earliest finite deadline, and fires all that is due then.
  // False, with the clock unmoved, if there is none.
  bool AdvanceToNext();

 private:
  Timer timer_;
};

}  // namespace erelong

#endif  // ERELONG_TIMERS_MANUAL_CLOCK_H_
