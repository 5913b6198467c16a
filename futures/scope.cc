#include "erelong/futures/scope.h"

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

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

  // Relaxed: for a caller whose own run is counted already.
  bool closed() const {
    return (state_.load(std::memory_order_relaxed) & kClosed) != 0;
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
      : Context(scope.get()),
        scope_(std::move(scope)),
        in_scope_(scope_->runs(), *group_) {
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

// The innermost run of `scope` that the calling thread is part of, or null.
const Context* CurrentRun(const ScopeState& scope) {
  const Context* context = thread_state.context;
  return context != nullptr ? context->Find(&scope) : nullptr;
}

// The context for a new run, or null if the scope is closed.
Context::Ref ContextForRun(const std::shared_ptr<ScopeState>& scope) {
  // Work that the scope counts and cancels already stays in its run, so a run
  // that starts its own successor piles up no contexts.
  const Context* run = CurrentRun(*scope);
  if (run != nullptr && run->settings.group == CurrentGroup()) {
    return scope->closed() ? nullptr : Context::Current();
  }
  return Context::Ref(scope->TryEnter() ? new RunContext(scope) : nullptr);
}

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
  if (internal::CurrentRun(*state_) != nullptr) {
    return Failed(
        absl::FailedPreconditionError("Join() was called by the scope's own "
                                      "work, and would wait for itself"));
  }
  // What waits for an earlier Join() may destroy this scope.
  const std::shared_ptr<internal::ScopeState> state = state_;
  return state->Close();
}

absl::StatusOr<const internal::Context*> Scope::Enter() {
  internal::Context::Ref context = internal::ContextForRun(state_);
  if (context == nullptr) {
    return absl::UnavailableError("the scope is closed: Join() was called");
  }
  const internal::CancelGroup& group = *context->settings.group;
  if (group.cancelled()) return group.reason();
  return context.release();
}

}  // namespace erelong
