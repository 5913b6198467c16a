#include "erelong/futures/internal/request/enclosing_requests.h"

#include "absl/status/status.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/futures/internal/chain/cancellation.h"

namespace erelong::internal {

Chain JoiningRequest::Start(Chain work) {
  return Request::Start(work.Linked());
}

Continuation* JoiningRequest::Run(Flow& flow) noexcept {
  ForgetWork();
  // The notes pass on, since this does not wait for WithoutContext()'s work.
  outcome_ = LeaveChain(flow, this);
  flow.source = nullptr;
  if (!outcome_.ok()) {
    Cancellation cancellation(
        absl::CancelledError("the function of WithScope() failed"),
        /*abandons=*/false);
    Stop(cancellation);
    cancellation.Deliver();
  }
  call_.Leave();
  return nullptr;
}

Continuation* JoiningRequest::Commit(bool& /*refused*/) noexcept {
  return nullptr;
}

Continuation* JoiningRequest::StepAside(Flow& /*flow*/,
                                        KeptFunctions& /*kept*/) noexcept {
  return nullptr;
}

void JoiningRequest::Interrupt(Cancellation& cancellation) noexcept {
  Stop(cancellation);
}

void JoiningRequest::Drained(bool /*idle*/, bool empty) noexcept {
  if (!empty) return;
  // Through the trampoline, since this may end the one that encloses it.
  RunInline(NewTask([this] {
    DestroyFunction();
    Request::Drained(/*idle=*/true, /*empty=*/true);
    // The chain's reference is still there, since nothing is published.
    Complete(outcome_);
  }));
}

Chain KeepingRequest::Start(Chain work) {
  if (!work.immediate()) return Request::Start(work);
  Outlive();
  if (Begin()) Done();
  Release();
  return work;
}

Continuation* KeepingRequest::Run(Flow& flow) noexcept {
  ForgetWork();
  const Outcome outcome = LeaveChain(flow, this);
  if (Begin()) Done();
  return Publish(outcome);
}

Continuation* KeepingRequest::StepAside(Flow& /*flow*/,
                                        KeptFunctions& /*kept*/) noexcept {
  return nullptr;
}

void KeepingRequest::Look() noexcept {
  ForEach(/*even_shielded=*/false, [this](Member& member) {
    if (member.cancelled()) WaitFor(member);
  });
}

void KeepingRequest::Done() noexcept {
  Retire();
  EndCall();
}

}  // namespace erelong::internal
