// The head of a chain, and how cancellation reaches it.
//
// A source holds the one cancellation flag of all the stages after it.
// Promises, timeouts, combinators, requests and coroutines are sources.
// Invariants:
//
//  1. The chain has one reference. A future holds it until the chain is ended;
//     whoever takes the chain's last outcome releases it, in LeaveChain().
//  2. So a source that has not published is alive.
//  3. Only the holder of a reference adds another.

#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_SOURCE_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_SOURCE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/futures/internal/chain/link.h"
#include "erelong/futures/internal/chain/outcome.h"

namespace erelong::internal {

class Cancellation;
struct Signal;

// `reason`, from a user, as an error.
inline absl::Status AsCancelReason(absl::Status reason) {
  return reason.ok() ? absl::CancelledError() : std::move(reason);
}

// A user's cancel hook. Run with an OK reason, it is only destroyed.
class CancelHook : public TaskNode {
 public:
  void Abandon(absl::Status /*why*/) noexcept final { Run(); }

  absl::Status reason;

 protected:
  ~CancelHook() = default;
};

// A stage in an executor's queue, which cancellation takes out of it.
class QueuedStage {
 public:
  // Called under the source's lock, so it may run no user code.
  virtual void Withdraw(Cancellation& cancellation) noexcept = 0;

 protected:
  ~QueuedStage() = default;
};

class Source : public Link {
 public:
  // The few kinds that are ever looked for, without RTTI.
  enum class Kind : uint8_t {
    kOther,
    kAfterCancel,  // Future::Cancel() made it.
    kCoroutine,
    kShield,
    kIndependent,  // Its work is no part of the calling request.
    kPatient,      // A timeout waits for its answer to cancellation.
  };

  // Facts about a chain, each set at most once.
  enum Note : uint32_t {
    kGaveUp = 1,     // Its outcome did not wait for some of its work.
    kJoined = 2,     // That work was cancelled by All() or one of its kind.
    kDetached = 4,   // No future is left of it.
    kEnlisted = 8,   // A promise that a request counts.
    kEndsTurn = 16,  // EndOfTurn() made it.
  };

  // What a coroutine or a timeout waits for. The pointers may dangle, so they
  // are only ever compared.
  struct Waiting {
    const Source* awaited = nullptr;
    // These two are for a coroutine.
    const Lender* lender = nullptr;
    std::source_location site = {};
  };

  Source() = default;
  explicit Source(Outcome ready) : Link(ready) {}
  ~Source() override {
    // Relaxed: the last Release() ordered every other access before this one.
    const uintptr_t slot = slot_.load(std::memory_order_relaxed);
    if (slot != 0) ReleaseSignal(slot);
  }

  virtual Kind kind() const { return Kind::kOther; }
  // For a dump, on any thread.
  virtual Waiting waiting() const { return {}; }

  // Relaxed, by invariant 3.
  void AddRef(uint32_t count = 1) {
    counts_.fetch_add(count * kReference, std::memory_order_relaxed);
  }

  // Acq_rel: every holder's use comes before the deletion. By invariant 3, the
  // last holder needs no write.
  void Release(uint32_t count = 1) noexcept {
    if (counts_.load(std::memory_order_acquire) / kReference == count ||
        counts_.fetch_sub(count * kReference, std::memory_order_acq_rel) /
                kReference ==
            count) {
      delete this;
    }
  }

  // Relaxed: notes travel with the outcome, or are only hints.
  uint32_t notes() const {
    return counts_.load(std::memory_order_relaxed) % kReference;
  }
  void AddNotes(uint32_t notes) {
    counts_.fetch_or(notes, std::memory_order_relaxed);
  }
  // Adds kDetached here, and up to `depth` sources further upstream.
  virtual void NoteDetached(int /*depth*/) { AddNotes(kDetached); }

  // Releases the reference of the chain that `flow` ends.
  static void ReleaseChain(Flow& flow) noexcept {
    Source* const source = std::exchange(flow.source, nullptr);
    // The promise's reference cannot go meanwhile, and promises add no more. So
    // if no third exists, nothing races with a plain store. Acquire and release
    // order it as in Release().
    const uint32_t counts = source->counts_.load(std::memory_order_acquire);
    if (flow.straight_from_promise && counts / kReference == 2) {
      source->counts_.store(counts - kReference, std::memory_order_release);
    } else {
      source->Release();
    }
  }

  // For a source with one producer: publishes, and runs the chain.
  void Complete(Outcome outcome) noexcept;

  // Acquire pairs with the release that stored the reason.
  bool cancelled() const {
    return (slot_.load(std::memory_order_acquire) & kCancelled) != 0;
  }

  // Whether a timeout, a race or a drop cancelled it, none of which waits.
  bool abandoned() const {
    return (slot_.load(std::memory_order_acquire) & kTags) ==
           (kCancelled | kAbandoned);
  }

