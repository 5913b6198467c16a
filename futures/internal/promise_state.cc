#include "erelong/futures/internal/promise_state.h"

#include <atomic>

#include "erelong/executors/internal/trampoline.h"

namespace erelong::internal {

bool PromiseState::Settle(Outcome outcome) noexcept {
  // Once the outcome is in, the consumer may destroy the very promise that is
  // being set. So this state is touched afterwards only through a reference.
  SourceRef for_hooks;
  uintptr_t state = state_.load(std::memory_order_acquire);
  do {
    if ((state & Outcome::kMark) != 0) [[unlikely]] {
      outcome.Discard();
      return false;
    }
    if ((state & kHooked) != 0 && !for_hooks) for_hooks = NewRef(*this);
    // Acq_rel: publishes the outcome, and sees the continuation and the hooks.
  } while (!state_.compare_exchange_weak(state, outcome.word(),
                                         std::memory_order_acq_rel,
                                         std::memory_order_acquire));
  if (for_hooks) DropHooks();
  if (auto* next = Untag<Continuation>(state)) RunChain(next, {outcome, this});
  return true;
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

void PromiseState::DropUnsetCopy() noexcept {
  // Trades the copy for a plain reference. Acq_rel: the last copy sees whether
  // any other was set.
  const uint64_t before =
      references_.fetch_sub(kCopy - 1, std::memory_order_acq_rel);
  if (before / kCopy == 1 && !ready()) {
    Settle(Outcome::Error(
        absl::AbortedError("the promise was destroyed without being set")));
  }
  Release();
}

}  // namespace erelong::internal
