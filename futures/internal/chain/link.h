// The pieces of a chain. A chain is a Source, which produces an outcome, then
// any number of stages, then a continuation that ends it:
//
//   Source --> Stage --> Stage --> ... --> Finally, Detach, co_await, Within
//
// Sources and stages are Links. A link is where its outcome meets the next
// continuation, in one atomic word. Whoever comes second carries on:
//
//                 TryAttach                   Publish
//               +-----------> continuation -----------+
//       empty --+                                     +--> continuation runs
//               +-----------> outcome ----------------+
//                 Publish                    TryAttach

#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_LINK_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_LINK_H_

#include <atomic>
#include <cstdint>

#include "erelong/base/block_pool.h"
#include "erelong/base/context.h"
#include "erelong/base/platform.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/chain/outcome.h"

namespace erelong::internal {

class KeptFunctions;
class Source;

// What travels down a chain. It owns the outcome, and the chain's reference to
// its source, which stages ask about cancellation.
struct Flow {
  Outcome outcome;
  Source* source;  // Null once the outcome has left the chain.
  // The caller is the source's Promise::Set(), and nothing else has run since:
  // so nobody can know of the outcome, and that promise is still alive.
  bool straight_from_promise = false;
};

class Continuation {
 public:
  // Called once. Either leaves a flow in `flow` and returns the continuation to
  // run with it, or takes charge of it and returns null.
  virtual Continuation* Run(Flow& flow) noexcept = 0;

  // The rest is asked by the one producer that this waits for, before it
  // publishes. Each returns the next continuation to ask, or null.

  // Who waits for this in turn, unless this can complete without its producer.
  // A timeout, which can, brings `deadline` forward to its own.
  virtual Continuation* Waiter(Nanos& /*deadline*/) noexcept { return nullptr; }

  // Binds this to pass the coming value on, or sets `refused` if it has given
  // up already. It runs no user code.
  virtual Continuation* Commit(bool& /*refused*/) noexcept { return nullptr; }

  // For a tail call. If this only hands an inner chain's outcome to an outer
  // one, it moves `flow` to that chain now, and leaves its function to `kept`.
  virtual Continuation* StepAside(Flow& /*flow*/,
                                  KeptFunctions& /*kept*/) noexcept {
    return nullptr;
  }

 protected:
  ~Continuation() = default;
};

// Asks Commit() of `first`, which may be null, and of all that it leads to.
// False if one refuses.
inline bool CommitFrom(Continuation* first) {
  bool refused = false;
  while (first != nullptr) first = first->Commit(refused);
  return !refused;
}

class Link : public Continuation, public Pooled {
 public:
  Link() = default;
  explicit Link(Outcome ready) : state_(ready.word()) {}
  virtual ~Link() = default;

  // Acquire, here and below, pairs with the other side's release: a reader sees
  // the value or the continuation whole.
  bool ready() const {
    return (state_.load(std::memory_order_acquire) & Outcome::kMark) != 0;
  }

  // For the consumer, once it has seen that the link is ready. Relaxed: that
  // sighting acquired.
  Outcome outcome() const {
    return Outcome::FromWord(state_.load(std::memory_order_relaxed));
  }

  // For the consumer. False if the outcome is there already.
  bool TryAttach(Continuation* next) {
    uintptr_t state = state_.load(std::memory_order_acquire);
    while ((state & Outcome::kMark) == 0) {
      if (state_.compare_exchange_weak(state, state | Tag(next),
                                       std::memory_order_acq_rel,
                                       std::memory_order_acquire)) {
        return true;
      }
    }
    return false;
  }

  // For the one producer. Returns the continuation, which the caller must run
  // with `outcome`. Null means that the outcome waits here, and that the
  // consumer may already have freed this link.
  Continuation* Publish(Outcome outcome) {
    uintptr_t state = state_.load(std::memory_order_acquire);
    if (state == 0) {
      state_.compare_exchange_strong(state, outcome.word(),
                                     std::memory_order_acq_rel,
                                     std::memory_order_acquire);
    }
    return Untag<Continuation>(state);
  }

  // For the one producer, before it publishes. Null if none is attached yet.
  Continuation* next() const {
    return Untag<Continuation>(state_.load(std::memory_order_acquire));
  }

  // Replaces next(), which is not null. Relaxed: the consumer is done with the
  // word, and the producer's side orders its own hand-overs.
  void Redirect(Continuation* next) {
    state_.store(Tag(next), std::memory_order_relaxed);
  }

 protected:
  Atomic<uintptr_t> state_{0};
};

// A link that is not a source.
class StageLink : public Link {
 public:
  // Only for the future that ends here, which so needs to be just one word.
  Source* source = nullptr;
};

void DeferChain(Continuation* next, Outcome outcome, Source* source) noexcept;

// Runs continuations in a loop, so that a chain's length costs no stack.
inline void RunChain(Continuation* next, Flow flow) noexcept {
  if (StackIsDeep()) [[unlikely]] {
    return DeferChain(next, flow.outcome, flow.source);
  }
  const InlineFrame nested;
  Frame frame;
  frame.source = &flow.source;
  const ScopedContext scoped(&frame);
  do {
    next = next->Run(flow);
    flow.straight_from_promise = false;
  } while (next != nullptr);
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_LINK_H_
