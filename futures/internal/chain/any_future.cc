#include "erelong/futures/internal/chain/any_future.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/log/absl_log.h"
#include "absl/strings/str_cat.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/internal/blocking.h"
#include "erelong/executors/internal/latch.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/chain/site.h"
#include "erelong/futures/internal/request/lender.h"

namespace erelong::internal {
namespace {

class QuietSink final : public Continuation {
  Continuation* Run(Flow& flow) noexcept override {
    LeaveChain(flow, nullptr).Report();
    return nullptr;
  }
};

class LoudSink final : public Continuation {
  Continuation* Run(Flow& flow) noexcept override {
    const bool expected =
        flow.outcome.ok() || (flow.source->cancelled() &&
                              flow.source->reason() == flow.outcome.status());
    const Outcome outcome = LeaveChain(flow, nullptr);
    expected ? outcome.Discard() : ReportUnhandledError(outcome.TakeStatus());
    return nullptr;
  }
};

// Starts a new chain with the outcome of one that Future::Cancel() cancelled.
class AfterCancel final : public Source {
  Kind kind() const override { return Kind::kAfterCancel; }

  Continuation* Run(Flow& flow) noexcept override {
    return Publish(LeaveChain(flow, this));
  }
};

class BlockedThread final : public Continuation {
 public:
  Outcome Wait() {
    arrived_.Wait();
    return outcome_;
  }

 private:
  Continuation* Run(Flow& flow) noexcept override {
    outcome_ = LeaveChain(flow, nullptr);
    arrived_.Open();
    return nullptr;
  }

  Outcome outcome_;
  Latch arrived_;
};

}  // namespace

Continuation* Sink() {
  static constinit QuietSink sink;
  return &sink;
}

Continuation* HandlerSink() {
  static constinit LoudSink sink;
  return &sink;
}

void AnyFuture::Drop(Chain chain) noexcept {
  if (chain.immediate()) {
    const Outcome outcome = chain.Peek();
    // A value may own the next future of a long list.
    if (StackIsDeep()) return chain.Linked().Attach(Sink());
    const InlineFrame nested;
    return outcome.Report();
  }
  const bool ready = chain.ready();
  if (!ready) {
    static const absl::NoDestructor<absl::Status> dropped(
        absl::CancelledError("future dropped"));
    chain.source()->Cancel(*dropped, /*abandons=*/true);
  }
  if (Lender* lender = CurrentLender()) {
    if (!ready || (chain.source()->notes() & Source::kGaveUp) != 0) {
      lender->NoteDrop();
    }
  }
  chain.Attach(Sink());
}

void AnyFuture::Cancel(absl::Status reason) {
  if (get().ready()) return;
  if (!chain_.ends_in_stage() &&
      chain_.source()->kind() == Source::Kind::kAfterCancel) {
    return;
  }
  // The signal goes only upstream, so stages attached from now on must not see
  // it. This future is settled first, because a hook may use or destroy it.
  const SourceRef source = NewRef(*chain_.source());
  Source* after = new AfterCancel;
  std::exchange(chain_, Chain::Of(after)).Attach(after);
  source->Cancel(std::move(reason));
}

Outcome AnyFuture::BlockingTake() {
  AnyFuture future = std::move(*this);
  if (!future.get().ready()) RunDeferred();
  if (future.get().ready()) return future.release().Take();
  const BlockingSection section;
  if (!section.status().ok()) {
    absl::Status refusal =
        At(RunningSite(),
           {section.status().code(),
            absl::StrCat("BlockingGet(): ", section.status().message())});
    // A caller that ignores the result goes on as if the work had ended.
    ReportUnhandledError(refusal);
    return Outcome::Error(std::move(refusal));
  }
  if (SimulationHooks* simulation = thread_state.simulation) {
    absl::Status stuck =
        simulation->RunUntil([&] { return future.get().ready(); });
    if (!stuck.ok()) return Outcome::Error(std::move(stuck));
    return future.release().Take();
  }
  BlockedThread blocked;
  const Chain chain = future.release();
  return chain.tail()->TryAttach(&blocked) ? blocked.Wait() : chain.Take();
}

void DieOfConsumedFuture() {
  ABSL_LOG(FATAL) << "erelong: this future was already consumed, by a stage, a "
                     "combinator, BlockingGet() or a move";
}

void DieOfEmptyPromise() {
  ABSL_LOG(FATAL)
      << "erelong: this promise is empty: it was moved from, or did "
         "not come from MakePromise()";
}

}  // namespace erelong::internal
