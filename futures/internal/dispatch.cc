#include "erelong/futures/internal/dispatch.h"

#include <functional>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
#include "erelong/base/context.h"
#include "erelong/executors/internal/task_node.h"

namespace erelong::internal {
namespace {

// Attached in place of its target. The chain runs it as a continuation and
// then, once it has queued itself, the executor runs it as a task.
class Dispatch final : public Continuation, public TaskNode, public Pooled {
 public:
  Dispatch(Continuation* target, Trigger trigger, Executor&& executor,
           Source& source, std::source_location site)
      : target_(target),
        executor_(std::move(executor)),
        membership_(source),
        site_(site),
        trigger_(trigger) {}

  Continuation* Run(Flow& flow) noexcept override {
    flow.straight_from_promise = false;
    if (refused_) return Enter(flow);
    if (!Triggers(trigger_, flow)) return Skip(flow);
    if (recorder() != nullptr) arrived_ = MonotonicNow();
    if (executor_.backend() == nullptr) return Enter(flow);

    flow_ = flow;
    queued_ = true;
    // Once queued, this object may be gone before Enqueue() returns.
    absl::Status refusal = executor_.backend()->Enqueue(
        this, trigger_ == Trigger::kAlways ? Admission::kUnbounded
                                           : Admission::kBounded);
    if (refusal.ok()) return nullptr;
    if (trigger_ == Trigger::kAlways) {
      Abandon(std::move(refusal));
      return nullptr;
    }
    Refuse(flow, std::move(refusal));
    return Enter(flow);
  }

  void Run() noexcept override {
    Flow flow = flow_;
    Continuation* next;
    {
      // Never deferred: the target must run before the executor's call ends.
      const InlineFrame frame;
      next = Enter(flow);
    }
    if (next != nullptr) RunChain(next, flow);
  }

  void Abandon(absl::Status why) noexcept override {
    Refuse(flow_, std::move(why));
    if (trigger_ == Trigger::kAlways)
      return executor_.backend()->RunRefused(this);
    RunChain(this, flow_);
  }

 private:
  StageRecorder* recorder() const {
    const Context* context = membership_.context();
    return context != nullptr && site_.line() != 0 ? context->settings.recorder
                                                   : nullptr;
  }

  // The refusal takes the place of the outcome, whose error must not vanish.
  void Refuse(Flow& flow, absl::Status why) {
    refused_ = true;
    QuietIfCancelled(flow);
    std::exchange(flow.outcome, Outcome::Error(std::move(why))).Report();
  }

  Continuation* Skip(Flow& flow) {
    Continuation* next = static_cast<AnyStage*>(target_)->Finish(flow);
    delete this;
    return next;
  }

  Continuation* Enter(Flow& flow) {
    if (refused_ && trigger_ != Trigger::kAlways) return Skip(flow);
    Continuation* next;
    {
      const ScopedContext scoped(membership_.context());
      next = recorder() != nullptr ? RunRecorded(flow) : target_->Run(flow);
    }
    delete this;
    return next;
  }

  Continuation* RunRecorded(Flow& flow) {
    const Nanos started = MonotonicNow();
    Continuation* next = target_->Run(flow);
    recorder()->Add({.site = site_,
                     .executor = queued_ && !refused_
                                     ? thread_state.executor->name()
                                     : Inline().name(),
                     .queued = arrived_,
                     .started = started,
                     .ended = MonotonicNow()});
    return next;
  }

  Continuation* const target_;
  Executor executor_;
  const Membership membership_;
  Flow flow_ = {};
  const std::source_location site_;
  Nanos arrived_ = 0;
  const Trigger trigger_;
  bool queued_ = false;
  bool refused_ = false;
};

// Out of line, so that the path without one needs no stack frame.
[[gnu::noinline]] void AttachDispatch(Chain chain, Continuation* target,
                                      Trigger trigger, Executor&& executor,
                                      std::source_location site) noexcept {
  chain.Attach(new Dispatch(target, trigger, std::move(executor),
                            *chain.source(), site));
}

}  // namespace

void AttachOn(Chain chain, Continuation* target, Trigger trigger,
              Executor&& executor, std::source_location site) noexcept {
  // RunChain() is inline and has no context, so then there is nothing to add.
  if (executor.backend() != nullptr || thread_state.context != nullptr) {
    return AttachDispatch(chain, target, trigger, std::move(executor), site);
  }
  chain.Attach(target);
}

Chain AppendStage(Chain chain, AnyStage* stage, Trigger trigger,
                  Executor&& executor, std::source_location site) noexcept {
  const Chain longer = Chain::Of(chain.source(), stage);
  AttachOn(chain, stage, trigger, std::move(executor), site);
  return longer;
}

Chain JoinCurrentGroup(Source* source) {
  // A stage that does nothing holds the membership, so sources need no room
  // for one.
  auto* stage = new Stage<Trigger::kAlways, std::identity>(std::in_place,
                                                           std::identity());
  return AppendStage(Chain::Of(source), stage, Trigger::kAlways, Inline());
}

}  // namespace erelong::internal
