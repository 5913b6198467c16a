// How work belongs to a scope or a limiter's call. These count work by the
// references to its context, and reach it through a group.

#ifndef ERELONG_FUTURES_INTERNAL_MEMBERSHIP_H_
#define ERELONG_FUTURES_INTERNAL_MEMBERSHIP_H_

#include <forward_list>
#include <memory>

#include "absl/functional/function_ref.h"
#include "erelong/base/block_pool.h"
#include "erelong/base/context.h"
#include "erelong/base/intrusive_list.h"
#include "erelong/base/spin_lock.h"
#include "erelong/futures/internal/source.h"

namespace erelong::internal {

class Enrollment;

// A source that produces nothing, and passes cancellation to its members.
class CancelGroup final : public Source {
 public:
  // Each member that is cancelled keeps a copy of `token()` until it ends.
  // `token` is called under a lock.
  void LendToCancelled(absl::FunctionRef<std::shared_ptr<void>()> token);

 private:
  friend class Enrollment;

  void Interrupt(Cancellation& cancellation) noexcept override;

  SpinLock lock_;
  IntrusiveList<Enrollment> members_;
};

// Keeps `member` in `group`, which must outlive it. Joining a group that is
// cancelled cancels the member.
class Enrollment : public ListNode, public Pooled {
 public:
  Enrollment(CancelGroup& group, Source& member);
  ~Enrollment();

 private:
  friend class CancelGroup;

  CancelGroup& group_;
  const SourceRef member_;
  std::forward_list<std::shared_ptr<void>> borrowed_;
};

// The calling thread's group, if any.
inline CancelGroup* CurrentGroup() {
  const Context* context = thread_state.context;
  return context != nullptr ? context->settings.group : nullptr;
}

// Holds the calling thread's context for work that waits on `source`.
class Membership {
 public:
  explicit Membership(Source& source) : context_(Context::Current()) {
    if (CancelGroup* group = CurrentGroup()) {
      enrollment_ = std::make_unique<Enrollment>(*group, source);
    }
  }

  const Context* context() const { return context_.get(); }

 private:
  // First, since it keeps the enrollment's group alive.
  Context::Ref context_;
  std::unique_ptr<Enrollment> enrollment_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_MEMBERSHIP_H_
