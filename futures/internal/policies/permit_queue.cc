#include "erelong/futures/internal/policies/permit_queue.h"

#include "erelong/base/block_pool.h"
#include "erelong/futures/timeout.h"

namespace erelong::internal {

// Owned by its promise's cancel hook. Whoever unlinks it sets the promise.
struct PermitQueue::Waiter : ListNode, Pooled {
  Promise<Permit> promise;
};

std::shared_ptr<PermitQueue> PermitQueue::Make(int64_t permits,
                                               int64_t max_queued,
                                               absl::Status when_full) {
  return {new PermitQueue(permits, max_queued, std::move(when_full)),
          [](PermitQueue* queue) { queue->Disown(); }};
}

Future<Permit> PermitQueue::Acquire(std::shared_ptr<PermitQueue> self,
                                    std::source_location site) {
  auto [promise, granted] = MakePromise<Permit>();
  auto waiter = std::make_unique<Waiter>();
  waiter->promise = promise;
  switch (self->Join(*waiter)) {
    case Answer::kGranted:
      promise.Set(Permit(self.get()));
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
    ++counts_.refused;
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

void PermitQueue::Release() {
  std::unique_lock lock(lock_);
  if (waiters_.empty()) {
    if (--counts_.held != 0) return;
    idle_.store(true, std::memory_order_relaxed);
    if (owned_) return;
    lock.unlock();
    return delete this;
  }
  --counts_.queued;
  const Promise<Permit> next = std::move(waiters_.PopFront().promise);
  lock.unlock();
  // The core bounds the stack when this leads to another release.
  next.Set(Permit(this));
}

void PermitQueue::Disown() {
  {
    const std::lock_guard lock(lock_);
    owned_ = false;
    if (counts_.held != 0) return;
  }
  delete this;
}

}  // namespace erelong::internal
