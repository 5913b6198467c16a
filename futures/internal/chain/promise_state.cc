#include "erelong/futures/internal/chain/promise_state.h"

#include <atomic>
#include <utility>

#include "erelong/executors/internal/trampoline.h"
#include "erelong/futures/internal/chain/site.h"
#include "erelong/futures/internal/request/recorder.h"
#include "erelong/futures/internal/request/request.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {
namespace {

// Counts as work until it is set and its hooks are gone. Each of those is a
// pin. A promise that never had a hook does not count them.
class EnlistedPromise final : public PromiseState {
 public:
  EnlistedPromise() : PromiseState(kEnlisted) {}

  static EnlistedPromise* From(PromiseState* state) {
    return (state->notes() & kEnlisted) != 0
               ? static_cast<EnlistedPromise*>(state)
               : nullptr;
  }

  // Relaxed: a pin publishes nothing.
  bool TryPin() {
    uint32_t pins = pins_.load(std::memory_order_relaxed);
    while (pins != 0 && !pins_.compare_exchange_weak(
                            pins, pins + 1, std::memory_order_relaxed)) {
    }
    return pins != 0;
  }

  // Acq_rel: every hook comes before the end of the work.
  void Unpin() {
    if (pins_.fetch_sub(1, std::memory_order_acq_rel) == 1) Leave();
  }

  void Enlist(Request& request, std::source_location site) {
    member_.Describe(Role::kPromise);
    member_.Enlist(request, this, Member::kProducer, site);
    recording_.Begin(&request, [site] {
      return StageRecorder::Wait{.role = Role::kPromise, .site = site};
    });
  }

  // As Member::Leave().
  [[gnu::always_inline]] bool Leave() {
    recording_.End(member_);
    return member_.Leave();
  }

 private:
  Member member_;
  Recording recording_;
  Atomic<uint32_t> pins_{1};
};

}  // namespace

PromiseState* PromiseState::MakeEnlisted(Request& request,
                                         std::source_location site) {
  auto* state = new EnlistedPromise;
  state->Enlist(request, site);
  return state;
}

bool PromiseState::Settle(Outcome outcome, bool reserved) noexcept {
  EnlistedPromise* const enlisted = EnlistedPromise::From(this);
  uintptr_t state = state_.load(std::memory_order_acquire);
  // Acq_rel, here and below: publishes the outcome, and sees the continuation
  // and the hooks.
  if ((state & (Outcome::kMark | kHooked | kReserved)) != 0 ||
      (state == 0 && enlisted != nullptr) ||
      !state_.compare_exchange_strong(state, outcome.word(),
                                      std::memory_order_acq_rel,
                                      std::memory_order_acquire)) [[unlikely]] {
    return SettleSlowly(outcome, reserved ? 0 : kReserved);
  }
  if (auto* next = Untag<Continuation>(state)) {
    const bool straight = enlisted == nullptr || enlisted->Leave();
    RunChain(next, {outcome, this, straight});
  }
  return true;
}

bool PromiseState::SettleSlowly(Outcome outcome, uintptr_t unless) noexcept {
  // Once the outcome is in, the consumer may destroy the very promise that is
  // being set.
  AddCopy();
  uintptr_t state = state_.load(std::memory_order_acquire);
  do {
    if ((state & (Outcome::kMark | unless)) != 0) {
      DropCopy({});
      outcome.Discard();
      return false;
    }
  } while (!state_.compare_exchange_weak(state, outcome.word(),
                                         std::memory_order_acq_rel,
                                         std::memory_order_acquire));
  const bool hooked = (state & kHooked) != 0;
  if (hooked) DropHooks();
  if (EnlistedPromise* enlisted = EnlistedPromise::From(this)) {
    hooked ? enlisted->Unpin() : static_cast<void>(enlisted->Leave());
  }
  DropCopy({});
  if (auto* next = Untag<Continuation>(state)) RunChain(next, {outcome, this});
  return true;
}

bool PromiseState::SetFlag(uintptr_t flag, uintptr_t unless) noexcept {
  uintptr_t state = state_.load(std::memory_order_acquire);
  do {
    if ((state & (Outcome::kMark | unless)) != 0) return false;
  } while (!state_.compare_exchange_weak(state, state | flag,
                                         std::memory_order_acq_rel,
                                         std::memory_order_acquire));
  return true;
}

bool PromiseState::Reserve() noexcept {
  if (cancelled() || !SetFlag(kReserved, /*unless=*/kReserved)) return false;
  // Nobody else can publish now, so all that waits downstream stays.
  const bool refused = !CommitFrom(next());
  // Release: the walk comes before another producer's outcome frees its nodes.
  if (refused) state_.fetch_and(~kReserved, std::memory_order_release);
  return !refused;
}

void PromiseState::AddHook(PromiseHook* hook) noexcept {
  EnlistedPromise* const enlisted = EnlistedPromise::From(this);
  // The flag comes first, since it is what makes Settle() count pins.
  if (enlisted != nullptr && SetFlag(kHooked) && enlisted->TryPin()) {
    hook->pinned_ = static_cast<PromiseState*>(NewRef(*this).release());
  }
  if (ready() || !PushHook(hook)) {
    if (cancelled() && !ready()) hook->reason = reason();
    return RunInline(hook);
  }
  // Either Settle() sees the flag and the hook, or it came first.
  if (!SetFlag(kHooked)) DropHooks();
}

void PromiseState::Abort(std::source_location site) noexcept {
  // The count is 0 or 1, and Settle() must find a copy in hand. Relaxed: no
  // other is left.
  copies_.store(1, std::memory_order_relaxed);
  Settle(Outcome::Error(
             At(site, absl::AbortedError(
                          "the promise was destroyed without being set"))),
         /*reserved=*/true);
}

void PromiseHook::Unpin() noexcept {
  const SourceRef pinned(pinned_);
  static_cast<EnlistedPromise*>(pinned_)->Unpin();
}

}  // namespace erelong::internal
