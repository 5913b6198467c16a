// The counters that every executor of the library offers through `stats()`.
//
//   const erelong::ExecutorStats stats = pool.stats();
//   queue_length.Set(stats.queued);
//
// They are read one by one, so they add up exactly only while nothing changes.

#ifndef ERELONG_EXECUTORS_STATS_H_
#define ERELONG_EXECUTORS_STATS_H_

#include <cstdint>

namespace erelong {

struct ExecutorStats {
  int64_t queued = 0;    // Accepted, and not started yet.
  int64_t running = 0;   // Started, and not finished yet.
  int64_t executed = 0;  // Finished, since the executor was made.
  int64_t refused = 0;   // Turned away, since the executor was made.

  friend bool operator==(const ExecutorStats&, const ExecutorStats&) = default;
};

}  // namespace erelong

#endif  // ERELONG_EXECUTORS_STATS_H_
