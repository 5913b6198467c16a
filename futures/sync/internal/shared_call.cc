#include "erelong/futures/sync/internal/shared_call.h"

#include <mutex>

namespace erelong::sync_internal {

bool AnySharedCall::abandoned() {
  const std::lock_guard lock(room_);
  return phase_ == Phase::kAbandoned;
}

void AnySharedCall::Hold(Future<void> work) {
  std::unique_lock lock(room_);
  const Phase phase = phase_;
  if (phase == Phase::kWanted) std::swap(work_, work);
  lock.unlock();
  if (phase == Phase::kFinished) std::move(work).Detach();
}

void AnySharedCall::Finish(const absl::Status& status) {
  std::unique_lock lock(room_);
  Seal();
  if (phase_ == Phase::kWanted) phase_ = Phase::kFinished;
  Future<void> work = std::move(work_);
  lock.unlock();
  if (work.valid()) std::move(work).Detach();
  waiters_.AnswerAll(status);
}

void AnySharedCall::OnGaveUp() noexcept {
  std::unique_lock lock(room_);
  if (phase_ != Phase::kWanted || !waiters_.empty()) return;
  Seal();
  phase_ = Phase::kAbandoned;
  const Future<void> cancelled = std::move(work_);
  lock.unlock();
}

}  // namespace erelong::sync_internal