  // Needs cancelled().
  const absl::Status& reason() const;

  // Marks this source and all upstream of it, then runs their hooks. Only the
  // first reason counts.
  void Cancel(absl::Status reason, bool abandons = false) noexcept;

  // Passes cancellation on to `inner`, while this chain waits for that one. The
  // caller attaches to `inner`'s chain afterwards.
  void Follow(Source* inner) noexcept {
    if (!TryPut(Tag(inner, kFollowing))) FollowOccupied(inner);
  }
  // Ends Follow(). Once it returns, no canceller can still reach `inner`.
  void Unfollow(Source* inner) noexcept { TakeBack(Tag(inner, kFollowing)); }

  // Has cancellation withdraw `stage`. False if it has come already.
  bool Watch(QueuedStage* stage) noexcept {
    return TryPut(Tag(stage, kQueued)) || PutOverHooks(Tag(stage, kQueued));
  }
  // Ends Watch(). False if `stage` was withdrawn.
  bool Unwatch(QueuedStage* stage) noexcept {
    return TakeBack(Tag(stage, kQueued));
  }

  // Only a source that consumes another chain is ever run.
  Continuation* Run(Flow& flow) noexcept override;

 protected:
  explicit Source(uint32_t references, uint32_t notes = 0)
      : counts_(references * kReference | notes) {}

  // Called once, when this source is marked, whether or not it has published.
  // It may run no user code: that goes through `cancellation`.
  virtual void Interrupt(Cancellation& /*cancellation*/) noexcept {}

  // False if the source is cancelled, or its chain has moved on. The caller
  // then keeps `hook`.
  bool PushHook(CancelHook* hook);
  void DropHooks() noexcept;

 private:
  friend class Cancellation;

  static constexpr uint32_t kReference = 32;

  static constexpr uintptr_t kTags = 7;
  static constexpr uintptr_t kCancelled = 1;
  static constexpr uintptr_t kAbandoned = 2;  // Only with kCancelled.
  static constexpr uintptr_t kFollowing = 2;
  static constexpr uintptr_t kQueued = 4;
  static constexpr uintptr_t kLocked = 6;

  // Every exchange of the slot is acq_rel: it publishes what it puts there, and
  // takes over what it finds.
  bool TryPut(uintptr_t what) noexcept {
    uintptr_t slot = 0;
    return slot_.compare_exchange_strong(slot, what, std::memory_order_acq_rel,
                                         std::memory_order_acquire);
  }
  bool TakeBack(uintptr_t what) noexcept {
    if (slot_.compare_exchange_strong(what, 0, std::memory_order_acq_rel,
                                      std::memory_order_acquire)) {
      return true;
    }
    if (what == kLocked) AwaitMark();
    return false;
  }

  static void ReleaseSignal(uintptr_t slot) noexcept;
  void AwaitMark() const noexcept;
  // These two need cancelled().
  const Signal& signal() const;
  bool IsSpreading() const;
  bool PutOverHooks(uintptr_t what) noexcept;
  void FollowOccupied(Source* inner) noexcept;
  void Mark(Cancellation& cancellation) noexcept;

  // A list of hooks, which may be empty; a Source, tagged kFollowing; a stage,
  // tagged kQueued; kLocked, while a canceller deals with either of those; or
  // for good a Signal, tagged kCancelled.
  Atomic<uintptr_t> slot_{0};
  // References, above the notes.
  Atomic<uint32_t> counts_{kReference};
};

struct SourceReleaser {
  void operator()(Source* source) const noexcept { source->Release(); }
};
using SourceRef = std::unique_ptr<Source, SourceReleaser>;

inline SourceRef NewRef(Source& source) {
  source.AddRef();
  return SourceRef(&source);
}

inline constexpr uint32_t kWorkLeftBehind = Source::kGaveUp | Source::kJoined;

// The one way in which an outcome leaves its chain for `heir`'s, which may be
// null. It takes along what `heir` could not ask later: whether an error is
// that of cancelled work, and those of `notes` that the chain has.
inline Outcome LeaveChain(Flow& flow, Source* heir,
                          uint32_t notes = kWorkLeftBehind) noexcept {
  if (!flow.outcome.ok() && flow.source->cancelled()) {
    flow.outcome.SetWhenUntaken(WhenUntaken::kKeepQuiet);
  }
  notes &= flow.source->notes();
  if (notes != 0 && heir != nullptr) [[unlikely]] {
    heir->AddNotes(notes);
  }
  Source::ReleaseChain(flow);
  flow.source = heir;
  return flow.outcome;
}

// For an outcome of work that cancellation does not reach: nobody may be left
// to take its error.
inline void ReportIfUntaken(Outcome outcome) {
  if (!outcome.ok()) outcome.SetWhenUntaken(WhenUntaken::kReport);
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_SOURCE_H_
