#include "erelong/futures/internal/combining/share_state.h"

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/log/absl_log.h"
#include "absl/status/status.h"
#include "erelong/base/intrusive_list.h"
#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/executors/internal/guard.h"
#include "erelong/futures/internal/chain/cancellation.h"
#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/chain/source.h"
#include "erelong/futures/internal/request/request.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {
namespace {

class Consumer final : public Source, public ListNode {
 public:
  explicit Consumer(std::weak_ptr<ShareState> state)
      : state_(std::move(state)) {}

  void Finish(Outcome outcome) {
    member.Leave();
    Complete(outcome);
  }

  Member member;

 private:
  void Interrupt(Cancellation& cancellation) noexcept override;

  // Weak, so that a consumer which has its copy does not keep the original.
  const std::weak_ptr<ShareState> state_;
};

}  // namespace

// Owned by the handle, and by itself until the outcome arrives.
class ShareState final : public Continuation,
                         public std::enable_shared_from_this<ShareState> {
 public:
  explicit ShareState(CopyOutcome copy) : copy_(copy) {}
  ~ShareState() {
    // Relaxed: the last owner comes after all others.
    if (copied_.load(std::memory_order_relaxed)) {
      outcome_.TakeStatus().IgnoreError();
    } else {
      outcome_.Report();
    }
  }

  void Start(Chain chain) {
    self_ = shared_from_this();
    chain = chain.Linked();
    producer_ = chain.source();
    chain.Attach(this);
  }

  // Acquire pairs with the release in Run(), after which the outcome is fixed.
  bool ready() const { return ready_.load(std::memory_order_acquire); }

  Chain NewConsumer() {
    if (!ready()) {
      auto consumer = std::make_unique<Consumer>(weak_from_this());
      // Listed before it can complete, and cancelled once it is waiting.
      Request* request = CurrentRequest();
      consumer->member.Describe(Role::kShared);
      if (request != nullptr) consumer->member.Enlist(*request, nullptr);
      std::unique_lock lock(lock_);
      if (!ready()) {
        waiting_.PushBack(*consumer);
        lock.unlock();
        if (request != nullptr) request->Reach(consumer->member, *consumer);
        return Chain::Of(consumer.release());
      }
    }
    return Chain::Ready(Copy());
  }

  void RemoveConsumer(Consumer& consumer, Cancellation& cancellation) {
    const std::lock_guard lock(lock_);
    if (ready()) return;
    consumer.Unlink();
    consumer.AddNotes(Source::kGaveUp);
    cancellation.Later(
        NewTask([&consumer, error = Outcome::Error(cancellation.reason())] {
          consumer.Finish(error);
        }));
    CancelIfUnwanted(cancellation);
  }

  void RemoveHandle() {
    if (ready()) return;
    Cancellation cancellation(absl::CancelledError("share dropped"),
                              /*abandons=*/true);
    {
      const std::lock_guard lock(lock_);
      has_handle_ = false;
      if (!ready()) CancelIfUnwanted(cancellation);
    }
    cancellation.Deliver();
  }

  Continuation* Run(Flow& flow) noexcept override {
    const std::shared_ptr<ShareState> self = std::move(self_);
    outcome_ = flow.outcome.ok() ? flow.outcome.Accept() : flow.outcome;
    flow.outcome = outcome_;
    {
      // The producer stays until no canceller can still take it for pending.
      const std::lock_guard lock(lock_);
      LeaveChain(flow, nullptr);
      ready_.store(true, std::memory_order_release);
    }
    // Nobody else touches the list now.
    while (!waiting_.empty()) waiting_.PopFront().Finish(Copy());
    return nullptr;
  }

 private:
  Outcome Copy() {
    if (outcome_.ok()) {
      return Guard([this] { return copy_(outcome_); }, Outcome::Error);
    }
    copied_.store(true, std::memory_order_relaxed);
    return outcome_.CopyError();
  }

  // Needs the lock, and !ready(), which keeps the producer alive.
  void CancelIfUnwanted(Cancellation& cancellation) {
    if (!has_handle_ && waiting_.empty()) cancellation.Add(*producer_);
  }

  const CopyOutcome copy_;
  std::shared_ptr<ShareState> self_;
  Source* producer_ = nullptr;
  Outcome outcome_;
  Atomic<bool> ready_{false};
  // Whether a consumer has the error, and so the duty to report it.
  Atomic<bool> copied_{false};

  SpinLock lock_;
  IntrusiveList<Consumer> waiting_;
  bool has_handle_ = true;
};

void Consumer::Interrupt(Cancellation& cancellation) noexcept {
  std::shared_ptr<ShareState> state = state_.lock();
  if (state == nullptr) return;
  state->RemoveConsumer(*this, cancellation);
  // This may be the last owner, and the value's destructor is user code.
  cancellation.Later(NewTask([state = std::move(state)] {}));
}

ShareHandle::ShareHandle(Chain chain, CopyOutcome copy)
    : state_(std::make_shared<ShareState>(copy)) {
  state_->Start(chain);
}

ShareHandle::~ShareHandle() { state_->RemoveHandle(); }

Chain ShareHandle::NewConsumer() const { return state_->NewConsumer(); }

bool ShareHandle::ready() const { return state_->ready(); }

void DieOfEmptyShare() {
  ABSL_LOG(FATAL) << "erelong: this SharedFuture is empty: it was moved from, "
                     "or did not come from Share()";
}

}  // namespace erelong::internal
