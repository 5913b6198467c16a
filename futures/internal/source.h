// The head of a chain, and how cancellation reaches it.
//
// A source holds the one cancellation flag of all the stages after it.
// Promises, timeouts, combinators and coroutines are sources. Invariants:
//
//  1. The chain has one reference. A future holds it until the chain is ended;
//     whoever takes the chain's last outcome releases it.
//  2. So a source that has not published is alive.
//  3. Only the holder of a reference adds another.

#ifndef ERELONG_FUTURES_INTERNAL_SOURCE_H_
#define ERELONG_FUTURES_INTERNAL_SOURCE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/futures/internal/link.h"
#include "erelong/futures/internal/outcome.h"

namespace erelong::internal {

class Cancellation;

// A user's cancel hook. Run with an OK reason, it is only destroyed.
class CancelHook : public TaskNode {
 public:
  void Abandon(absl::Status /*why*/) noexcept final { Run(); }

  absl::Status reason;

 protected:
  ~CancelHook() = default;
};

class Source : public Link {
 public:
  Source() = default;
  explicit Source(Outcome ready) : Link(ready) {}
  ~Source() override {
    // Relaxed: the last Release() ordered every other access before this one.
    const uintptr_t slot = slot_.load(std::memory_order_relaxed);
    if (slot != 0) DeleteSignal(slot);
  }

  // Relaxed, by invariant 3.
  void AddRef() { references_.fetch_add(1, std::memory_order_relaxed); }

  // Acq_rel: every holder's use comes before the deletion. By invariant 3, the
  // last holder needs no write.
  void Release(uint32_t count = 1) noexcept {
    if (references_.load(std::memory_order_acquire) == count ||
        references_.fetch_sub(count, std::memory_order_acq_rel) == count) {
      delete this;
    }
  }

  // Releases the reference of the chain that `flow` ends.
  static void ReleaseChain(const Flow& flow) noexcept {
    // The promise's reference cannot go meanwhile, and promises add no more. So
    // if no third exists, nothing races with a plain store. Acquire and release
    // order it as in Release().
    Atomic<uint32_t>& references = flow.source->references_;
    if (flow.straight_from_promise &&
        references.load(std::memory_order_acquire) == 2) {
      references.store(1, std::memory_order_release);
    } else {
      flow.source->Release();
    }
  }

  // For a source with one producer: publishes, and runs the chain.
  void Complete(Outcome outcome) noexcept;

  // Acquire pairs with the release that stored the reason.
  bool cancelled() const {
    return (slot_.load(std::memory_order_acquire) & kCancelled) != 0;
  }

  // Needs cancelled().
  const absl::Status& reason() const;

  // Marks this source and all upstream of it, then runs their hooks. Only the
  // first reason counts.
  void Cancel(absl::Status reason) noexcept;

  // Passes cancellation on to `inner`, while this chain waits for that one. The
  // caller attaches to `inner`'s chain afterwards.
  void Follow(Source* inner) noexcept {
    uintptr_t slot = 0;
    // Release: a canceller sees `inner` whole.
    if (!slot_.compare_exchange_strong(slot, Tag(inner, kFollowing),
                                       std::memory_order_acq_rel,
                                       std::memory_order_acquire)) {
      FollowOccupied(inner);
    }
  }

  // Ends Follow(), and releases the reference of the inner chain.
  void Unfollow(const Flow& inner) noexcept {
    uintptr_t slot = Tag(inner.source, kFollowing);
    // Acquire: a failure reads the canceller's signal.
    if (slot_.compare_exchange_strong(slot, 0, std::memory_order_acq_rel,
                                      std::memory_order_acquire)) {
      return ReleaseChain(inner);
    }
    UnfollowCancelled(inner.source);
  }

  // Only a source that consumes another chain is ever run.
  Continuation* Run(Flow& flow) noexcept override;

 protected:
  explicit Source(uint32_t references) : references_(references) {}

  // Called once, when this source is marked, whether or not it has published.
  // It may run no user code: that goes through `cancellation`.
  virtual void Interrupt(Cancellation& /*cancellation*/) noexcept {}

  // False if the source is cancelled, or its chain has moved on to follow
  // another. The caller then keeps `hook`.
  bool PushHook(CancelHook* hook);
  void DropHooks() noexcept;

 private:
  friend class Cancellation;
  struct Signal;

  static constexpr uintptr_t kCancelled = 1;
  static constexpr uintptr_t kFollowing = 2;

  static void DeleteSignal(uintptr_t slot) noexcept;
  void Mark(Cancellation& cancellation) noexcept;
  void FollowOccupied(Source* inner) noexcept;
  void UnfollowCancelled(Source* inner) noexcept;

  // A list of hooks, which may be empty; or a Source, tagged kFollowing; or for
  // good a Signal, tagged kCancelled.
  Atomic<uintptr_t> slot_{0};
  Atomic<uint32_t> references_{1};
};

struct SourceReleaser {
  void operator()(Source* source) const noexcept { source->Release(); }
};
using SourceRef = std::unique_ptr<Source, SourceReleaser>;

inline SourceRef NewRef(Source& source) {
  source.AddRef();
  return SourceRef(&source);
}

// Call as an outcome leaves its chain for another, which cannot ask the first
// whether it was cancelled.
inline void QuietIfCancelled(const Flow& flow) {
  if (!flow.outcome.ok() && flow.source->cancelled()) {
    flow.outcome.ChooseReporting(Reporting::kNever);
  }
}

// A chain's reference to its source, when two parties race: one cancels the
// chain, and one receives its outcome. The second to leave releases it.
class Upstream {
 public:
  explicit Upstream(Source* source = nullptr) : word_(Tag(source)) {}

  // Relaxed: the pointer is set before either party can see this object.
  Source* get() const {
    return Untag<Source>(word_.load(std::memory_order_relaxed));
  }
  void set(Source* source) {
    word_.store(Tag(source), std::memory_order_relaxed);
  }

  // True for the second party. Acq_rel: the first one's use of the source comes
  // before its release.
  bool Leave() noexcept {
    const uintptr_t word = word_.fetch_add(1, std::memory_order_acq_rel);
    if ((word & 1) == 0) return false;
    Untag<Source>(word)->Release();
    return true;
  }

 private:
  Atomic<uintptr_t> word_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_SOURCE_H_
