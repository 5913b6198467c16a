#include "erelong/futures/internal/policies/permit_queue.h"

#include "erelong/base/block_pool.h"
#include "erelong/futures/timeout.h"

namespace erelong::internal {

// Owned by its promise's cancel hook. Whoever unlinks it sets the promise.
struct PermitQueue::Waiter : ListNode, Pooled {
  Promise<Permit> promise;
};

Future<Permit> PermitQueue::Acquire(std::shared_ptr<PermitQueue> self,
                                    std::source_location site) {
  auto [promise, granted] = MakePromise<Permit>();
  auto waiter = std::make_unique<Waiter>();
  waiter->promise = promise;
  switch (self->Join(*waiter)) {
    case Answer::kGranted:
      promise.Set(Permit(std::move(self)));
      break;
    case Answer::kFull:
      promise.Set(self->when_full_);
      break;
    case Answer::kQueued:
      promise.OnCancel([self = std::move(self),
                        waiter = std::move(waiter)](absl::Status reason) {
        if (self->Leave(*waiter)) waiter->promise.Set(std::move(reason));
      });
  }
  // The timeout of WithDeadline() does not reach work that was detached.
  const Deadline deadline = CurrentDeadline();
  if (deadline == Deadline::Never()) return std::move(granted);
  return Within(std::move(granted), deadline, site);
}

PermitQueue::Answer PermitQueue::Join(Waiter& waiter) {
  const std::lock_guard lock(lock_);
  if (TakeFreePermit()) return Answer::kGranted;
  if (counts_.queued >= max_queued_) {
    ++counts_.rejected;
    return Answer::kFull;
  }
  ++counts_.queued;
  waiters_.PushBack(waiter);
  return Answer::kQueued;
}

bool PermitQueue::Leave(Waiter& waiter) {
  const std::lock_guard lock(lock_);
  if (!waiter.linked()) return false;
  --counts_.queued;
  waiter.Unlink();
  return true;
}

void PermitQueue::Release(std::shared_ptr<PermitQueue>&& self) {
  Promise<Permit> next;
  {
    const std::lock_guard lock(self->lock_);
    if (self->waiters_.empty()) {
      --self->counts_.held;
      return;
    }
    --self->counts_.queued;
    next = std::move(self->waiters_.PopFront().promise);
  }
  // The core bounds the stack when this leads to another release.
  next.Set(Permit(std::move(self)));
}

}  // namespace erelong::internal
