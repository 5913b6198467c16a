#include "erelong/futures/internal/chain/stage.h"

#include <utility>

#include "erelong/base/block_pool.h"
#include "erelong/futures/internal/request/request.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {
namespace {

// Ends an inner chain, and resumes the outer one at the stage that returned it.
class Relay final : public Continuation, public Pooled {
 public:
  Relay(AnyStage* stage, FunctionId id, Source* outer, Source* inner,
        KeptFunctions&& kept)
      : stage_(stage), id_(id), kept_(std::move(kept)) {
    member_.outer = outer;
    if (Request* request = CurrentRequest()) {
      listed_ = NewRef(*inner);
      member_.Describe(Role::kRelay);
      member_.Enlist(*request, inner, Member::kProducer, id.site);
    }
    if (!kept_.shielded) outer->Follow(inner);
  }

  Continuation* Run(Flow& flow) noexcept override {
    LeaveInner(flow);
    if (kept_.shielded) ReportIfUntaken(flow.outcome);
    Continuation* next = stage_->Finish(flow);
    if (next == nullptr) flow.source = nullptr;
    delete this;
    return next;
  }

  Continuation* Waiter(Nanos& /*deadline*/) noexcept override {
    return kept_.shielded ? nullptr : stage_->next();
  }

  Continuation* Commit(bool& /*refused*/) noexcept override {
    return stage_->next();
  }

  Continuation* StepAside(Flow& flow, KeptFunctions& kept) noexcept override {
    Continuation* next = stage_->next();
    if (next == nullptr || (kept.independent && listed_ != nullptr))
      return nullptr;
    LeaveInner(flow);
    kept.Add(id_, stage_,
             [](void* stage) { static_cast<AnyStage*>(stage)->Dismiss(); });
    kept.Add(std::move(kept_));
    delete this;
    return next;
  }

 private:
  void LeaveInner(Flow& flow) {
    if (!kept_.shielded) member_.outer->Unfollow(flow.source);
    LeaveChain(flow, member_.outer);
  }

  AnyStage* const stage_;
  const FunctionId id_;
  // In this order, so that the request outlasts the functions.
  SourceRef listed_;
  RelayMember member_;
  KeptFunctions kept_;
};

}  // namespace

void YieldCancelReason(Flow& flow) noexcept {
  std::exchange(flow.outcome, Outcome::Error(flow.source->reason())).Discard();
}

Continuation* AnyStage::Flatten(Flow& flow, Chain inner,
                                FunctionId id) noexcept {
  if (inner.ready()) {
    flow.outcome = inner.Take(flow.source);
    return Finish(flow);
  }
  // A tail call: the last stage of an inner chain steps out of it now, and
  // takes the place of the stage that waits for it.
  flow = {Outcome(), flow.source};
  KeptFunctions kept;
  for (Continuation* after = next();
       after != nullptr && (after = after->StepAside(flow, kept)) != nullptr;) {
    Redirect(after);
    kept.EndEarlierRounds(id);
  }
  auto* relay =
      new Relay(this, id, flow.source, inner.source(), std::move(kept));
  if (inner.tail()->TryAttach(relay)) return nullptr;
  flow = inner.TakeFlow();
  return relay;
}

}  // namespace erelong::internal
