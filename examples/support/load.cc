#include "examples/support/load.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/deadline.h"
#include "erelong/timers/timer.h"

namespace examples {
namespace {

struct Sample {
  absl::Duration latency;
  bool ok;
};

absl::Duration Since(erelong::Deadline start) {
  return erelong::DefaultTimer().Now() - start;
}

}  // namespace

Trial OfferLoad(int calls, int per_second,
                const std::function<erelong::Future<void>()>& call) {
  const erelong::Deadline start = erelong::DefaultTimer().Now();
  std::vector<erelong::Future<Sample>> pending;
  pending.reserve(calls);
  for (int i = 0; i < calls; ++i) {
    const erelong::Deadline due = start + absl::Seconds(i) / per_second;
    pending.push_back(
        erelong::Sleep(due)
            .Then(erelong::Inline(), std::cref(call))
            .Handle(erelong::Inline(), [due](const absl::Status& status) {
              return Sample{Since(due), status.ok()};
            }));
  }
  std::vector<Sample> samples =
      erelong::All(std::move(pending)).BlockingGet().value();
  std::ranges::sort(samples, {}, &Sample::latency);
  return {.successes =
              static_cast<int>(std::ranges::count(samples, true, &Sample::ok)),
          .p50 = samples[calls / 2].latency,
          .p99 = samples[calls * 99 / 100].latency,
          .length = Since(start)};
}

}  // namespace examples
