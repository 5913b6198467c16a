// The definitions of Timed, for the files that derive from it.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_TIMED_IMPL_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_TIMED_IMPL_H_

#include <atomic>
#include <cstdint>
#include <string>
#include <tuple>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/futures/internal/chain/cancellation.h"
#include "erelong/futures/internal/chain/site.h"
#include "erelong/futures/internal/request/timed.h"
#include "erelong/timers/internal/driver.h"
#include "erelong/timers/internal/timer_core.h"

namespace erelong::internal {

// To six digits, which is as many as a float is sure to keep.
inline std::string FormatLimit(float nanos) {
  const auto exact = static_cast<uint64_t>(nanos);
  uint64_t unit = 1;
  while (exact / unit >= 1'000'000) unit *= 10;
  return absl::FormatDuration(absl::Nanoseconds(unit) *
                              ((exact + unit / 2) / unit));
}

template <typename Self, typename Base>
TaskList Timed<Self, Base>::Schedule(TimerCore& timer, Nanos deadline) {
  absl::Status status = timer.Schedule(*this, deadline, this->rank_);
  return status.ok() ? TaskList() : Expire(std::move(status));
}

template <typename Self, typename Base>
[[gnu::always_inline]] inline void Timed<Self, Base>::Arm(TimerCore& timer,
                                                          Span span) {
  if (span.empty() || !timer.TrySchedule(*this, span.end, this->rank_,
                                         /*ordered=*/span.fixed)) [[unlikely]] {
    ArmSlowly(timer, span);
  }
}

template <typename Self, typename Base>
[[gnu::noinline]] void Timed<Self, Base>::ArmSlowly(TimerCore& timer,
                                                    Span span) {
  TaskList tasks =
      span.empty() ? Expire(absl::OkStatus()) : Schedule(timer, span.end);
  // Not deferred, since the work must not overtake a limit that has passed.
  if (TaskNode* task = tasks.PopFront()) {
    const InlineFrame nested;
    task->Run();
  }
}

// The exchanges of `race_` are acq_rel: a loser sees the winner's reference.

template <typename Self, typename Base>
auto Timed<Self, Base>::ContestAsHolder(State claim) -> State {
  uint8_t state = this->race_.load(std::memory_order_acquire);
  while (state < kWorkWon) {
    if (this->race_.compare_exchange_weak(state, claim,
                                          std::memory_order_acq_rel,
                                          std::memory_order_acquire)) {
      return claim;
    }
  }
  this->Release();
  return static_cast<State>(state);
}

template <typename Self, typename Base>
[[gnu::noinline]] auto Timed<Self, Base>::Contest(State claim) -> State {
  uint8_t state = this->race_.load(std::memory_order_acquire);
  // To a canceller, kArmed means that the work may have taken the entry.
  if (state >= kWorkWon || (state == kArmed && claim != kWorkWon)) {
    return static_cast<State>(state);
  }
  SourceRef for_holder = state != kUnarmed ? NewRef(*this) : nullptr;
  while (state < kWorkWon) {
    if (this->race_.compare_exchange_weak(state, claim,
                                          std::memory_order_acq_rel,
                                          std::memory_order_acquire)) {
      std::ignore = for_holder.release();
      return claim;
    }
  }
  return static_cast<State>(state);
}

template <typename Self, typename Base>
[[gnu::always_inline]] inline auto Timed<Self, Base>::ContestAsWork() -> State {
  return self().TakeEntry() ? kWorkWon : Contest(kWorkWon);
}

template <typename Self, typename Base>
Continuation* Timed<Self, Base>::Run(Flow& flow) noexcept {
  if (const State winner = ContestAsWork(); winner != kWorkWon) [[unlikely]] {
    return Lose(flow, winner);
  }
  self().Decided();
  // A join inside a timeout does not hold the consumer up.
  const Outcome outcome = self().TakeWork(flow, Source::kGaveUp);
  if (self().fallback()) (*self().fallback()).Discard();
  return this->Publish(outcome);
}

template <typename Self, typename Base>
[[gnu::noinline]] Continuation* Timed<Self, Base>::Lose(Flow& flow,
                                                        State winner) {
  if (this->patient_) return TakeAnswer(flow, winner);
  std::exchange(flow.outcome, {}).Discard();
  self().DropWork(flow);
  return nullptr;
}

template <typename Self, typename Base>
Continuation* Timed<Self, Base>::TakeAnswer(Flow& flow, State winner) {
  Outcome outcome = std::exchange(flow.outcome, {});
  const bool stopped = !outcome.ok() && flow.source->cancelled();
  if (stopped) {
    outcome.Discard();
    outcome = winner == kTimeWon && self().fallback()
                  ? *self().fallback()
                  : Outcome::Error(flow.source->reason());
  }
  if (self().fallback() && !(stopped && winner == kTimeWon)) {
    (*self().fallback()).Discard();
  }
  self().DropWork(flow);
  flow = {outcome, this};
  return this->Publish(outcome);
}

template <typename Self, typename Base>
Continuation* Timed<Self, Base>::Commit(bool& refused) noexcept {
  refused = ContestAsWork() != kWorkWon;
  if (refused) return nullptr;
  // For the work's own arrival. Release: a holder that reads this must still
  // see the reference that the contest left it.
  this->race_.store(kWorkWon, std::memory_order_release);
  return this->next();
}

template <typename Self, typename Base>
void Timed<Self, Base>::OnTaken() noexcept {
  uint8_t armed = kArmed;
  this->race_.compare_exchange_strong(armed, kFired, std::memory_order_acq_rel,
                                      std::memory_order_acquire);
}

template <typename Self, typename Base>
TaskList Timed<Self, Base>::Expire(absl::Status status) noexcept {
  // The entry may never have reached the timer.
  OnTaken();
  TaskList tasks;
  tasks.PushBack(NewTask([this, status = std::move(status)]() mutable {
    if (ContestAsHolder(kTimeWon) == kTimeWon) Fire(std::move(status));
  }));
  return tasks;
}

template <typename Self, typename Base>
void Timed<Self, Base>::Fire(absl::Status status) {
  const bool substitute = status.ok() && self().fallback();
  // A Sleep() that ends has nobody to give a reason to.
  if (substitute && !self().has_work()) {
    self().Decided();
    return this->Complete(*self().fallback());
  }
  if (status.ok()) {
    status = absl::DeadlineExceededError(
        absl::StrCat("timed out after ", FormatLimit(limit_), " at ",
                     site_.file_name(), ":", site_.line()));
  } else {
    status = At(site_, std::move(status));
  }
  Cancellation cancellation(std::move(status), /*abandons=*/true);
  GiveUp(cancellation, substitute);
  RunNextOnTimer(cancellation.MarkAll());
}

template <typename Self, typename Base>
void Timed<Self, Base>::Interrupt(Cancellation& cancellation) noexcept {
  const State winner =
      self().TakeEntry() ? ContestAsHolder(kCancelWon) : Contest(kCancelWon);
  if (winner == kCancelWon) GiveUp(cancellation, /*substitute=*/false);
  // The timer may not have got that far, and this canceller's consumer must
  // find the work marked.
  if (winner == kTimeWon) self().StopWorkToo(cancellation);
}

template <typename Self, typename Base>
void Timed<Self, Base>::GiveUp(Cancellation& cancellation, bool substitute) {
  if (!this->patient_) {
    this->AddNotes(Source::kGaveUp);
    cancellation.Later(
        NewTask([this, substitute,
                 outcome = substitute ? *self().fallback()
                                      : Outcome::Error(cancellation.reason())] {
          self().Decided();
          if (!substitute && self().fallback()) (*self().fallback()).Discard();
          this->Complete(outcome);
        }));
  }
  self().StopWork(cancellation);
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_TIMED_IMPL_H_
