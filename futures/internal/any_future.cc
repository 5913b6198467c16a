#include "erelong/futures/internal/any_future.h"

#include <atomic>
#include <cstdint>
#include <utility>

#include "absl/log/absl_log.h"
#include "absl/strings/str_cat.h"
#include "erelong/base/platform.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/internal/blocking.h"
#include "erelong/executors/internal/trampoline.h"

namespace erelong::internal {
namespace {

class SinkContinuation final : public Continuation {
 public:
  Continuation* Run(Flow& flow) noexcept override {
    if (flow.source->cancelled()) {
      flow.outcome.Discard();
    } else {
      flow.outcome.Report();
    }
    flow.source->Release();
    return nullptr;
  }
};

// Starts a new chain with the outcome of another. No cancellation crosses it.
class Barrier : public Source {
 public:
  Continuation* Run(Flow& flow) noexcept override {
    QuietIfCancelled(flow);
    // Whether or not this is cancelled yet: it may be at any moment.
    if (!flow.outcome.ok()) flow.outcome.ChooseReporting(Reporting::kAlways);
    std::exchange(flow.source, this)->Release();
    return Publish(flow.outcome);
  }
};

class AfterCancel final : public Barrier {
 public:
  Kind kind() const override { return Kind::kAfterCancel; }
};

class Waiter final : public Continuation {
 public:
  Continuation* Run(Flow& flow) noexcept override {
    outcome_ = flow.outcome;
    flow.source->Release();
    Atomic<uint32_t>* done = &done_;
    // Release publishes the outcome, and lets the waiter destroy this object.
    done->store(1, std::memory_order_release);
    Wake(done);
    return nullptr;
  }

  Outcome Wait() {
    while (done_.load(std::memory_order_acquire) == 0) WaitWhile(done_, 0);
    return outcome_;
  }

 private:
  Outcome outcome_;
  Atomic<uint32_t> done_{0};
};

}  // namespace

Continuation* Sink() {
  static constinit SinkContinuation sink;
  return &sink;
}

void Chain::RunReady(Chain chain, Continuation* next) noexcept {
  RunChain(next, chain.TakeFlow());
}

void Chain::Drop(Chain chain) noexcept {
  if (!chain.ready()) {
    chain.source()->Cancel(absl::CancelledError("future dropped"));
  }
  chain.Attach(Sink());
}

Chain Shielded(Chain chain) {
  if (chain.ready()) return chain;
  auto* barrier = new Barrier;
  chain.Attach(barrier);
  return Chain::Of(barrier);
}

void AnyFuture::Cancel(absl::Status reason) {
  if (get().ready()) return;
  if (chain_.tail()->kind() == Continuation::Kind::kAfterCancel) return;
  // The signal goes only upstream, so stages attached from now on must not see
  // it. This future is settled first, because a hook may use or destroy it.
  const SourceRef source = NewRef(*chain_.source());
  auto* barrier = new AfterCancel;
  std::exchange(chain_, Chain::Of(barrier)).Attach(barrier);
  source->Cancel(std::move(reason));
}

Outcome AnyFuture::BlockingTake() {
  AnyFuture future = std::move(*this);
  if (!future.get().ready()) RunDeferred();
  if (future.get().ready()) return future.release().Take();
  const BlockingSection section;
  if (!section.status().ok()) {
    absl::Status refusal(
        section.status().code(),
        absl::StrCat("BlockingGet(): ", section.status().message()));
    // A caller that ignores the result goes on as if the work had ended.
    ReportUnhandledError(refusal);
    return Outcome::Error(std::move(refusal));
  }
  if (World* world = thread_state.world) {
    absl::Status stuck = world->RunUntil([&] { return future.get().ready(); });
    if (!stuck.ok()) return Outcome::Error(std::move(stuck));
    return future.release().Take();
  }
  Waiter waiter;
  const Chain chain = future.release();
  return chain.tail()->TryAttach(&waiter) ? waiter.Wait() : chain.Take();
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
