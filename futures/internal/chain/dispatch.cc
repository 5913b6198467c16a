#include "erelong/futures/internal/chain/dispatch.h"

#include <atomic>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
#include "erelong/base/context.h"
#include "erelong/base/platform.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/futures/internal/chain/cancellation.h"
#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/chain/shedding.h"
#include "erelong/futures/internal/chain/site.h"
#include "erelong/futures/internal/request/lender.h"
#include "erelong/futures/internal/request/recorder.h"
#include "erelong/futures/internal/request/request.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {
namespace {

// Attached in place of its target. The chain runs it as a continuation and
// then, once it has queued itself, the executor runs it as a task.
class Dispatch : public Continuation,
                 public TaskNode,
                 public QueuedStage,
                 public Pooled {
 public:
  Dispatch(Continuation* target, Executor&& executor, Route route)
      : target_(target),
        executor_(std::move(executor)),
        site_(route.site),
        trigger_(route.trigger) {}
  virtual ~Dispatch() = default;

  Continuation* Run(Flow& flow) noexcept final {
    flow.straight_from_promise = false;
    if (!Triggers(trigger_, flow)) return Skip(flow);
    OnArrival();
    ExecutorBackend* const backend = BackendOf(executor_);
    if (backend == nullptr) return Enter(flow, /*whole_task=*/false);

    flow_ = flow;
    if (trigger_ == Trigger::kAlways) {
      absl::Status refusal = backend->Enqueue(this, Admission::kUnbounded);
      if (!refusal.ok()) Abandon(std::move(refusal));
      return nullptr;
    }
    shedder_.OnQueued(backend, site_, request());
    if (!flow.source->Watch(this)) {
      YieldCancelReason(flow);
      return Skip(flow);
    }
    absl::Status refusal = backend->Enqueue(this, Admission::kBounded);
    if (refusal.ok() || !Claim()) return nullptr;
    Refuse(flow, std::move(refusal));
    return Skip(flow);
  }

  void Run() noexcept final {
    if (trigger_ != Trigger::kAlways && !Claim()) return;
    Flow flow = flow_;
    Continuation* next;
    if (absl::Status late = shedder_.Check(*this, request()); !late.ok()) {
      Refuse(flow, std::move(late));
      next = Skip(flow);
    } else {
      // Never deferred: the target must run before the executor's call ends.
      const InlineFrame nested;
      next = Enter(flow, /*whole_task=*/trampoline.depth == 1);
    }
    if (next != nullptr) RunChain(next, flow);
  }

  void Abandon(absl::Status why) noexcept final {
    if (trigger_ == Trigger::kAlways) {
      Refuse(flow_, std::move(why));
      return BackendOf(executor_)->RunRefused(this);
    }
    if (!Claim()) return;
    Flow flow = flow_;
    Refuse(flow, std::move(why));
    if (Continuation* next = Skip(flow)) RunChain(next, flow);
  }

  bool withdrawn() const noexcept final {
    return trigger_ != Trigger::kAlways && flow_.source->cancelled();
  }

  Continuation* Waiter(Nanos& /*deadline*/) noexcept final { return target_; }

 protected:
  // For a target that belongs to a request or a coroutine.
  virtual Request* request() const { return nullptr; }
  virtual void OnArrival() {}
  virtual void Install(Frame& /*frame*/) {}
  virtual void Leave() {}

  const Executor& executor() const { return executor_; }

 private:
  // Takes this object from the queue's side. If it was withdrawn, that is one
  // of its two owners, and the canceller's task is the other.
  bool Claim() {
    if (flow_.source->Unwatch(this)) return true;
    BackendOf(executor_)->NoteHuskFreed();
    DisownHusk();
    return false;
  }

  void DisownHusk() {
    // Acq_rel: the other owner's use comes before the deletion.
    if (!disowned_.exchange(true, std::memory_order_acq_rel)) return;
    flow_.source->Release();
    delete this;
  }

  void Withdraw(Cancellation& cancellation) noexcept final {
    flow_.source->AddRef();
    cancellation.Later(NewTask([this] {
      Flow flow = flow_;
      ExecutorBackend* const backend = BackendOf(executor_);
      if (absl::IsDeadlineExceeded(flow.source->reason())) {
        Shedder::OnExpired(backend, site_, request());
      }
      backend->NoteWithdrawn();
      YieldCancelReason(flow);
      Continuation* next = static_cast<AnyStage*>(target_)->Finish(flow);
      Leave();
      DisownHusk();
      if (next != nullptr) RunChain(next, flow);
    }));
  }

  // The refusal takes the place of the outcome, whose error must not vanish.
  void Refuse(Flow& flow, absl::Status why) const {
    const Request* own = request();
    why = At(IsKnown(site_) || own == nullptr ? site_ : own->call_site(),
             std::move(why));
    const Outcome replaced =
        std::exchange(flow.outcome, Outcome::Error(std::move(why)));
    flow.source->cancelled() ? replaced.Discard() : replaced.Report();
  }

  Continuation* Skip(Flow& flow) {
    return End(flow, static_cast<AnyStage*>(target_)->Finish(flow));
  }

  Continuation* End(Flow& flow, Continuation* next) {
    // The source is no longer this thread's, and destructors may ask about it.
    if (next == nullptr) flow.source = nullptr;
    delete this;
    return next;
  }

  Continuation* Enter(Flow& flow, bool whole_task) {
    Frame frame;
    frame.source = &flow.source;
    frame.site = site_;
    frame.whole_task = whole_task;
    Install(frame);
    Continuation* next;
    {
      const ScopedContext scoped(&frame);
      next = target_->Run(flow);
      shedder_.OnRun();
    }
    return End(flow, next);
  }

  Continuation* const target_;
  const Executor executor_;
  Flow flow_ = {};
  const std::source_location site_;
  Shedder shedder_;
  const Trigger trigger_;
  Atomic<bool> disowned_{false};
};

// A dispatch that a request or a coroutine, or both, have on their rosters.
class EnlistedDispatch final : public Dispatch {
 public:
  EnlistedDispatch(Continuation* target, Executor&& executor, Route route,
                   Chain chain, const Frame& frame)
      : Dispatch(target, std::move(executor), route),
        source_(NewRef(*chain.source())) {
    Source& source = *source_;
    const Member::Kind kind = route.inert ? Member::kProducer
                              : route.trigger == Trigger::kAlways
                                  ? Member::kCode
                                  : Member::kUnstarted;
    if (frame.lender != nullptr && !route.inert) {
      frame.lender->Lend(loan_, source, kind, route.borrows, route.site);
    }
    if (frame.request != nullptr) {
      const Role role = route.inert  ? Role::kDetach
                        : route.last ? Role::kLastStage
                                     : Role::kStage;
      member_.Describe(role);
      member_.Enlist(*frame.request, &source, kind, route.site);
      if (!route.inert) {
        recording_.Begin(frame.request, [&] {
          return StageRecorder::Wait{.role = role,
                                     .site = route.site,
                                     .waiter = target,
                                     .awaited = chain};
        });
      }
    }
  }
  ~EnlistedDispatch() override { recording_.End(member_); }

