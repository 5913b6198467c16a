#include "erelong/futures/internal/interop/polling.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/timers/timer.h"

namespace erelong::internal {
namespace {

struct Poll {
  absl::AnyInvocable<bool()> ready;
  Promise<void> promise;
  Timer& timer;
  std::source_location site;
  absl::Duration waited;
};

void PollLater(const std::shared_ptr<Poll>& poll) {
  // After a cancellation it looks only so as to free what it polls, whose
  // destructor might otherwise block.
  const absl::Duration longest =
      poll->promise.cancelled() ? absl::Minutes(1) : absl::Milliseconds(10);
  const absl::Duration pause =
      std::clamp(poll->waited / 8, absl::Microseconds(100), longest);
  poll->waited += pause;
  const auto look = [poll](const absl::Status& fired) {
    if (fired.ok() && !poll->ready()) return PollLater(poll);
    poll->promise.Set(fired);
  };
  const auto scheduled = poll->timer.Schedule(pause, look, poll->site);
  if (!scheduled.ok()) poll->promise.Set(scheduled.status());
}

}  // namespace

Future<void> PollUntil(absl::AnyInvocable<bool()> ready,
                       std::source_location site) {
  if (ready()) return Ready();
  auto [promise, future] = MakePromise<void>(site);
  promise.OnCancel(
      [copy = promise](absl::Status why) { copy.Set(std::move(why)); });
  PollLater(std::make_shared<Poll>(
      Poll{std::move(ready), std::move(promise), DefaultTimer(), site, {}}));
  return std::move(future);
}

}  // namespace erelong::internal
