#include "erelong/futures/internal/request/scope_state.h"

#include <mutex>
#include <utility>

#include "erelong/base/context.h"
#include "erelong/futures/internal/chain/cancellation.h"
#include "erelong/futures/internal/request/waiting.h"

namespace erelong::internal {

std::shared_ptr<ScopeState> ScopeState::Make() {
  auto scope = std::make_shared<ScopeState>();
  scope->self_ = scope;
  for (Shard& shard : scope->shards_) shard.scope = scope.get();
  return scope;
}

void ScopeState::Cancel(absl::Status reason) {
  Cancellation cancellation(AsCancelReason(std::move(reason)),
                            /*abandons=*/false);
  for (Shard& shard : shards_) shard.Stop(cancellation, kDepth);
  cancellation.Deliver();
}

void ScopeState::Close() {
  for (Shard& shard : shards_) {
    if (shard.Close()) Retire();
  }
}

Future<void> ScopeState::Join() {
  Close();
  // No enclosing scope is to count this promise.
  const ScopedContext no_context(nullptr);
  const std::lock_guard lock(lock_);
  if (unretired_ == 0) return Ready();
  auto [promise, joined] = MakePromise<void>();
  joiners_.push_back(std::move(promise));
  return std::move(joined);
}

void ScopeState::ForEach(Roster::Visit visit) {
  for (Shard& shard : shards_) {
    shard.ForEach(kDepth, /*even_shielded=*/true, visit);
  }
}

std::string ScopeState::DumpWaiting() {
  WaitingStacks stacks;
  for (Shard& shard : shards_) stacks.AddRuns(shard);
  return stacks.ToString();
}

void ScopeState::Retire() {
  std::unique_lock lock(lock_);
  if (--unretired_ != 0) return;
  const std::shared_ptr<ScopeState> self = std::move(self_);
  const std::vector<Promise<void>> joiners = std::move(joiners_);
  lock.unlock();
  for (const Promise<void>& joiner : joiners) joiner.Set();
}

}  // namespace erelong::internal
