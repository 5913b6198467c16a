#include "erelong/futures/internal/timeout_source.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "erelong/futures/internal/cancellation.h"
#include "erelong/futures/internal/dispatch.h"
#include "erelong/futures/internal/source.h"
#include "erelong/futures/internal/time_context.h"
#include "erelong/timers/internal/timer_core.h"

namespace erelong::internal {
namespace {

// The work, the timer and a canceller race. Whoever takes the entry out of the
// timer wins, and alone completes this source.
class Timeout : public Source, private TimerEntry {
 public:
  Timeout(Source* work, Span span, std::source_location site)
      : work_(work),
        limit_(span.end > span.start ? span.end - span.start : 0),
        site_(site) {}

  Chain Start(TimerCore& timer, Nanos deadline, Chain work) {
    absl::Status status;
    if (limit_ != 0) status = timer.Schedule(*this, deadline);
    if (limit_ == 0 || !status.ok()) [[unlikely]] {
      Cancellation::RunAllInline(Expire(std::move(status)));
    }
    if (!work.empty()) work.Attach(this);
    return Begin(this);
  }

  // The work's outcome arrives.
  Continuation* Run(Flow& flow) noexcept final {
    if (!TimerCore::Cancel(*this)) [[unlikely]] {
      flow.outcome.Discard();
      LeaveWork();
      return nullptr;
    }
    QuietIfCancelled(flow);
    ReleaseChain(flow);
    flow.source = this;
    if (const std::optional<Outcome> unused = fallback()) unused->Discard();
    return Publish(flow.outcome);
  }

 private:
  // The winner of the race ends it.
  virtual std::optional<Outcome> fallback() const { return std::nullopt; }

  std::source_location site() const final { return site_; }

  TaskList Expire(absl::Status status) noexcept final {
    const std::optional<Outcome> substitute =
        status.ok() ? fallback() : std::nullopt;
    // A Sleep() that ends has nobody to give a reason to.
    if (status.ok() && (!substitute || work_.get() != nullptr)) {
      status = absl::DeadlineExceededError(absl::StrCat(
          "timed out after ", absl::FormatDuration(absl::Nanoseconds(limit_)),
          " at ", site_.file_name(), ":", site_.line()));
    }
    Cancellation cancellation(std::move(status));
    if (substitute) {
      cancellation.Later(
          NewTask([this, outcome = *substitute] { Complete(outcome); }));
    } else {
      Fail(cancellation);
    }
    StopWork(cancellation);
    return std::move(cancellation).MarkAll();
  }

  void Interrupt(Cancellation& cancellation) noexcept final {
    if (!TimerCore::Cancel(*this)) return;
    Fail(cancellation);
    StopWork(cancellation);
  }

  void Fail(Cancellation& cancellation) {
    cancellation.Answer(*this);
    if (const std::optional<Outcome> unused = fallback()) {
      cancellation.Later(NewTask([outcome = *unused] { outcome.Discard(); }));
    }
  }

  void StopWork(Cancellation& cancellation) {
    if (work_.get() == nullptr) return;
    cancellation.Add(*work_.get());
    // The late outcome needs this object. The chain's reference is in hand,
    // since nothing is published yet.
    AddRef();
    LeaveWork();
  }

  void LeaveWork() {
    if (work_.Leave()) Release();
  }

  Upstream work_;
  const Nanos limit_;
  const std::source_location site_;
};

class TimeoutOr final : public Timeout {
 public:
  TimeoutOr(Source* work, Span span, Outcome fallback,
            std::source_location site)
      : Timeout(work, span, site), fallback_(fallback) {}

 private:
  std::optional<Outcome> fallback() const override { return fallback_; }

  const Outcome fallback_;
};

Span SpanOf(const TimerCore& timer, TimeLimit limit) {
  const Nanos now = timer.Now();
  return {now, limit.DeadlineFrom(now)};
}

bool HasWon(Chain work) { return !work.empty() && work.ready(); }

}  // namespace

Span SpanWithinCurrentDeadline(TimeLimit limit) {
  const Span span = SpanOf(CurrentTimer(), limit);
  return {span.start, std::min(span.end, CurrentDeadlineNanos())};
}

Chain StartTimeout(Chain work, TimeLimit limit, std::source_location site) {
  if (HasWon(work)) return work;
  TimerCore& timer = CurrentTimer();
  const Span span = SpanOf(timer, limit);
  return (new Timeout(work.source(), span, site))->Start(timer, span.end, work);
}

Chain StartTimeout(Chain work, Span span, std::source_location site) {
  if (HasWon(work)) return work;
  return (new Timeout(work.source(), span, site))
      ->Start(CurrentTimer(), span.end, work);
}

Chain StartTimeoutOr(Chain work, TimeLimit limit, Outcome fallback,
                     std::source_location site) {
  if (HasWon(work)) {
    fallback.Discard();
    return work;
  }
  TimerCore& timer = CurrentTimer();
  const Span span = SpanOf(timer, limit);
  return (new TimeoutOr(work.source(), span, fallback, site))
      ->Start(timer, span.end, work);
}

}  // namespace erelong::internal
