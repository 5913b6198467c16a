#include "erelong/futures/internal/interop/suspension.h"

#include <atomic>
#include <utility>

#include "absl/log/absl_check.h"
#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
#include "erelong/base/platform.h"
#include "erelong/executors/default.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/futures/call.h"
#include "erelong/futures/internal/chain/dispatch.h"
#include "erelong/futures/internal/chain/link.h"

namespace erelong::internal {

// Ends the chain. Of the outcome and the destruction of the Suspension, the one
// that comes second deletes it.
class Suspension::Resumer final : public Continuation, public Pooled {
 public:
  explicit Resumer(std::coroutine_handle<> coroutine) : coroutine_(coroutine) {}
  ~Resumer() { outcome.Report(); }

  // Acq_rel: the first one's use comes before the deletion.
  bool ComesFirst() { return !came_.exchange(true, std::memory_order_acq_rel); }

  Outcome outcome;

 private:
  Continuation* Run(Flow& flow) noexcept override {
    outcome = LeaveChain(flow, nullptr);
    const std::coroutine_handle<> coroutine = coroutine_;
    if (ComesFirst()) {
      CallAndReport(coroutine);
    } else {
      delete this;
    }
    return nullptr;
  }

  const std::coroutine_handle<> coroutine_;
  Atomic<bool> came_{false};
};

Suspension::Suspension(AnyFuture future, std::optional<Executor> executor,
                       std::source_location site)
    : future_(std::move(future)), executor_(std::move(executor)), site_(site) {}

Suspension::Suspension(Suspension&& other) noexcept
    : Suspension(std::move(other.future_), std::move(other.executor_),
                 other.site_) {
  ABSL_DCHECK(other.resumer_ == nullptr);
}

Suspension::~Suspension() {
  if (resumer_ == nullptr) return;
  if (resumer_->ComesFirst()) {
    source_->Cancel(
        absl::CancelledError("the coroutine that awaited it was destroyed"),
        /*abandons=*/true);
  } else {
    delete resumer_;
  }
}

void Suspension::Begin(std::coroutine_handle<> coroutine) {
  Executor executor = executor_ ? *std::move(executor_) : CurrentExecutor();
  if (!executor_ && executor == Inline()) executor = DefaultExecutor();
  const Chain chain = future_.release().Linked();
  source_ = NewRef(*chain.source());
  resumer_ = new Resumer(coroutine);
  AttachOn(chain, resumer_, std::move(executor), {.last = true, .site = site_});
}

Outcome Suspension::Take() {
  return resumer_ != nullptr ? std::exchange(resumer_->outcome, {})
                             : future_.release().Take();
}

}  // namespace erelong::internal
