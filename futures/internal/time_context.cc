#include "erelong/futures/internal/time_context.h"

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/internal/membership.h"
#include "erelong/timers/internal/timer_core.h"

namespace erelong::internal {
namespace {

absl::Status CheckAgainstCurrentTimer(const Settings& settings) {
  if (CurrentTimer().Now() < settings.deadline) return absl::OkStatus();
  return absl::DeadlineExceededError(
      "the deadline passed before the work could start");
}

class ShieldContext final : public Context {
 public:
  ShieldContext() {
    settings.deadline = kNever;
    if (settings.group == nullptr) return;
    // A group that nothing cancels. Having one keeps promises counted.
    settings.group = new CancelGroup;
    group_.reset(settings.group);
  }

 private:
  SourceRef group_;
};

class TimerContext final : public Context {
 public:
  explicit TimerContext(std::shared_ptr<TimerCore> timer)
      : timer_(std::move(timer)) {
    settings.timer = timer_.get();
  }

 private:
  const std::shared_ptr<TimerCore> timer_;
};

}  // namespace

const Context* NewDeadlineContext(Nanos deadline) {
  auto* context = new Context;
  context->settings.deadline = deadline;
  context->settings.check_deadline = CheckAgainstCurrentTimer;
  return context;
}

const Context* NewShieldContext() { return new ShieldContext; }

const Context* NewTimerContext(const Timer& timer) {
  return new TimerContext(timer.core());
}

}  // namespace erelong::internal
