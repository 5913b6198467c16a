#include "erelong/futures/internal/request/timeout_source.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <type_traits>

#include "erelong/executors/internal/trampoline.h"
#include "erelong/futures/internal/chain/cancellation.h"
#include "erelong/futures/internal/request/lender.h"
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
        work_(Tag(work.source(), /*tag=*/2)),
        fallback_(fallback) {
    const Lender* const lender = CurrentLender();
    if ((lender != nullptr && lender->borrowers() != 0) ||
        work.source()->kind() == Source::Kind::kPatient) [[unlikely]] {
      KeepWork(work);
    }
  }
  ~Timeout() override {
    if (this->keeps_work_) [[unlikely]] {
      ReleaseKeptWork();
    }
  }

  [[gnu::always_inline]] Chain Start(TimerCore& timer, Span span, Chain work) {
    this->Arm(timer, span);
    work.Attach(this);
    return Chain::Of(this);
  }

  Chain StartEndless(Chain work) {
    this->NeverExpire();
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
    cancellation.Add(work());
    if (!this->patient_) this->AddRef();
    LetGoOfWork();
  }

  void StopWorkToo(Cancellation& cancellation) {
    // Relaxed: to become a user publishes nothing.
    uintptr_t word = work_.load(std::memory_order_relaxed);
    do {
      if ((word & kUsers) == 0) return;
    } while (!work_.compare_exchange_weak(word, word + 1,
                                          std::memory_order_relaxed));
    cancellation.Add(work());
    LetGoOfWork();
  }

  void DropWork(Flow& flow) {
    flow.source = nullptr;
    LetGoOfWork();
  }

 private:
  static constexpr uintptr_t kUsers = 3;

  [[gnu::noinline]] void KeepWork(Chain work) {
    this->WaitIfPatient(work);
    // Its work may complete it while the winner is still busy.
    if (this->patient_) this->AddRef();
    this->keeps_work_ = true;
    work.source()->AddRef();
  }

  // Through the trampoline, since timeouts nest without end.
  [[gnu::noinline]] void ReleaseKeptWork() noexcept {
    RunInline(NewTask([kept = SourceRef(&work())] {}));
  }

  // Relaxed: the pointer was set before any other thread could see this object.
  Source& work() const {
    return *Untag<Source>(work_.load(std::memory_order_relaxed));
  }

  Source::Waiting waiting() const override { return {.awaited = &work()}; }

  void NoteDetached(int depth) override {
    Source::NoteDetached(depth);
    if (this->keeps_work_ && depth > 0) work().NoteDetached(depth - 1);
  }

  Continuation* Waiter(Nanos& deadline) noexcept override {
    // To shed the work of WithinOr() would put an error in its fallback's
    // place.
    if (!fallback_) deadline = std::min(deadline, this->deadline());
    return nullptr;
  }

  // Once the work has lost, the winner and the work's arrival both use its
  // chain. The last user releases that, and the reference that the winner
  // added. Acq_rel: the others' use of either comes first.
  void LetGoOfWork() {
    const uintptr_t word = work_.fetch_sub(1, std::memory_order_acq_rel);
    if ((word & kUsers) != 1) return;
    Untag<Source>(word)->Release();
    this->Release();
  }

  Atomic<uintptr_t> work_;  // Its source, tagged with the number of users.
  // The winner of the race ends it.
  [[no_unique_address]] const Fallback fallback_;
};

// Every request in flight has one.
static_assert(sizeof(Atomic<uint8_t>) != 1 ||
              sizeof(Timeout<NoFallback>) <= 96);

// Sleep() and FailAfter().
template <typename Fallback>
class Wait final : public Timed<Wait<Fallback>, Source> {
 public:
  Wait(Span span, Fallback fallback, std::source_location site)
      : Timed<Wait, Source>(span, kRank<Fallback>, site), fallback_(fallback) {}

  Chain Start(TimerCore& timer, Span span) {
    // Listed before it can expire, and cancelled once it can.
    Request* request = CurrentRequest();
    if (request != nullptr) {
      member_.Describe(Role::kSleep);
      member_.Enlist(*request, nullptr, Member::kProducer, this->site_);
    }
    this->Arm(timer, span);
    if (request != nullptr) request->Reach(member_, *this);
    return Chain::Of(this);
  }

  bool TakeEntry() { return TimerCore::Cancel(*this); }
  void Decided() { member_.Leave(); }
  bool has_work() const { return false; }
  const Fallback& fallback() const { return fallback_; }
  Outcome TakeWork(Flow& flow, uint32_t /*notes*/) { return flow.outcome; }
  void StopWork(Cancellation& /*cancellation*/) {}
  void StopWorkToo(Cancellation& /*cancellation*/) {}
  void DropWork(Flow& /*flow*/) {}

 private:
  Member member_;
  [[no_unique_address]] const Fallback fallback_;
};

// For a bare wait, work that is ready, and a limit that never ends.
template <typename Fallback>
[[gnu::noinline]] Chain StartWithNoRace(Chain work, TimeLimit limit,
                                        Fallback fallback,
                                        std::source_location site) {
  if (work.empty()) {
    TimerCore& timer = CurrentTimer();
    const Span span = BeginLimit(limit, timer);
    return (new Wait(span, fallback, site))->Start(timer, span);
  }
  if (work.ready()) {
    if (fallback) (*fallback).Discard();
    return work;
  }
  return (new Timeout(work, {0, kNever}, fallback, site))->StartEndless(work);
}

template <typename Fallback>
Chain StartTimed(Chain work, TimeLimit limit, Fallback fallback,
                 std::source_location site) {
  if (work.empty() || work.ready() || NeverEnds(limit)) [[unlikely]] {
    return StartWithNoRace(work, limit, fallback, site);
  }
  TimerCore& timer = CurrentTimer();
  const Span span = BeginLimit(limit, timer);
  return (new Timeout(work, span, fallback, site))->Start(timer, span, work);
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
