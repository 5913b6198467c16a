#include "erelong/futures/internal/chain/wait_node.h"

#include <array>
#include <cstddef>
#include <mutex>

#include "erelong/executors/internal/task_node.h"
#include "erelong/futures/internal/chain/cancellation.h"

namespace erelong::internal {
namespace {

// A line is not destroyed while its anchor is held. So a canceller can reach
// the line, although a wait does not pay for a reference to it.
SpinLock& AnchorOf(const WaitLine* line) {
  struct alignas(kCacheLine) Anchor {
    SpinLock lock;
  };
  constexpr size_t kAnchors = 61;  // A prime, for addresses of any stride.
  static constinit std::array<Anchor, kAnchors> anchors;
  return anchors[Tag(line) % kAnchors].lock;
}

}  // namespace

WaitLine::~WaitLine() { const std::lock_guard anchored(AnchorOf(this)); }

void WaitNode::Enlist(Request& request, std::source_location site) {
  member_.Describe(Role::kPromise);
  member_.Enlist(request, this, Member::kProducer, site);
  recording_.Begin(&request, [site] {
    return StageRecorder::Wait{.role = Role::kPromise, .site = site};
  });
}

void WaitNode::LetGoAndAnswer(Outcome outcome) noexcept {
  observer_.reset();
  recording_.End(member_);
  Continuation* consumer = next();
  if (consumer != nullptr) {
    member_.Leave();
  } else {
    // One who sees the request's work end must find the future ready.
    const SourceRef self = NewRef(*this);
    consumer = Publish(outcome);
    member_.Leave();
  }
  if (consumer != nullptr) RunChain(consumer, {outcome, this});
}

void WaitNode::Interrupt(Cancellation& cancellation) noexcept {
  if (Withdraw()) cancellation.Later(NewTask([this] { GiveUp(); }));
}

bool WaitNode::Withdraw() noexcept {
  WaitLine* const own = line();
  if (own == nullptr) return false;
  const std::lock_guard anchored(AnchorOf(own));
  if (line() == nullptr) return false;
  const std::lock_guard lock(own->lock);
  if (!linked()) return false;
  ++own->gave_up;
  Leave();
  return true;
}

void WaitNode::GiveUp() noexcept {
  if (observer_ != nullptr) observer_->OnGaveUp();
  Answer(Outcome::Error(reason()));
}

}  // namespace erelong::internal
