// The state of a ResourcePool, without the type of its resources. Invariants:
//
//  1. A resource passes straight to the first waiter, so none is idle while any
//     waits.
//  2. Once Grow() has run, each waiter has a connect under way, or the pool is
//     at its size.
//  3. A resource counts towards the size until it has been destroyed.

#ifndef ERELONG_FUTURES_SYNC_INTERNAL_POOL_STATE_H_
#define ERELONG_FUTURES_SYNC_INTERNAL_POOL_STATE_H_

#include <cstdint>
#include <deque>
#include <limits>
#include <memory>
#include <mutex>
#include <source_location>

#include "absl/status/status.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/event.h"
#include "erelong/futures/sync/resource_pool_options.h"
#include "erelong/futures/sync/work_gate.h"
#include "erelong/futures/wait_queue.h"
#include "erelong/timers/deadline.h"
#include "erelong/timers/timer.h"

namespace erelong::sync_internal {

class PoolState;

// The base class of what holds one resource.
struct Slot {
  virtual ~Slot() = default;
  virtual bool Usable() noexcept = 0;

  std::shared_ptr<PoolState> pool;
  WorkGate::Ticket ticket;
  Deadline expiry;
};

using SlotPtr = std::unique_ptr<Slot>;

class PoolState : public std::enable_shared_from_this<PoolState> {
 public:
  PoolState(Executor executor, ResourcePoolOptions options,
            std::source_location site);
  virtual ~PoolState() = default;

  // Ends a lease. A slot that is not kept is destroyed.
  static void TakeBack(SlotPtr slot, bool keep) noexcept;

  void Close();
  Future<void> Join(std::source_location site) { return gate_.Join(site); }

  const absl::Status& status() const { return status_; }
  ResourcePoolStats stats();

 protected:
  using Lock = std::unique_lock<WaitRoom>;

  virtual Future<SlotPtr> Connect() = 0;

  // Each needs the lock and a waiter, and unlocks. After false, the caller
  // still has `slot`.
  virtual bool OfferToFirst(Lock& lock, SlotPtr& slot) = 0;
  virtual void FailFirst(Lock& lock, const absl::Status& error) = 0;

  // A usable idle resource, with the lock released, or null with the lock held.
  SlotPtr TakeIdle(Lock& lock);
  // Starts the connects that invariant 2 asks for.
  void Grow();

  // These need the lock.
  int64_t waiting() const { return room_.counts().waiting; }
  int64_t vacancies() const { return options_.max_size - alive_; }
  bool closed() const { return closed_; }

  static absl::Status ClosedError();
  WaitRoom& room() { return room_; }

 private:
  absl::Status Validate() const;
  const Timer& timer() const;
  template <typename Fn>
  void InBackground(const Fn& start);
  template <typename T>
  Future<T> UnlessClosed(Future<T> work);

  void StartConnect(WorkGate::Ticket for_call, WorkGate::Ticket for_slot);
  void Connected(SlotPtr slot);
  void ConnectFailed(const absl::Status& error);
  void Place(SlotPtr slot);
  void Destroy(Lock& lock, SlotPtr slot);
  void SweepAt(Deadline time);
  void Sweep();

  const Executor executor_;
  const ResourcePoolOptions options_;
  const std::source_location site_;
  WaitRoom room_;
  const absl::Status status_;
  // Counts the connects and the resources. It is open until after `closed_`.
  WorkGate gate_;
  Event closing_{{.max_waiting = std::numeric_limits<int64_t>::max()}};

  // The lock guards the rest.
  bool closed_ = false;
  bool sweeping_ = false;
  int64_t alive_ = 0;
  // The newest is last and is used first, so that spare ones expire.
  std::deque<SlotPtr> idle_;
  ResourcePoolStats counts_;
};

}  // namespace erelong::sync_internal

#endif  // ERELONG_FUTURES_SYNC_INTERNAL_POOL_STATE_H_
