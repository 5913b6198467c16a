#include "erelong/futures/internal/request/timeout_source.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <type_traits>

#include "erelong/futures/internal/chain/cancellation.h"
#include "erelong/futures/internal/request/request.h"
#include "erelong/futures/internal/request/roster.h"
#include "erelong/futures/internal/request/timed_impl.h"
#include "erelong/timers/internal/timer_core.h"

namespace erelong::internal {
namespace {

template <typename Fallback>
constexpr uint8_t kRank = std::is_same_v<Fallback, NoFallback> ? 1 : 0;

// Within() and WithinOr(). A request does not list one: it lists the work.
template <typename Fallback>
class Timeout final : public Timed<Timeout<Fallback>, Source> {
 public:
  Timeout(Chain work, Span span, Fallback fallback, std::source_location site)
      : Timed<Timeout, Source>(span, kRank<Fallback>, site),
        work_(Tag(work.source())),
        fallback_(fallback) {
    this->WaitIfPatient(work);
  }

  // `timer` is null for a limit that never ends.
  [[gnu::always_inline]] Chain Start(TimerCore* timer, Nanos deadline,
                                     Chain work) {
    // Its work may complete it while the winner is still at work.
    if (this->patient_) this->AddRef();
    timer != nullptr ? this->Arm(*timer, deadline) : this->NeverExpire();
    work.Attach(this);
    return Chain::Of(this);
  }

  bool TakeEntry() { return TimerCore::Cancel(*this); }
  void Decided() {}
  bool has_work() const { return true; }
  const Fallback& fallback() const { return fallback_; }

  Outcome TakeWork(Flow& flow, uint32_t notes) {
    if (this->patient_) this->Release();
    return LeaveChain(flow, this, notes);
  }

  void StopWork(Cancellation& cancellation) {
    // Relaxed: the pointer was set before either side could see this object.
    cancellation.Add(*Untag<Source>(work_.load(std::memory_order_relaxed)));
    if (!this->patient_) this->AddRef();
    LetGoOfWork();
  }

  void DropWork(Flow& flow) {
    flow.source = nullptr;
    LetGoOfWork();
  }

 private:
  Continuation* Waiter(Nanos& deadline) noexcept override {
    deadline = std::min(deadline, this->deadline());
    return nullptr;
  }

  // Once the work has lost, its canceller and its arrival both come here. The
  // second releases the work's chain, and the reference that StopWork() added.
  // Acq_rel: the first one's use of either comes before that.
  void LetGoOfWork() {
    const uintptr_t word = work_.fetch_add(1, std::memory_order_acq_rel);
    if ((word & 1) == 0) return;
    Untag<Source>(word)->Release();
    this->Release();
  }

  Atomic<uintptr_t> work_;
  // The winner of the race ends it.
  [[no_unique_address]] const Fallback fallback_;
};

// Sleep() and FailAfter().
template <typename Fallback>
class Wait final : public Timed<Wait<Fallback>, Source> {
 public:
  Wait(Span span, Fallback fallback, std::source_location site)
      : Timed<Wait, Source>(span, kRank<Fallback>, site), fallback_(fallback) {}

  Chain Start(TimerCore& timer, Nanos deadline) {
    // Listed before it can expire, and cancelled once it can.
    Request* request = CurrentRequest();
    if (request != nullptr) member_.Enlist(*request, nullptr);
    this->Arm(timer, deadline);
    if (request != nullptr) request->Reach(member_, *this);
    return Chain::Of(this);
  }

  bool TakeEntry() { return TimerCore::Cancel(*this); }
  void Decided() { member_.Leave(); }
  bool has_work() const { return false; }
  const Fallback& fallback() const { return fallback_; }
  Outcome TakeWork(Flow& flow, uint32_t /*notes*/) { return flow.outcome; }
  void StopWork(Cancellation& /*cancellation*/) {}
  void DropWork(Flow& /*flow*/) {}

 private:
  Member member_;
  [[no_unique_address]] const Fallback fallback_;
};

template <typename Fallback>
Chain StartTimed(Chain work, TimeLimit limit, Fallback fallback,
                 std::source_location site) {
  if (!work.empty() && work.ready()) {
    if (fallback) (*fallback).Discard();
    return work;
  }
  TimerCore* timer = nullptr;
  Span span = {0, limit.DeadlineFrom(0)};
  if (span.end != kNever || work.empty()) {
    timer = &CurrentTimer();
    span.start = timer->Now();
    span.end = limit.DeadlineFrom(span.start);
  }
  if (work.empty()) {
    return (new Wait(span, fallback, site))->Start(*timer, span.end);
  }
  return (new Timeout(work, span, fallback, site))
      ->Start(timer, span.end, work);
}

}  // namespace

Chain StartTimeout(Chain work, TimeLimit limit, std::source_location site) {
  return StartTimed(work, limit, NoFallback(), site);
}

Chain StartTimeoutOr(Chain work, TimeLimit limit, Outcome fallback,
                     std::source_location site) {
  return StartTimed(work, limit, std::optional(fallback), site);
}

}  // namespace erelong::internal
