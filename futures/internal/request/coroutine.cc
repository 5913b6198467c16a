#include "erelong/futures/internal/request/coroutine.h"

#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/strings/str_cat.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/default.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/futures/internal/chain/cancellation.h"
#include "erelong/futures/internal/request/lent_object.h"
#include "erelong/futures/internal/request/request.h"

namespace erelong::internal {

constinit thread_local size_t newest_frame_bytes = 0;

Coroutine::Coroutine(std::coroutine_handle<> handle, size_t frame_bytes,
                     bool borrows, std::source_location site) noexcept
    : frame_bytes_(frame_bytes), handle_(handle) {
  const Frame* caller = CurrentFrame();
  ExecutorBackend* home = caller != nullptr && caller->home != nullptr
                              ? BackendOf(*caller->home)
                              : thread_state.executor;
  if (home != nullptr) {
    executor_ = HandleTo(home);
    has_executor_ = true;
  }
  member_.site = site;
  frame_.site = site;
  if (caller != nullptr) {
    if (caller->lender != nullptr) {
      caller->lender->Lend(loan_, *this, Member::kCode, borrows, site);
    }
    if (caller->request != nullptr) {
      member_.Describe(Role::kCoroutine);
      member_.Enlist(*caller->request, this, Member::kCode, site);
    }
    Request::Install(caller->request, frame_);
    frame_.caller = caller;
    frame_.home = caller->home;
  }
  frame_.lender = this;
  frame_.source = &self_;
  frame_.sees_locals = true;
  Enter();
}

Coroutine::~Coroutine() {
  if (dismantle_ != nullptr) FrameMemory::Free(handle_.address(), frame_bytes_);
}

bool Coroutine::Holds(const void* object) const {
  // What a borrower reaches may be any of its lenders' locals.
  return loan_.borrows ||
         Extent{handle_.address(), frame_bytes_}.Holds(object) ||
         lent_object.Holds(object);
}

std::source_location Coroutine::site() const {
  const std::source_location site = wait_site_.get();
  return IsKnown(site) && member_.progress.get() != Progress::kRunning
             ? site
             : member_.site;
}

Source::Waiting Coroutine::waiting() const {
  return {.awaited = awaited_source_.get(), .lender = this, .site = site()};
}

void Coroutine::Ascend(Ancestor visit) {
  SourceRef held;
  for (Coroutine* current = this; current != nullptr;) {
    Coroutine* starter = nullptr;
    SourceRef next;
    {
      // Until it closes its roster it stays on its starter's, which so lives.
      const std::lock_guard lock(current->lock_);
      if (current->closed_) return;
      if ((current->notes() & kDetached) == 0) {
        starter = static_cast<Coroutine*>(current->loan_.roster());
      }
      if (starter != nullptr) next = NewRef(*starter);
    }
    visit(current->frame_, current->member_.progress.get(), current->site());
    held = std::move(next);
    current = starter;
  }
}

void Coroutine::Enter() {
  member_.progress.set(Progress::kRunning);
  interrupted_ = std::exchange(thread_state.context, &frame_);
}

void Coroutine::Exit() {
  recording_.End(member_);
  thread_state.context = interrupted_;
}

[[gnu::always_inline]] inline void Coroutine::Suspend(Chain chain) {
  Exit();
  awaited_source_.set(chain.empty() ? nullptr : chain.source());
  member_.progress.set(Progress::kWaiting);
  recording_.Begin(frame_.request, [&] {
    return StageRecorder::Wait{.role = Role::kCoroutine,
                               .site = wait_site_.get(),
                               .waiter = this,
                               .awaited = chain};
  });
}

void Coroutine::ChooseExecutor() {
  if (!std::exchange(has_executor_, true)) executor_ = DefaultExecutor();
}

bool Coroutine::Await(Chain chain, Outcome& outcome, bool ends_on_failure,
                      std::source_location site) noexcept {
  awaited_ = &outcome;
  ends_on_failure_ = ends_on_failure;
  wait_site_.set(site);
  if (chain.ready()) return TakeReady(chain);
  ChooseExecutor();
  Suspend(chain);
  Follow(chain.source());
  chain.Attach(this);
  return true;
}

[[gnu::noinline]] bool Coroutine::TakeReady(Chain chain) noexcept {
  Flow flow = chain.Linked().TakeFlow();
  const bool ends_turn = (flow.source->notes() & kEndsTurn) != 0;
  if (Receive(flow, /*waited=*/false) && !BorrowersHaveEnded()) return true;
  if (ends_turn) [[unlikely]] {
    EndTurn();
    return true;
  }
  if (step_ == Step::kResume) return false;
  Unwind();
  return true;
}

bool Coroutine::SwitchTo(Executor&& executor, Outcome& outcome,
                         std::source_location site) noexcept {
  executor_ = std::move(executor);
  has_executor_ = true;
  if (BackendOf(executor_) == nullptr) return false;
  awaited_ = &outcome;
  ends_on_failure_ = false;
  wait_site_.set(site);
  Deliver(Outcome(), /*ignores_cancellation=*/true);
  Suspend({});
  Schedule();
  return true;
}

void Coroutine::EndTurn() {
  // Not the first time, which may fall in the middle of its cleanup.
  if (step_ == Step::kResume && cancelled() && std::exchange(warned_, true)) {
    SetResult(Outcome::Error(reason()));
    step_ = Step::kUnwind;
  }
  ChooseExecutor();
  Suspend({});
  // Through the trampoline, since on Inline() this resumes it further down.
  RunInline(NewTask([this] { Schedule(); }));
}

void Coroutine::Pause(Outcome& unused, std::source_location site) noexcept {
  awaited_ = &unused;
  ends_on_failure_ = true;
  wait_site_.set(site);
  Suspend({});
}

void Coroutine::Unpause(Outcome outcome) noexcept {
  if (!outcome.ok()) Deliver(outcome, /*ignores_cancellation=*/false);
  if (has_executor_ ? BackendOf(executor_) != thread_state.executor
                    : thread_state.serves_timer) {
    ChooseExecutor();
    return Schedule();
  }
  recording_.Arrive(member_);
  Proceed(/*whole_task=*/false);
}

Continuation* Coroutine::Run(Flow& flow) noexcept {
  if (step_ == Step::kCleanUp) {
    // A cleanup's error replaces a value, but not another error.
    Outcome outcome = LeaveChain(flow, nullptr);
    if (!outcome.ok() && result_.ok()) std::swap(outcome, result_);
    outcome.Report();
  } else {
    Unfollow(flow.source);
    if (Receive(flow, /*waited=*/true) && !Begin()) return nullptr;
  }
  Schedule();
  return nullptr;
}

Continuation* Coroutine::Waiter(Nanos& /*deadline*/) noexcept {
  return step_ == Step::kCleanUp ? nullptr : Link::next();
}

[[gnu::always_inline]] inline bool Coroutine::Receive(Flow& flow, bool waited) {
  const uint32_t notes = flow.source->notes();
  const bool ignores = cancelled() && (waited || !flow.outcome.ok()) &&
                       flow.source->kind() != Kind::kShield;
  Deliver(LeaveChain(flow, nullptr), ignores);
  if (((notes & kGaveUp) == 0 && !dropped()) || !has_lent()) [[likely]] {
    return false;
  }
  ForgetDrops();
  joins_ = (notes & kJoined) != 0;
  return true;
}

inline void Coroutine::Deliver(Outcome outcome, bool ignores_cancellation) {
  if (ends_on_failure_ && !outcome.ok()) {
    SetResult(outcome);
    step_ = Step::kUnwind;
  } else if (ignores_cancellation && cancelled() &&
             ++ignored_waits_ > kMaxIgnoredWaits) [[unlikely]] {
    outcome.Discard();
    StopSpinning();
  } else {
    *awaited_ = outcome;
  }
}

[[gnu::noinline]] void Coroutine::StopSpinning() {
  ReportUnhandledError(absl::FailedPreconditionError(
      absl::StrCat("a cancelled coroutine went on from ", kMaxIgnoredWaits,
                   " waits, and was ended at ", Where(wait_site_.get()),
                   ": check each wait's result, or Shield() what must go on")));
  SetResult(Outcome::Error(reason()));
  step_ = Step::kUnwind;
}

void Coroutine::Schedule() {
  member_.progress.set(Progress::kQueued);
  recording_.Arrive(member_);
  ExecutorBackend* const backend = BackendOf(executor_);
  if (backend == nullptr) return Proceed(/*whole_task=*/false);
  absl::Status refusal = backend->Enqueue(this, Admission::kUnbounded);
  if (!refusal.ok()) Abandon(std::move(refusal));
}

void Coroutine::Run() noexcept {
  const InlineFrame nested;
  Proceed(/*whole_task=*/trampoline.depth == 1);
}

void Coroutine::Abandon(absl::Status why) noexcept {
  if (step_ == Step::kResume) {
    const Outcome replaced = std::exchange(*awaited_, {});
    cancelled() ? replaced.Discard() : replaced.Report();
    Deliver(Outcome::Error(At(site(), std::move(why))),
            /*ignores_cancellation=*/false);
  }
  BackendOf(executor_)->RunRefused(this);
}

void Coroutine::Proceed(bool whole_task) {
  frame_.caller = nullptr;
  frame_.home = nullptr;
  frame_.whole_task = whole_task;
  recording_.Start(member_, executor_);
  Enter();
  switch (step_) {
    case Step::kResume:
      return handle_.resume();
    case Step::kUnwind:
      return Unwind();
    case Step::kDestroy:
      return Destroy();
    case Step::kCleanUp:
      return CleanUp();
  }
}

template <typename Fn>
void Coroutine::ForEachBorrower(Fn visit) {
  const std::lock_guard lock(lock_);
  members_.ForEachWhile([&](Member& loan) {
    if (loan.borrows) visit(loan);
    return loan.borrows;
  });
}

void Coroutine::Look() noexcept {
  member_.progress.set(Progress::kWaitingForCancelledWork);
  const std::lock_guard lock(lock_);
  members_.ForEachWhile([this](Member& loan) {
    if (!loan.borrows && !joins_) return false;
    if (loan.cancelled() && !IsDetached(loan) &&
        (loan.borrows || !loan.source->abandoned()) && loan.may_run()) {
      WaitFor(loan);
    }
    return true;
  });
}

bool Coroutine::BorrowersHaveEnded() {
  bool found = joins_;
  ForEachBorrower([&](const Member& loan) { found |= loan.cancelled(); });
  if (!found) return true;
  ChooseExecutor();
  Suspend({});
  if (!Begin()) return false;
  recording_.Start(member_, executor_);
  Enter();
  return true;
}

void Coroutine::Unwind() {
  step_ = Step::kUnwind;
  joins_ = false;
  // In rounds, since a borrower may start another as it ends.
  for (bool any = borrowers() != 0; any;) {
    // Their futures are about to go with the locals, which would be too late.
    Cancellation cancellation(
        absl::CancelledError("the coroutine that it borrows from has failed"),
        /*abandons=*/true);
    any = false;
    ForEachBorrower([&](Member& loan) {
      if (IsSpared(loan)) return;
      any = any || !loan.cancelled() || loan.may_run();
      cancellation.Add(*loan.source);
    });
    cancellation.Deliver();
    if (!BorrowersHaveEnded()) return;
  }
  Destroy();
}

void Coroutine::Return() noexcept {
  if (!has_result_) [[unlikely]] {
    SetResult(Outcome::Error(absl::InternalError(
        absl::StrCat("the coroutine at ", Where(member_.site),
                     " ran off its end without a co_return"))));
  }
  step_ = Step::kDestroy;
  joins_ = false;
  if (dropped() && borrowers() != 0) [[unlikely]] {
    ReportBorrowers();
    // They may also use its parameters, and what it borrows in turn.
    if (!BorrowersHaveEnded()) return;
  }
  Destroy();
}

void Coroutine::ReportBorrowers() {
  std::vector<std::source_location> sites;
  ForEachBorrower([&](Member& loan) {
    if (loan.cancelled() && !IsDetached(loan) && loan.may_run()) {
      sites.push_back(loan.site);
    }
  });
  if (sites.empty()) return;
  ReportUnhandledError(absl::FailedPreconditionError(absl::StrCat(
      "the coroutine at ", Where(member_.site),
      " destroyed its locals while work that may borrow them was running; "
      "await that work before it returns:",
      DescribeSites(std::move(sites)))));
}

void Coroutine::Destroy() {
  // A body that has returned has no locals left, so g++'s count is not touched.
  if (dismantle_ == nullptr || !handle_.done()) handle_.destroy();
  if (dismantle_ != nullptr) dismantle_(handle_.address());
  step_ = Step::kCleanUp;
  frame_.lender = nullptr;
  CleanUp();
}

void Coroutine::CleanUp() {
  if (cleanups_ != nullptr) [[unlikely]] {
    const Chain chain =
        std::unique_ptr<Cleanup>(std::exchange(cleanups_, cleanups_->next))
            ->Start()
            .Linked();
    if (!chain.ready()) ChooseExecutor();
    Suspend(chain);
    return chain.Attach(this);
  }
  Exit();
  if (has_lent()) {
    // Work that it started may outlive it, and needs its roster.
    AddRef();
    if (Close()) Release();
  }
  // A future that is kept must not keep the executor.
  executor_ = Inline();
  loan_.Leave();
  member_.Leave();
  Complete(result_);
}

void Coroutine::Drained(bool /*idle*/, bool empty) noexcept {
  if (empty) Release();
}

}  // namespace erelong::internal
