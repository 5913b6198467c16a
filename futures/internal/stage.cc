#include "erelong/futures/internal/stage.h"

#include <utility>

#include "erelong/base/block_pool.h"
#include "erelong/futures/internal/membership.h"

namespace erelong::internal {
namespace {

// Ends an inner chain, and resumes the outer one at the stage that returned it.
// The stage keeps its function until then, which a coroutine lambda needs.
class Relay final : public Continuation, public Pooled {
 public:
  Relay(AnyStage* stage, Source* outer, Source& inner)
      : stage_(stage), outer_(outer), membership_(inner) {}

  Kind kind() const override { return Kind::kRelay; }

  // Whether Run() is sure to return a continuation, whatever the outcome.
  bool leads_on() const { return stage_->next() != nullptr; }

  Continuation* Run(Flow& flow) noexcept override {
    QuietIfCancelled(flow);
    outer_->Unfollow(flow);
    flow = {flow.outcome, outer_};
    Continuation* next = stage_->Finish(flow);
    delete this;
    return next;
  }

 private:
  AnyStage* const stage_;
  Source* const outer_;
  const Membership membership_;
};

}  // namespace

void YieldCancelReason(Flow& flow) noexcept {
  std::exchange(flow.outcome, Outcome::Error(flow.source->reason())).Discard();
}

Continuation* AnyStage::Flatten(Flow& flow, Chain inner) noexcept {
  if (inner.ready()) {
    flow.outcome = inner.Take();
    return Finish(flow);
  }
  // A tail call: the last stage of an inner chain steps out of it now, and
  // takes the place of the stage that waits for it. So a function that returns
  // its own next round piles nothing up.
  flow = {Outcome(), flow.source};
  for (Continuation* after = next(); after != nullptr &&
                                     after->kind() == Kind::kRelay &&
                                     static_cast<Relay*>(after)->leads_on();) {
    after = after->Run(flow);
    Redirect(after);
  }
  auto* relay = new Relay(this, flow.source, *inner.source());
  flow.source->Follow(inner.source());
  if (inner.tail()->TryAttach(relay)) return nullptr;
  flow = inner.TakeFlow();
  return relay;
}

}  // namespace erelong::internal
