// The runs of a Scope, in shards, so that threads do not contend. It owns
// itself until it is closed and they have all ended, so a run needs no
// reference to it.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_SCOPE_STATE_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_SCOPE_STATE_H_

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/base/thread_state.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {

class ScopeState {
 public:
  static std::shared_ptr<ScopeState> Make();

  Roster& OwnShard() { return shards_[RoamingNumber() % kShards]; }

  // The caller of these holds a pointer, since they run user code.
  void Cancel(absl::Status reason);
  void Close();
  Future<void> Join();

  // Visits all the work, under locks.
  void ForEach(Roster::Visit visit);

  // See Scope::DumpWaiting().
  std::string DumpWaiting();

 private:
  static constexpr size_t kShards = 16;

  struct alignas(kCacheLine) Shard final : Roster {
    void Drained(bool /*idle*/, bool empty) noexcept override {
      if (empty) scope->Retire();
    }

    // From now on, a run that enters is refused with `reason`.
    void Refuse(const absl::Status& reason);
    // Visits the runs that are here now, the oldest first, without the lock.
    void ForEachRun(absl::FunctionRef<void(Request&)> visit);

    ScopeState* scope = nullptr;
  };

  // Once for each shard, when it is closed and has no run.
  void Retire();

  std::array<Shard, kShards> shards_;
  SpinLock lock_;  // Guards the rest.
  size_t unretired_ = kShards;
  std::vector<Promise<void>> joiners_;
  std::shared_ptr<ScopeState> self_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_SCOPE_STATE_H_