 private:
  Request* request() const override {
    return static_cast<Request*>(member_.roster());
  }

  void OnArrival() override {
    member_.progress.set(Progress::kQueued);
    recording_.Arrive(member_);
  }

  void Install(Frame& frame) override {
    member_.progress.set(Progress::kRunning);
    recording_.Start(member_, executor());
    // Before the target looks at the cancellation flag for the last time.
    member_.Start();
    loan_.Start();
    Request::Install(request(), frame);
    frame.lender = static_cast<Lender*>(loan_.roster());
    frame.sees_locals = loan_.borrows;
    frame.spared = loan_.roster() != nullptr && Lender::IsSpared(loan_);
  }

  void Leave() override {
    std::exchange(recording_, {}).End(member_);
    loan_.Leave();
    member_.Leave();
  }

  Recording recording_;
  const SourceRef source_;
  Member member_;
  Member loan_;
};

// Keeps a coroutine that fails from cancelling what it has let go.
void NoteDetached(Chain chain) {
  constexpr int kDepth = 16;
  const Lender* lender = CurrentLender();
  if (lender != nullptr) chain.source()->NoteDetached(kDepth);
}

// Out of line, so that the path without one needs no stack frame.
[[gnu::noinline]] void AttachDispatch(Chain chain, Continuation* target,
                                      Executor&& executor,
                                      Route route) noexcept {
  chain = chain.Linked();
  const Frame* frame = CurrentFrame();
  if (frame != nullptr && (frame->request || frame->lender)) {
    if (route.last) NoteDetached(chain);
    target =
        new EnlistedDispatch(target, std::move(executor), route, chain, *frame);
  } else if (BackendOf(executor) != nullptr) {
    target = new Dispatch(target, std::move(executor), route);
  }
  chain.Attach(target);
}

[[gnu::noinline]] Chain AppendDispatch(Chain chain, AnyStage* stage,
                                       Executor&& executor,
                                       Route route) noexcept {
  chain = chain.Linked();
  const Chain longer = Chain::Of(chain.source(), stage);
  AttachDispatch(chain, stage, std::move(executor), route);
  return longer;
}

// RunChain() is inline and has no request, so then there is nothing to add.
bool IsPlain(Chain chain, const Executor& executor) {
  return !chain.immediate() && BackendOf(executor) == nullptr &&
         thread_state.context == nullptr;
}

}  // namespace

void AttachOn(Chain chain, Continuation* target, Executor&& executor,
              Route route) noexcept {
  if (!IsPlain(chain, executor)) {
    return AttachDispatch(chain, target, std::move(executor), route);
  }
  chain.Attach(target);
}

Chain AppendStage(Chain chain, AnyStage* stage, Executor&& executor,
                  Route route) noexcept {
  if (!IsPlain(chain, executor)) {
    return AppendDispatch(chain, stage, std::move(executor), route);
  }
  const Chain longer = Chain::Of(chain.source(), stage);
  chain.Attach(stage);
  return longer;
}

void DetachChain(Chain chain, Continuation* sink) noexcept {
  chain = chain.Linked();
  if (chain.ready() || (!chain.ends_in_stage() &&
                        chain.source()->kind() == Source::Kind::kIndependent)) {
    NoteDetached(chain);
    return chain.Attach(sink);
  }
  AttachOn(chain, sink, Inline(), {.inert = true, .last = true});
}

}  // namespace erelong::internal
