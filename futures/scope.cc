#include "erelong/futures/scope.h"

#include <atomic>
#include <cstdint>
#include <optional>

#include "erelong/base/platform.h"
#include "erelong/futures/internal/membership.h"
#include "erelong/futures/shared.h"

namespace erelong {
namespace internal {

// Counts the calls of Run() whose work has not ended.
class ScopeState {
 public:
  ScopeState() {
    // No enclosing scope is to count this promise.
    const ScopedContext no_context(nullptr);
    auto [promise, future] = MakePromise<void>();
    idle_ = std::move(promise);
    joined_ = Share(std::move(future));
  }

  CancelGroup& runs() { return static_cast<CancelGroup&>(*runs_); }

  // Acq_rel, here and below: all the work comes before the end of Join().
  bool TryEnter() {
    uint64_t state = state_.load(std::memory_order_relaxed);
    do {
      if ((state & kClosed) != 0) return false;
    } while (!state_.compare_exchange_weak(state, state + kRun,
                                           std::memory_order_acq_rel,
                                           std::memory_order_relaxed));
    return true;
  }

  void Leave() {
    if (state_.fetch_sub(kRun, std::memory_order_acq_rel) == kRun + kClosed) {
      idle_.Set();
    }
  }

  Future<void> Close() {
    if (state_.fetch_or(kClosed, std::memory_order_acq_rel) == 0) idle_.Set();
    return joined_.future();
  }

 private:
  static constexpr uint64_t kClosed = 1;
  static constexpr uint64_t kRun = 2;

  Atomic<uint64_t> state_{0};
  const SourceRef runs_{new CancelGroup};
  Promise<void> idle_;
  // After `idle_`, so that it lets go first and no broken promise is reported.
  SharedFuture<void> joined_;
};

namespace {

// The context of one Run(). Everything made under it holds a reference, so the
// work has ended when it is destroyed. It has a group of its own, so that
// requests do not contend for one.
class RunContext final : public Context {
 public:
  explicit RunContext(std::shared_ptr<ScopeState> scope)
      : scope_(std::move(scope)), in_scope_(scope_->runs(), *group_) {
    if (settings.group != nullptr) in_outer_.emplace(*settings.group, *group_);
    settings.group = static_cast<CancelGroup*>(group_.get());
  }

  ~RunContext() override { scope_->Leave(); }

 private:
  const std::shared_ptr<ScopeState> scope_;
  const SourceRef group_{new CancelGroup};
  Enrollment in_scope_;
  std::optional<Enrollment> in_outer_;
};

}  // namespace
}  // namespace internal

Scope::Scope() : state_(std::make_shared<internal::ScopeState>()) {}

Scope::~Scope() { Cancel(absl::CancelledError("scope destroyed")); }

void Scope::Cancel(absl::Status reason) {
  // A hook may destroy this scope.
  const std::shared_ptr<internal::ScopeState> state = state_;
  state->runs().Cancel(std::move(reason));
}

Future<void> Scope::Join() {
  const std::shared_ptr<internal::ScopeState> state = state_;
  return state->Close();
}

absl::StatusOr<const internal::Context*> Scope::Enter() {
  if (!state_->TryEnter()) {
    return absl::UnavailableError("the scope is closed: Join() was called");
  }
  internal::Context::Ref context(new internal::RunContext(state_));
  const internal::CancelGroup& group = *context->settings.group;
  if (group.cancelled()) return group.reason();
  return context.release();
}

}  // namespace erelong
