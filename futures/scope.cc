#include "erelong/futures/scope.h"

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/base/thread_state.h"
#include "erelong/futures/internal/cancellation.h"
#include "erelong/futures/internal/membership.h"
#include "erelong/futures/shared.h"

namespace erelong {
namespace internal {

// Counts the calls of Run() whose work has not ended, in shards, so that
// threads do not contend. It owns itself until it is closed and they have all
// ended, so a run needs no reference to it.
class ScopeState {
 public:
  struct alignas(kCacheLine) Shard {
    Atomic<uint64_t> state{0};
    // Its first reference is never released.
    CancelGroup runs;
  };

  static std::shared_ptr<ScopeState> Make() {
    auto scope = std::make_shared<ScopeState>();
    scope->self_ = scope;
    // No enclosing scope is to count this promise.
    const ScopedContext no_context(nullptr);
    auto [promise, future] = MakePromise<void>();
    scope->idle_ = std::move(promise);
    scope->joined_ = Share(std::move(future));
    return scope;
  }

  // The shard that counts the new run, or null if the scope is closed. Acq_rel,
  // here and below: all the work comes before the end of Join().
  Shard* TryEnter() {
    Shard& shard = OwnShard();
    uint64_t state = shard.state.load(std::memory_order_relaxed);
    do {
      if ((state & kClosed) != 0) return nullptr;
    } while (!shard.state.compare_exchange_weak(state, state + kRun,
                                                std::memory_order_acq_rel,
                                                std::memory_order_relaxed));
    return &shard;
  }

  // This object may be gone when it returns.
  void Leave(Shard& shard) {
    if (shard.state.fetch_sub(kRun, std::memory_order_acq_rel) ==
        kRun + kClosed) {
      Retire();
    }
  }

  void Close() {
    for (Shard& shard : shards_) {
      if (shard.state.fetch_or(kClosed, std::memory_order_acq_rel) == 0)
        Retire();
    }
  }

  // Relaxed: for a caller whose own run is counted already.
  bool closed() {
    return (OwnShard().state.load(std::memory_order_relaxed) & kClosed) != 0;
  }

  void Cancel(absl::Status reason) {
    Cancellation cancellation(AsCancelReason(std::move(reason)));
    for (Shard& shard : shards_) cancellation.Add(shard.runs);
    std::move(cancellation).Deliver();
  }

  Future<void> joined() const { return joined_.future(); }

 private:
  static constexpr size_t kShards = 16;
  static constexpr uint64_t kClosed = 1;
  static constexpr uint64_t kRun = 2;

  Shard& OwnShard() { return shards_[ThreadNumber() % kShards]; }

  // Once for each shard, when it is closed and has no run.
  void Retire() {
    if (unretired_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    const std::shared_ptr<ScopeState> self = std::move(self_);
    idle_.Set();
  }

  std::array<Shard, kShards> shards_;
  Atomic<size_t> unretired_{kShards};
  std::shared_ptr<ScopeState> self_;
  Promise<void> idle_;
  SharedFuture<void> joined_;
};

namespace {

// The context of one Run(). Everything made under it holds a reference, so the
// work has ended when it is destroyed. It has a group of its own, so that
// requests do not contend for one.
class RunContext final : public Context {
 public:
  RunContext(ScopeState& scope, ScopeState::Shard& shard)
      : Context(&scope), entry_{scope, shard}, in_scope_(shard.runs, *group_) {
    if (settings.group != nullptr) in_outer_.emplace(*settings.group, *group_);
    settings.group = static_cast<CancelGroup*>(group_.get());
  }

 private:
  struct Entry {
    ~Entry() { scope.Leave(shard); }

    ScopeState& scope;
    ScopeState::Shard& shard;
  };

  // First, since it keeps the shard alive for `in_scope_`.
  const Entry entry_;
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
Context::Ref ContextForRun(ScopeState& scope) {
  // Work that the scope counts and cancels already stays in its run, so a run
  // that starts its own successor piles up no contexts.
  const Context* run = CurrentRun(scope);
  if (run != nullptr && run->settings.group == CurrentGroup()) {
    return scope.closed() ? nullptr : Context::Current();
  }
  ScopeState::Shard* shard = scope.TryEnter();
  return Context::Ref(shard != nullptr ? new RunContext(scope, *shard)
                                       : nullptr);
}

}  // namespace
}  // namespace internal

Scope::Scope() : state_(internal::ScopeState::Make()) {}

Scope::~Scope() {
  state_->Cancel(absl::CancelledError("scope destroyed"));
  state_->Close();
}

void Scope::Cancel(absl::Status reason) {
  // A hook may destroy this scope.
  const std::shared_ptr<internal::ScopeState> state = state_;
  state->Cancel(std::move(reason));
}

Future<void> Scope::Join() {
  if (internal::CurrentRun(*state_) != nullptr) {
    return Failed(
        absl::FailedPreconditionError("Join() was called by the scope's own "
                                      "work, and would wait for itself"));
  }
  // What waits for an earlier Join() may destroy this scope.
  const std::shared_ptr<internal::ScopeState> state = state_;
  state->Close();
  return state->joined();
}

absl::StatusOr<const internal::Context*> Scope::Enter() {
  internal::Context::Ref context = internal::ContextForRun(*state_);
  if (context == nullptr) {
    return absl::UnavailableError("the scope is closed: Join() was called");
  }
  const internal::CancelGroup& group = *context->settings.group;
  if (group.cancelled()) return group.reason();
  return context.release();
}

}  // namespace erelong
