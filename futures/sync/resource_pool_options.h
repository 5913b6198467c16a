// The options and counters of a ResourcePool.

#ifndef ERELONG_FUTURES_SYNC_RESOURCE_POOL_OPTIONS_H_
#define ERELONG_FUTURES_SYNC_RESOURCE_POOL_OPTIONS_H_

#include <cstdint>

#include "absl/time/time.h"
#include "erelong/futures/sync/wait_stats.h"  // IWYU pragma: export
#include "erelong/timers/timer.h"

namespace erelong {

struct ResourcePoolOptions {
  // Required. It counts the resources that are leased, idle or connecting.
  int64_t max_size = 0;
  // How many may wait beyond those for which there is room to connect.
  int64_t max_waiting = 1000;
  // Either may be infinite.
  absl::Duration connect_timeout = absl::Seconds(10);
  absl::Duration idle_timeout = absl::Minutes(1);
  // Null stands for DefaultTimer(), whatever timer a caller has.
  const Timer* timer = nullptr;
};

struct ResourcePoolStats : WaitStats {
  int64_t leased = 0;
  int64_t idle = 0;
  int64_t connecting = 0;
  // The rest count from the pool's creation.
  int64_t connected = 0;
  int64_t failed_connects = 0;
  // Resources that were broken, or were used and not returned.
  int64_t discarded = 0;
  // Resources that were idle for too long.
  int64_t expired = 0;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_SYNC_RESOURCE_POOL_OPTIONS_H_
