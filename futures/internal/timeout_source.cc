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

// Stands for an empty std::optional<Outcome>, in no room.
struct NoFallback {
  explicit operator bool() const { return false; }
  Outcome operator*() const { return {}; }
};

// The work, the timer and a canceller race. Whoever takes the entry out of the
// timer wins, and alone completes this source.
template <typename Fallback>
class Timeout final : public Source, private TimerEntry {
 public:
  Timeout(Chain work, Span span, Fallback fallback, std::source_location site)
      : work_(work.empty() ? nullptr : work.source()),
        limit_(span.end > span.start ? span.end - span.start : 0),
        site_(site),
        fallback_(fallback) {}

  [[gnu::always_inline]] Chain Start(TimerCore& timer, Nanos deadline,
                                     Chain work) {
    absl::Status status;
    if (limit_ != 0) status = timer.Schedule(*this, deadline);
    if (limit_ == 0 || !status.ok()) [[unlikely]] {
      Cancellation::RunAllInline(Expire(std::move(status)));
    }
    if (!work.empty()) work.Attach(this);
    return Begin(this);
  }

  // The work's outcome arrives.
  Continuation* Run(Flow& flow) noexcept override {
    if (!TimerCore::Cancel(*this)) [[unlikely]] {
      flow.outcome.Discard();
      LeaveWork();
      return nullptr;
    }
    QuietIfCancelled(flow);
    ReleaseChain(flow);
    flow.source = this;
    if (fallback_) (*fallback_).Discard();
    return Publish(flow.outcome);
  }

 private:
  std::source_location site() const override { return site_; }

  TaskList Expire(absl::Status status) noexcept override {
    const bool substitute = status.ok() && fallback_;
    // A Sleep() that ends has nobody to give a reason to.
    if (status.ok() && (!substitute || work_.get() != nullptr)) {
      status = absl::DeadlineExceededError(absl::StrCat(
          "timed out after ", absl::FormatDuration(absl::Nanoseconds(limit_)),
          " at ", site_.file_name(), ":", site_.line()));
    }
    Cancellation cancellation(std::move(status));
    if (substitute) {
      cancellation.Later(NewTask([this] { Complete(*fallback_); }));
    } else {
      Fail(cancellation);
    }
    StopWork(cancellation);
    return std::move(cancellation).MarkAll();
  }

  void Interrupt(Cancellation& cancellation) noexcept override {
    if (!TimerCore::Cancel(*this)) return;
    Fail(cancellation);
    StopWork(cancellation);
  }

  void Fail(Cancellation& cancellation) {
    cancellation.Answer(*this);
    if (fallback_) {
      cancellation.Later(
          NewTask([outcome = *fallback_] { outcome.Discard(); }));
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
  // The winner of the race ends it.
  [[no_unique_address]] const Fallback fallback_;
};

Span SpanOf(const TimerCore& timer, TimeLimit limit) {
  const Nanos now = timer.Now();
  return {now, limit.DeadlineFrom(now)};
}

Span SpanOf(const TimerCore& /*timer*/, Span span) { return span; }

template <typename Limit, typename Fallback>
Chain StartTimed(Chain work, Limit limit, Fallback fallback,
                 std::source_location site) {
  if (!work.empty() && work.ready()) {
    if (fallback) (*fallback).Discard();
    return work;
  }
  TimerCore& timer = CurrentTimer();
  const Span span = SpanOf(timer, limit);
  return (new Timeout(work, span, fallback, site))
      ->Start(timer, span.end, work);
}

}  // namespace

Span SpanWithinCurrentDeadline(TimeLimit limit) {
  const Span span = SpanOf(CurrentTimer(), limit);
  return {span.start, std::min(span.end, CurrentDeadlineNanos())};
}

Chain StartTimeout(Chain work, TimeLimit limit, std::source_location site) {
  return StartTimed(work, limit, NoFallback(), site);
}

Chain StartTimeout(Chain work, Span span, std::source_location site) {
  return StartTimed(work, span, NoFallback(), site);
}

Chain StartTimeoutOr(Chain work, TimeLimit limit, Outcome fallback,
                     std::source_location site) {
  return StartTimed(work, limit, std::optional(fallback), site);
}

}  // namespace erelong::internal
