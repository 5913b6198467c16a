// A future without its type: the operations that all else is built on.

#ifndef ERELONG_FUTURES_INTERNAL_ANY_FUTURE_H_
#define ERELONG_FUTURES_INTERNAL_ANY_FUTURE_H_

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/internal/link.h"
#include "erelong/futures/internal/outcome.h"
#include "erelong/futures/internal/source.h"

namespace erelong::internal {

// The open end of a chain, in one word. It is passed in a register, so it has
// no destructor: its owner attaches to it, takes from it or drops it, once.
class Chain {
 public:
  Chain() = default;

  static Chain Of(Source* source) { return Chain(Tag<Link>(source)); }
  static Chain Of(Source* source, StageLink* last) {
    last->source = source;
    return Chain(Tag<Link>(last, kEndsInStage));
  }
  static Chain Ready(Outcome outcome) { return Of(new Source(outcome)); }
  static Chain Failed(absl::Status status) {
    return Ready(Outcome::Error(std::move(status)));
  }

  bool empty() const { return word_ == 0; }
  Link* tail() const { return Untag<Link>(word_); }
  Source* source() const {
    return ends_in_stage() ? static_cast<StageLink*>(tail())->source
                           : static_cast<Source*>(tail());
  }

  bool ready() const { return tail()->ready(); }

  // `next` runs with the outcome, on this thread if the chain is ready.
  void Attach(Continuation* next) const noexcept {
    if (!tail()->TryAttach(next)) RunReady(*this, next);
  }

  // Needs ready().
  Flow TakeFlow() const noexcept {
    const Flow flow = {tail()->outcome(), source()};
    if (ends_in_stage()) delete tail();
    return flow;
  }

  // Needs ready().
  Outcome Take() const noexcept {
    const Flow flow = TakeFlow();
    QuietIfCancelled(flow);
    flow.source->Release();
    return flow.outcome;
  }

  // Cancels the work, or reports an error that is there already.
  static void Drop(Chain chain) noexcept;

 private:
  static constexpr uintptr_t kEndsInStage = 1;

  explicit Chain(uintptr_t word) : word_(word) {}

  static void RunReady(Chain chain, Continuation* next) noexcept;

  bool ends_in_stage() const { return (word_ & kEndsInStage) != 0; }

  uintptr_t word_ = 0;
};

// Ends a chain, and reports its error unless it was cancelled. It has no state,
// so one serves every chain.
Continuation* Sink();

[[noreturn]] void DieOfConsumedFuture();
[[noreturn]] void DieOfEmptyPromise();

// Owns a chain.
class AnyFuture {
 public:
  AnyFuture() = default;
  explicit AnyFuture(Chain chain) : chain_(chain) {}
  AnyFuture(AnyFuture&& other) noexcept
      : chain_(std::exchange(other.chain_, {})) {}
  AnyFuture& operator=(AnyFuture&& other) noexcept {
    const AnyFuture old(std::exchange(chain_, std::exchange(other.chain_, {})));
    return *this;
  }
  ~AnyFuture() {
    if (valid()) Chain::Drop(chain_);
  }

  bool valid() const { return !chain_.empty(); }

  Chain get() const {
    if (!valid()) [[unlikely]] {
      DieOfConsumedFuture();
    }
    return chain_;
  }

  Chain release() {
    const Chain chain = get();
    chain_ = {};
    return chain;
  }

  void Cancel(absl::Status reason);
  Outcome BlockingTake();

 private:
  Chain chain_;
};

// A chain with the outcome of `chain`, whose cancellation does not reach it.
Chain Shielded(Chain chain);

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_ANY_FUTURE_H_
