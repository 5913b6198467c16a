#include "erelong/futures/internal/chain/shedding.h"

#include <array>
#include <atomic>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "erelong/base/thread_state.h"
#include "erelong/futures/internal/request/request.h"
#include "erelong/timers/internal/timer_core.h"

namespace erelong::internal {
namespace {

// How long stages are timed after the last sign of overload.
constexpr Nanos kWatch = 1'000'000'000;
// A quicker stage costs less to run than a wrong guess does.
constexpr Nanos kShortestShed = 100'000;

Nanos Now(const Request* request) {
  const TimerCore* own = request != nullptr ? request->timer() : nullptr;
  return own != nullptr ? own->Now() : MonotonicNow();
}

// The request's deadline, or that of a timeout which waits for `stage`.
Nanos DeadlineOf(Continuation& stage, const Request* request) {
  constexpr int kMaxSteps = 32;
  Nanos deadline = request != nullptr ? request->deadline() : kNever;
  Continuation* waiter = &stage;
  for (int step = 0; waiter != nullptr && step < kMaxSteps; ++step) {
    waiter = waiter->Waiter(deadline);
  }
  return deadline;
}

}  // namespace

// Relaxed throughout: these are estimates, and a lost update does no harm.
struct Shedder::History {
  Atomic<Nanos> watched_until{0};
  Atomic<Nanos> run_time{0};
};

// Lines that collide share their estimates.
Shedder::History& Shedder::HistoryOf(const ExecutorBackend* executor,
                                     std::source_location site) {
  constexpr int kBits = 10;
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  static constinit std::array<History, 1 << kBits> histories;
  const uint64_t key = reinterpret_cast<uintptr_t>(executor) +
                       (uint64_t{site.line()} << 32) + site.column();
  return histories[key * kGoldenRatio >> (64 - kBits)];
}

void Shedder::OnExpired(const ExecutorBackend* executor,
                        std::source_location site, const Request* request) {
  // A simulation's tasks take no time, and its runs must not affect each other.
  if (thread_state.simulation != nullptr) return;
  HistoryOf(executor, site)
      .watched_until.store(Now(request) + kWatch, std::memory_order_relaxed);
}

void Shedder::OnQueued(const ExecutorBackend* executor,
                       std::source_location site, const Request* request) {
  History& history = HistoryOf(executor, site);
  const Nanos until = history.watched_until.load(std::memory_order_relaxed);
  if (until == 0 || thread_state.simulation != nullptr) [[likely]] {
    return;
  }
  since_ = Now(request);
  if (since_ < until) {
    history_ = &history;
  } else {
    history.watched_until.store(0, std::memory_order_relaxed);
    history.run_time.store(0, std::memory_order_relaxed);
  }
}

absl::Status Shedder::Judge(Continuation& stage, const Request* request) {
  const Nanos now = Now(request);
  const Nanos waited = now - std::exchange(since_, now);
  const Nanos run_time = history_->run_time.load(std::memory_order_relaxed);
  const Nanos deadline = DeadlineOf(stage, request);
  if (deadline == kNever || run_time < kShortestShed || waited < run_time / 4 ||
      deadline - now > 2 * run_time) {
    return absl::OkStatus();
  }
  history_->watched_until.store(now + kWatch, std::memory_order_relaxed);
  // Only runs correct the estimate, so one that is far too high must fade.
  history_->run_time.store(run_time - run_time / 64, std::memory_order_relaxed);
  return absl::DeadlineExceededError(absl::StrCat(
      "shed: after ", absl::FormatDuration(absl::Nanoseconds(waited)),
      " in an overloaded queue, the work could not have met its deadline"));
}

void Shedder::Learn() const {
  const Nanos took = Now(CurrentRequest()) - since_;
  const Nanos usual = history_->run_time.load(std::memory_order_relaxed);
  history_->run_time.store(usual == 0 ? took : usual + (took - usual) / 8,
                           std::memory_order_relaxed);
}

}  // namespace erelong::internal
