#include "erelong/futures/internal/request/scope_state.h"

#include <forward_list>
#include <mutex>
#include <utility>

#include "erelong/base/context.h"
#include "erelong/futures/internal/chain/cancellation.h"
#include "erelong/futures/internal/request/request.h"
#include "erelong/futures/internal/request/waiting.h"

namespace erelong::internal {

std::shared_ptr<ScopeState> ScopeState::Make() {
  auto scope = std::make_shared<ScopeState>();
  scope->self_ = scope;
  for (Shard& shard : scope->shards_) shard.scope = scope.get();
  return scope;
}

void ScopeState::Shard::Refuse(const absl::Status& reason) {
  const std::lock_guard lock(lock_);
  StopOwn(reason);
}

void ScopeState::Shard::ForEachRun(absl::FunctionRef<void(Request&)> visit) {
  // A list, since it grows under the lock.
  std::forward_list<SourceRef> runs;
  Scan([&](Member& run) { runs.push_front(NewRef(*run.source)); }, [] {});
  for (const SourceRef& run : runs) visit(static_cast<Request&>(*run));
}

void ScopeState::Cancel(absl::Status reason) {
  Cancellation cancellation(AsCancelReason(std::move(reason)),
                            /*abandons=*/false);
  for (Shard& shard : shards_) {
    shard.Refuse(cancellation.reason());
    // The run itself goes on to its consumer, which is outside the scope.
    shard.ForEachRun([&](Request& run) { run.Stop(cancellation); });
  }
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
    shard.ForEachRun(
        [&](Request& run) { run.ForEach(/*even_shielded=*/true, visit); });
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
