#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_NEW_SOURCE_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_NEW_SOURCE_H_

#include "erelong/futures/internal/chain/chain.h"
#include "erelong/futures/internal/chain/source.h"

namespace erelong::internal {

// Starts a new chain with the outcome of another, to which it passes its own
// cancellation on. A cancellation of that other does not reach its stages.
class NewSource : public Source {
 public:
  explicit NewSource(Kind kind) : kind_(kind) {}

  // Takes `work`, which is not immediate.
  Chain After(Chain work) {
    Follow(work.source());
    work.Attach(this);
    return Chain::Of(this);
  }

 private:
  // Called just before it publishes.
  virtual void OnArrival() {}

  Kind kind() const final { return kind_; }

  Continuation* Run(Flow& flow) noexcept final {
    Unfollow(flow.source);
    const Outcome outcome = LeaveChain(flow, this);
    OnArrival();
    return Publish(outcome);
  }

  Continuation* Waiter(Nanos& /*deadline*/) noexcept final { return next(); }
  Continuation* Commit(bool& /*refused*/) noexcept final { return next(); }

  const Kind kind_;
};

inline Chain BehindNewSource(Chain work,
                             Source::Kind kind = Source::Kind::kOther) {
  return work.immediate() ? work : (new NewSource(kind))->After(work);
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_NEW_SOURCE_H_
