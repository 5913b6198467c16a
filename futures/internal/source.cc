#include "erelong/futures/internal/source.h"

#include <utility>

#include "absl/log/absl_log.h"
#include "erelong/base/block_pool.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/futures/internal/cancellation.h"

namespace erelong::internal {
namespace {

// Through the trampoline, since a hook may own the promise of another hook.
void DestroyHooks(TaskNode* hooks) {
  while (hooks != nullptr) RunInline(std::exchange(hooks, hooks->next));
}

}  // namespace

struct Source::Signal : Pooled {
  explicit Signal(absl::Status why) : reason(std::move(why)) {}

  const absl::Status reason;
  // The source that was followed when the signal came, until Unfollow().
  Source* followed = nullptr;
  Upstream followed_reference;
};

void Source::DeleteSignal(uintptr_t slot) noexcept {
  delete Untag<Signal>(slot);
}

void Source::Complete(Outcome outcome) noexcept {
  if (Continuation* next = Publish(outcome)) RunChain(next, {outcome, this});
}

Continuation* Source::Run(Flow& /*flow*/) noexcept {
  ABSL_LOG(FATAL) << "erelong: this source consumes no chain";
}

const absl::Status& Source::reason() const {
  // Relaxed: cancelled() acquired, and the slot never changes again.
  return Untag<Signal>(slot_.load(std::memory_order_relaxed))->reason;
}

void Source::Cancel(absl::Status reason) noexcept {
  Cancellation cancellation(AsCancelReason(std::move(reason)));
  Mark(cancellation);
  std::move(cancellation).Deliver();
}

// Every exchange of the slot below is acq_rel: it publishes what it puts there,
// and takes over what it finds.

void Source::Mark(Cancellation& cancellation) noexcept {
  auto signal = std::make_unique<Signal>(cancellation.reason());
  uintptr_t slot = slot_.load(std::memory_order_acquire);
  do {
    if ((slot & kCancelled) != 0) return;
    signal->followed = (slot & kFollowing) != 0 ? Untag<Source>(slot) : nullptr;
    signal->followed_reference.set(signal->followed);
  } while (!slot_.compare_exchange_weak(slot, Tag(signal.get(), kCancelled),
                                        std::memory_order_acq_rel,
                                        std::memory_order_acquire));
  Upstream& followed = signal.release()->followed_reference;
  if ((slot & kFollowing) != 0) {
    cancellation.Add(*followed.get());
    followed.Leave();
  } else {
    for (TaskNode* hook = Untag<TaskNode>(slot); hook != nullptr;) {
      static_cast<CancelHook*>(hook)->reason = cancellation.reason();
      cancellation.Later(std::exchange(hook, hook->next));
    }
  }
  Interrupt(cancellation);
}

void Source::FollowOccupied(Source* inner) noexcept {
  uintptr_t slot = slot_.load(std::memory_order_acquire);
  do {
    if ((slot & kCancelled) != 0) return inner->Cancel(reason());
  } while (!slot_.compare_exchange_weak(slot, Tag(inner, kFollowing),
                                        std::memory_order_acq_rel,
                                        std::memory_order_acquire));
  // Hooks whose registration overlapped the promise's Set().
  DestroyHooks(Untag<TaskNode>(slot));
}

void Source::UnfollowCancelled(Source* inner) noexcept {
  // Relaxed: the failed exchange acquired.
  Signal& signal = *Untag<Signal>(slot_.load(std::memory_order_relaxed));
  if (std::exchange(signal.followed, nullptr) == inner) {
    signal.followed_reference.Leave();
  } else {
    inner->Release();
  }
}

bool Source::PushHook(CancelHook* hook) {
  uintptr_t slot = slot_.load(std::memory_order_acquire);
  do {
    if ((slot & (kCancelled | kFollowing)) != 0) return false;
    hook->next = Untag<TaskNode>(slot);
  } while (!slot_.compare_exchange_weak(slot, Tag<TaskNode>(hook),
                                        std::memory_order_acq_rel,
                                        std::memory_order_acquire));
  return true;
}

void Source::DropHooks() noexcept {
  uintptr_t slot = slot_.load(std::memory_order_acquire);
  do {
    if (slot == 0 || (slot & (kCancelled | kFollowing)) != 0) return;
  } while (!slot_.compare_exchange_weak(slot, 0, std::memory_order_acq_rel,
                                        std::memory_order_acquire));
  DestroyHooks(Untag<TaskNode>(slot));
}

}  // namespace erelong::internal
