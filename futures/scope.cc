#include "erelong/futures/scope.h"

#include <atomic>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/log/absl_log.h"
#include "absl/strings/str_cat.h"
#include "erelong/base/platform.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/internal/blocking.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/futures/internal/chain/site.h"
#include "erelong/futures/internal/request/scope_state.h"
#include "erelong/futures/timeout.h"

namespace erelong {
namespace internal {
namespace {

// Whether the calling code is the scope's own work, or was called by that.
bool IsInside(const ScopeState& scope, bool through_callers) {
  for (const Frame* frame = CurrentFrame(); frame != nullptr;
       frame = through_callers ? frame->caller : nullptr) {
    if (frame->request != nullptr && frame->request->Find(&scope)) return true;
  }
  return false;
}

// Whether the member may still run code that uses the scope's owner.
bool MayRunCode(Member& member) {
  // Such work has no place on the roster, but a run has returned its future.
  if (member.source != nullptr && member.role() == Role::kCall &&
      member.source->kind() == Source::Kind::kIndependent) {
    return true;
  }
  const bool skipped = member.cancelled();
  return (!skipped && member.unstarted()) || member.may_run();
}

// Inline code may have been called by the very work that it would wait for, or
// by a cancellation that has yet to reach that work.
bool StackIsOwn() {
  const Frame* frame = CurrentFrame();
  while (frame != nullptr && frame->caller != nullptr) frame = frame->caller;
  return trampoline.depth == 0 ||
         (trampoline.depth == 1 && frame != nullptr && frame->whole_task);
}

// Waits for a scope's code. It owns itself until that has ended.
class CodeVigil final : private Vigil {
 public:
  // Why the wait was given up, or OK.
  static absl::Status Keep(std::shared_ptr<ScopeState> scope) {
    const auto vigil = std::make_shared<CodeVigil>();
    vigil->scope_ = std::move(scope);
    vigil->self_ = vigil;
    if (vigil->Begin()) vigil->Done();
    RunDeferred();
    return vigil->done() ? absl::OkStatus() : vigil->Wait();
  }

 private:
  // Acquire pairs with the release in Done().
  bool done() const { return done_.load(std::memory_order_acquire) != 0; }

  absl::Status Wait() {
    // The work may need something that is only destroyed after the scope.
    constexpr Nanos kPatience = 10'000'000'000;
    const BlockingSection section;
    if (!section.status().ok()) return section.status();
    if (SimulationHooks* simulation = thread_state.simulation) {
      return simulation->RunUntil([this] { return done(); });
    }
    const Nanos end = MonotonicNow() + kPatience;
    while (!done() && MonotonicNow() < end) WaitWhile(done_, 0, end);
    return done() ? absl::OkStatus()
                  : absl::DeadlineExceededError("it waited for ten seconds");
  }

  void Look() noexcept override {
    scope_->ForEach([this](Member& member) {
      if (MayRunCode(member)) WaitFor(member);
    });
  }

  void Done() noexcept override {
    const std::shared_ptr<CodeVigil> self = std::move(self_);
    done_.store(1, std::memory_order_release);
    Wake(&done_);
  }

  std::shared_ptr<ScopeState> scope_;
  std::shared_ptr<CodeVigil> self_;
  Atomic<uint32_t> done_{0};
};

void AwaitOrReportCode(const std::shared_ptr<ScopeState>& scope) {
  const bool inside = IsInside(*scope, /*through_callers=*/true);
  const absl::Status waited =
      inside || !StackIsOwn()
          ? absl::FailedPreconditionError(inside ? "its own work destroyed it"
                                                 : "inline code cannot wait")
          : CodeVigil::Keep(scope);
  if (waited.ok()) return;
  std::vector<std::source_location> sites;
  scope->ForEach([&](Member& member) {
    if (MayRunCode(member)) sites.push_back(member.site);
  });
  // Work that destroys its own scope knows that it is still running.
  if (sites.size() <= (inside ? 1 : 0)) return;
  ReportUnhandledError(absl::FailedPreconditionError(absl::StrCat(
      "a Scope was destroyed before its work had ended (", waited.message(),
      "); await Join() first. The work:", DescribeSites(std::move(sites)))));
}

absl::Status JoinFromInside(std::string_view method) {
  return At(
      RunningSite(),
      absl::FailedPreconditionError(absl::StrCat(
          method,
          " was called by the scope's own work, and would wait for itself")));
}

}  // namespace

absl::Status ScopePart::Apply(Request& request) {
  return state_ != nullptr ? request.Enter(state_->OwnShard(), member_)
                           : absl::OkStatus();
}

}  // namespace internal

// The methods copy `state_`, since the code that they run may destroy the
// scope.

Scope::Scope() : state_(internal::ScopeState::Make()) {}

Scope::~Scope() {
  state_->Cancel(absl::CancelledError("scope destroyed"));
  state_->Close();
  internal::AwaitOrReportCode(state_);
}

void Scope::Cancel(absl::Status reason) {
  std::shared_ptr(state_)->Cancel(std::move(reason));
}

Future<void> Scope::Join() {
  if (internal::IsInside(*state_, /*through_callers=*/false)) {
    return Failed(internal::JoinFromInside("Join()"));
  }
  return std::shared_ptr(state_)->Join();
}

std::string Scope::DumpWaiting() const { return state_->DumpWaiting(); }

Future<void> Scope::Shutdown(TimeLimit grace, std::source_location site) {
  if (internal::IsInside(*state_, /*through_callers=*/false)) {
    return Failed(internal::JoinFromInside("Shutdown()"));
  }
  return Shield([state = state_, grace, site] {
    return Within(state->Join(), grace, site)
        .Recover(
            Inline(),
            [state](const absl::Status& overdue) {
              ABSL_LOG(WARNING)
                  << "erelong: Shutdown() " << overdue.message()
                  << ", and cancels what is left: " << state->DumpWaiting();
              state->Cancel(absl::CancelledError("the scope is shutting down"));
              return state->Join();
            },
            site);
  });
}

}  // namespace erelong
