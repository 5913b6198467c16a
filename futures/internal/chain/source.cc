#include "erelong/futures/internal/chain/source.h"

#include <utility>

#include "absl/log/absl_check.h"
#include "absl/log/absl_log.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/futures/internal/chain/cancellation.h"

namespace erelong::internal {
namespace {

// Through the trampoline, since a hook may own the promise of another hook.
void DestroyHooks(TaskNode* hooks) {
  while (hooks != nullptr) RunInline(std::exchange(hooks, hooks->next));
}

}  // namespace

void Signal::Release(uint64_t count) noexcept {
  // Acq_rel: every use of the reason comes before the deletion.
  if (shares.fetch_sub(count, std::memory_order_acq_rel) == count) delete this;
}

void Cancellation::Answer(Source& source) {
  source.AddNotes(Source::kGaveUp);
  Later(NewTask(
      [&source, error = Outcome::Error(reason())] { source.Complete(error); }));
}

TaskList Cancellation::MarkAll() {
  while (!unmarked_.empty()) {
    const SourceRef source(Untag<Source>(unmarked_.back()));
    abandons_ = (unmarked_.back() & 1) != 0;
    unmarked_.pop_back();
    source->Mark(*this);
  }
  // Before the wait, so that two who meet do not wait for each other. Release
  // pairs with the acquire in IsSpreading().
  signal_->spread.store(true, std::memory_order_release);
  for (const SourceRef& source : met_) {
    for (int attempt = 0; source->IsSpreading();) Backoff(attempt++);
  }
  return std::move(tasks_);
}

void Cancellation::Deliver() {
  TaskList tasks = MarkAll();
  while (TaskNode* task = tasks.PopFront()) RunInline(task);
}

void Source::ReleaseSignal(uintptr_t slot) noexcept {
  ABSL_DCHECK((slot & kCancelled) != 0);
  Untag<Signal>(slot)->Release(1);
}

void Source::Complete(Outcome outcome) noexcept {
  if (Continuation* next = Publish(outcome)) RunChain(next, {outcome, this});
}

Continuation* Source::Run(Flow& /*flow*/) noexcept {
  ABSL_LOG(FATAL) << "erelong: this source consumes no chain";
}

const Signal& Source::signal() const {
  // Relaxed: cancelled() acquired, and the slot never changes again.
  return *Untag<Signal>(slot_.load(std::memory_order_relaxed));
}

const absl::Status& Source::reason() const { return signal().reason; }

bool Source::IsSpreading() const {
  return !signal().spread.load(std::memory_order_acquire);
}

void Source::Cancel(absl::Status reason, bool abandons) noexcept {
  Cancellation cancellation(AsCancelReason(std::move(reason)), abandons);
  Mark(cancellation);
  cancellation.Deliver();
}

void Source::AwaitMark() const noexcept {
  for (int attempt = 0; !cancelled();) Backoff(attempt++);
}

void Source::Mark(Cancellation& cancellation) noexcept {
  const uintptr_t marked =
      Tag(cancellation.signal_,
          cancellation.abandons_ ? kCancelled | kAbandoned : kCancelled);
  uintptr_t slot = slot_.load(std::memory_order_acquire);
  do {
    if (slot == kLocked || (slot & kCancelled) != 0) {
      AwaitMark();
      if (&signal() != cancellation.signal_ && IsSpreading())
        cancellation.met_.push_back(NewRef(*this));
      return;
    }
  } while (!slot_.compare_exchange_weak(
      slot, (slot & kTags) != 0 ? kLocked : marked, std::memory_order_acq_rel,
      std::memory_order_acquire));
  --cancellation.shares_;
  if ((slot & kTags) == 0) {
    for (TaskNode* hook = Untag<TaskNode>(slot); hook != nullptr;) {
      static_cast<CancelHook*>(hook)->reason = cancellation.reason();
      cancellation.Later(std::exchange(hook, hook->next));
    }
  } else {
    // A coroutine waits for what it awaits, whoever has abandoned it.
    if (kind() == Kind::kCoroutine) cancellation.abandons_ = false;
    if ((slot & kTags) == kFollowing) {
      cancellation.Add(*Untag<Source>(slot));
    } else {
      Untag<QueuedStage>(slot)->Withdraw(cancellation);
    }
    slot_.store(marked, std::memory_order_release);
  }
  Interrupt(cancellation);
}

bool Source::PutOverHooks(uintptr_t what) noexcept {
  uintptr_t slot = slot_.load(std::memory_order_acquire);
  do {
    if ((slot & kCancelled) != 0) return false;
    ABSL_DCHECK((slot & kTags) == 0);
  } while (!slot_.compare_exchange_weak(slot, what, std::memory_order_acq_rel,
                                        std::memory_order_acquire));
  // Hooks whose registration overlapped the promise's Set().
  DestroyHooks(Untag<TaskNode>(slot));
  return true;
}

void Source::FollowOccupied(Source* inner) noexcept {
  if (PutOverHooks(Tag(inner, kFollowing))) return;
  inner->Cancel(reason(), abandoned() && kind() != Kind::kCoroutine);
}

bool Source::PushHook(CancelHook* hook) {
  uintptr_t slot = slot_.load(std::memory_order_acquire);
  do {
    if ((slot & kTags) != 0) return false;
    hook->next = Untag<TaskNode>(slot);
  } while (!slot_.compare_exchange_weak(slot, Tag<TaskNode>(hook),
                                        std::memory_order_acq_rel,
                                        std::memory_order_acquire));
  return true;
}

void Source::DropHooks() noexcept {
  uintptr_t slot = slot_.load(std::memory_order_acquire);
  do {
    if (slot == 0 || (slot & kTags) != 0) return;
  } while (!slot_.compare_exchange_weak(slot, 0, std::memory_order_acq_rel,
                                        std::memory_order_acquire));
  DestroyHooks(Untag<TaskNode>(slot));
}

}  // namespace erelong::internal
