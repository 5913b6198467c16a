#include "erelong/futures/periodic.h"

#include <memory>

#include "erelong/executors/bad_option.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/refusal.h"
#include "erelong/futures/context.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"

namespace erelong::policy_internal {
namespace {

absl::Status Validate(const EveryOptions& options) {
  if (options.period < absl::Nanoseconds(1) ||
      options.period == absl::InfiniteDuration()) {
    return BadOption("EveryOptions.period", "positive and finite",
                     options.period);
  }
  if (options.first_after && *options.first_after < absl::ZeroDuration()) {
    return BadOption("EveryOptions.first_after", "at least 0",
                     *options.first_after);
  }
  return absl::OkStatus();
}

// One call of Every(). Its stages run one after another.
class Ticker {
 public:
  Ticker(Executor executor, const EveryOptions& options,
         absl::AnyInvocable<Future<void>()> fn, std::source_location site)
      : executor_(std::move(executor)),
        options_(options),
        site_(site),
        fn_(std::move(fn)),
        due_(Deadline::After(options.first_after.value_or(options.period))) {}

  // Each round is the tail call of the one before, so none piles up.
  static Future<void> Run(const std::shared_ptr<Ticker>& self) {
    auto round = [self = self] {
      return Async(
                 self->executor_, [self = self] { return self->Start(); },
                 self->site_)
          .Handle(
              Inline(),
              [self = self](const absl::Status& end) { return self->End(end); },
              {});
    };
    return Sleep(self->due_, self->site_)
        .Then(Inline(), std::move(round), {})
        .Then(Inline(), [self = self] { return Run(self); }, {});
  }

 private:
  // How many whole periods have passed since the round was due.
  int64_t PeriodsLate(Deadline now) const {
    return (now - due_) / options_.period;
  }

  Future<void> Start() {
    started_ = true;
    // After a pause the beat starts anew, so the next round keeps its distance.
    const Deadline now = Deadline::After(absl::ZeroDuration());
    if (const int64_t missed = PeriodsLate(now); missed > 0) {
      stats_.skipped += missed;
      due_ = now;
    }
    return fn_();
  }

  // An error ends the rounds.
  absl::Status End(const absl::Status& status) {
    if (!std::exchange(started_, false) && IsRefusal(status)) return status;
    if (absl::Status reason = CurrentCancelReason();
        !reason.ok() && (status == reason || absl::IsCancelled(status))) {
      return reason;
    }
    // A round that ends just as the next is due has missed nothing.
    const int64_t missed = PeriodsLate(Deadline::After(absl::ZeroDuration()) -
                                       absl::Nanoseconds(1));
    const int64_t skipped = missed > 0 ? missed : 0;
    due_ = due_ + options_.period * (skipped + 1);
    stats_.skipped += skipped;
    ++stats_.rounds;
    stats_.failed += !status.ok();
    options_.on_round ? options_.on_round.Call(status, stats_)
                      : ReportUnhandledError(status);
    return absl::OkStatus();
  }

  const Executor executor_;
  const EveryOptions options_;
  const std::source_location site_;
  absl::AnyInvocable<Future<void>()> fn_;
  Deadline due_;
  bool started_ = false;
  EveryStats stats_;
};

}  // namespace

Future<void> StartEvery(Executor executor, const EveryOptions& options,
                        absl::AnyInvocable<Future<void>()> fn,
                        std::source_location site) {
  if (absl::Status bad = Validate(options); !bad.ok()) {
    return Failed(std::move(bad));
  }
  const auto rounds = [&] {
    return Ticker::Run(std::make_shared<Ticker>(std::move(executor), options,
                                                std::move(fn), site));
  };
  // The future then also waits for the work that a round has given up on.
  const auto start = [&] { return WithScope(rounds, site); };
  return WithoutContext(
      [&] {
        return options.timer ? WithTimer(*options.timer, start, site) : start();
      },
      site);
}

}  // namespace erelong::policy_internal
