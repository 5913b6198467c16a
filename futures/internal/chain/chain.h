#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_CHAIN_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_CHAIN_H_

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/internal/chain/link.h"
#include "erelong/futures/internal/chain/outcome.h"
#include "erelong/futures/internal/chain/source.h"

namespace erelong::internal {

// The open end of a chain, in one word. It is passed in a register, so it has
// no destructor: its owner attaches to it, takes from it or drops it, once.
//
// A chain that was born ready is *immediate*: the word is the outcome, and
// nothing is allocated. Only the first group of methods works on one.
class Chain {
 public:
  Chain() = default;

  static Chain Of(Source* source) { return Chain(Tag<Link>(source)); }
  static Chain Of(Source* source, StageLink* last) {
    last->source = source;
    return Chain(Tag<Link>(last, kEndsInStage));
  }
  static Chain Ready(Outcome outcome) { return Chain(outcome.word()); }
  static Chain Failed(absl::Status status) {
    return Ready(Outcome::Error(std::move(status)));
  }

  bool empty() const { return word_ == 0; }
  bool immediate() const { return (word_ & Outcome::kMark) != 0; }
  bool ready() const { return immediate() || tail()->ready(); }

  // The same chain, with a source.
  Chain Linked() const { return immediate() ? Of(new Source(Peek())) : *this; }

  // Needs ready().
  Outcome Peek() const {
    return immediate() ? Outcome::FromWord(word_) : tail()->outcome();
  }

  // Needs ready(). `heir` is as for LeaveChain().
  Outcome Take(Source* heir = nullptr) const noexcept {
    if (immediate()) return Peek();
    Flow flow = TakeFlow();
    return LeaveChain(flow, heir);
  }

  // These need a chain that is not immediate.

  bool ends_in_stage() const { return (word_ & kEndsInStage) != 0; }
  Link* tail() const { return Untag<Link>(word_); }
  Source* source() const {
    return ends_in_stage() ? static_cast<StageLink*>(tail())->source
                           : static_cast<Source*>(tail());
  }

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

 private:
  static constexpr uintptr_t kEndsInStage = 2;

  explicit Chain(uintptr_t word) : word_(word) {}

  // Out of line, so that attaching needs no stack frame.
  [[gnu::noinline]] static void RunReady(Chain chain,
                                         Continuation* next) noexcept {
    RunChain(next, chain.TakeFlow());
  }

  uintptr_t word_ = 0;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_CHAIN_H_
