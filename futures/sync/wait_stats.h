// What the parts of futures/sync/ have in common: a bounded queue of waiters.

#ifndef ERELONG_FUTURES_SYNC_WAIT_STATS_H_
#define ERELONG_FUTURES_SYNC_WAIT_STATS_H_

#include <cstdint>

namespace erelong {

inline constexpr int64_t kDefaultMaxWaiting = 100'000;

// All but `waiting` count from the object's creation.
struct WaitStats {
  int64_t waiting = 0;
  // Calls that joined the queue.
  int64_t waited = 0;
  // Calls that left it because of cancellation or their deadline.
  int64_t gave_up = 0;
  // Calls that found it full.
  int64_t refused = 0;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_SYNC_WAIT_STATS_H_
