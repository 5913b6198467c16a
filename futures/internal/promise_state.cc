#include "erelong/futures/internal/promise_state.h"

#include <atomic>
#include <utility>

#include "erelong/executors/internal/trampoline.h"

namespace erelong::internal {

bool PromiseState::Settle(Outcome outcome) noexcept {
  // Once the outcome is in, the consumer may destroy the very promise that is
  // being set. To reach the hooks afterwards takes a copy of its own.
  bool holds_copy = false;
  bool won = false;
  uintptr_t state = state_.load(std::memory_order_acquire);
  while (!won && (state & Outcome::kMark) == 0) {
    if ((state & kHooked) != 0 && !std::exchange(holds_copy, true)) AddCopy();
    // Acq_rel: publishes the outcome, and sees the continuation and the hooks.
    won = state_.compare_exchange_weak(state, outcome.word(),
                                       std::memory_order_acq_rel,
                                       std::memory_order_acquire);
  }
  if (holds_copy) [[unlikely]] {
    DropHooks();
    DropCopy();
  }
  if (!won) [[unlikely]] {
    outcome.Discard();
  } else if (auto* next = Untag<Continuation>(state)) {
    RunChain(next, {outcome, this, /*straight_from_promise=*/!holds_copy});
  }
  return won;
}

void PromiseState::AddHook(CancelHook* hook) noexcept {
  if (ready() || !PushHook(hook)) {
    if (cancelled() && !ready()) hook->reason = reason();
    return RunInline(hook);
  }
  // Either Settle() sees the flag, by this release, or it came first.
  uintptr_t state = state_.load(std::memory_order_acquire);
  do {
    if ((state & Outcome::kMark) != 0) return DropHooks();
  } while (!state_.compare_exchange_weak(state, state | kHooked,
                                         std::memory_order_acq_rel,
                                         std::memory_order_acquire));
}

void PromiseState::Abort() noexcept {
  // The count is 0 or 1, and Settle() must find a copy in hand. Relaxed: no
  // other is left.
  copies_.store(1, std::memory_order_relaxed);
  Settle(Outcome::Error(
      absl::AbortedError("the promise was destroyed without being set")));
}

}  // namespace erelong::internal
