#ifndef ERELONG_STREAMS_INTERNAL_PATIENCE_H_
#define ERELONG_STREAMS_INTERNAL_PATIENCE_H_

#include <algorithm>
#include <cstdint>

#include "erelong/futures/sync/primitives.h"

namespace erelong::streams_internal {

// Whether one end of a busy queue pauses for a moment, to let a run of items or
// of free slots grow. A thread that keeps pace with another takes a cache line
// from it, or has to be woken, for every item. Each pause that gains little
// doubles the number that are skipped, so a slow or local peer costs next to
// nothing.
class Patience {
 public:
  // A run of this length pays for the cache line that told of it.
  static constexpr uint64_t kRun = 64;

  // `look()` gives the length of the run, which was `run` just now.
  template <typename Look>
  [[gnu::noinline]] uint64_t Lengthen(uint64_t run, Look look) {
    if (skips_left_ > 0) {
      --skips_left_;
      return run;
    }
    for (int i = 0; i < kSpins; ++i) Backoff(0);
    const uint64_t longer = look();
    penalty_ =
        longer - run >= kGain ? 0 : std::min(2 * penalty_ + 1, kMaxSkips);
    skips_left_ = penalty_;
    return longer;
  }

 private:
  static constexpr int kSpins = 100;  // About two microseconds.
  static constexpr uint64_t kGain = 8;
  static constexpr int kMaxSkips = 1023;

  int penalty_ = 0;
  // A queue that has seen few items is not busy.
  int skips_left_ = kRun;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_PATIENCE_H_
