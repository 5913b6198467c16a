#include "erelong/futures/internal/membership.h"

#include <mutex>

#include "erelong/futures/internal/cancellation.h"

namespace erelong::internal {

void CancelGroup::Interrupt(Cancellation& cancellation) noexcept {
  const std::lock_guard lock(lock_);
  members_.ForEach([&](const Enrollment& enrollment) {
    cancellation.Add(*enrollment.member_);
  });
}

void CancelGroup::LendToCancelled(
    absl::FunctionRef<std::shared_ptr<void>()> token) {
  const std::lock_guard lock(lock_);
  members_.ForEach([&](Enrollment& enrollment) {
    if (enrollment.member_->cancelled()) {
      enrollment.borrowed_.push_front(token());
    }
  });
}

Enrollment::Enrollment(CancelGroup& group, Source& member)
    : group_(group), member_(NewRef(member)) {
  {
    const std::lock_guard lock(group.lock_);
    group.members_.PushBack(*this);
  }
  // The group is marked before Interrupt() takes the lock, so either that finds
  // this member or this sees the mark.
  if (group.cancelled()) member.Cancel(group.reason());
}

Enrollment::~Enrollment() {
  const std::lock_guard lock(group_.lock_);
  Unlink();
}

}  // namespace erelong::internal
