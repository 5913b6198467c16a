// The threads of a pool, and which of them may run its tasks. Thread-safe.
//
// A pool has a seat for each thread that was asked for, and a thread takes
// tasks only while it has one. A thread that waits in a task hands its seat to
// a parked thread, or to a new one. When its task ends, it parks in its turn.
//
// A lone seat also keeps tasks from overlapping:
// 1. A thread that has waited goes on only once it has the seat again.
// 2. Refused tasks run in the seat. Whoever leaves it runs them first.

#ifndef ERELONG_EXECUTORS_INTERNAL_CREW_H_
#define ERELONG_EXECUTORS_INTERNAL_CREW_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "erelong/base/bell.h"
#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/executors/internal/blocking.h"
#include "erelong/executors/internal/task_node.h"

namespace erelong::internal {

class Crew {
 public:
  // One thread. Only that thread changes it.
  class alignas(kCacheLine) Member final : public WaitHost {
   public:
    Member(Crew& crew, int index) : crew_(crew), index_(index) {}

    int index() const { return index_; }

    // Whether the thread may take another task.
    bool may_go_on() const {
      // Relaxed: the crew's lock orders the hand-over itself.
      return seated_ && !crew_.seat_wanted_.load(std::memory_order_relaxed);
    }

    void CountTask() {
      // One writer, so no read-modify-write. Release pairs with the acquire in
      // Crew::executed().
      executed_.store(executed_.load(std::memory_order_relaxed) + 1,
                      std::memory_order_release);
    }

   private:
    friend class Crew;

    const ExecutorBackend* executor() const override { return &crew_.pool_; }
    absl::Status BeginWait() override { return crew_.GiveUpSeat(*this); }
    void EndWait() override { crew_.ReturnToSeat(*this); }

    Crew& crew_;
    const int index_;
    bool seated_ = true;
    Atomic<int64_t> executed_{0};
  };

  class Pool : public ExecutorBackend {
   public:
    // Runs tasks while `member.may_go_on()`, until the pool is closed and
    // empty.
    virtual void Work(Member& member) = 0;

    // Makes a Work() that waits for tasks notice seat_wanted().
    virtual void Nudge() = 0;
  };

  Crew(Pool& pool, int seats, int max_spares)
      : pool_(pool), seats_(seats), max_spares_(max_spares) {}

  // Starts a thread for each seat.
  absl::Status Start();

  // Whether a thread waits to have the lone seat back. Seq_cst, since this is
  // to IdleWorkers what a queued task is.
  bool seat_wanted() const { return seat_wanted_.load(); }

  // For a pool with a lone seat, which has closed.
  void RunRefused(TaskNode* task);

  bool HasCallingThread() const {
    return caller != nullptr && &caller->crew_ == this;
  }
  bool SeatsCallingThread() const {
    return HasCallingThread() && caller->seated_;
  }

  // Once the pool has closed, one of these is called, once. The threads end
  // when all their tasks have.
  void Join();
  void Detach();

  int64_t executed() const;
  int64_t size() const;

 private:
  // The calling thread, if it is in any crew.
  static inline constinit thread_local Member* caller = nullptr;

  void Serve(Member& member);
  absl::Status GiveUpSeat(Member& member);
  void ReturnToSeat(Member& member);

  absl::Status StartThread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);
  bool LeaveLoneSeat() ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);
  bool SeatAWaiter() ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);
  bool AwaitSeat() ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);

  Pool& pool_;
  const int seats_;
  const int max_spares_;
  Atomic<bool> seat_wanted_{false};  // `returning_` is not zero.

  alignas(kCacheLine) mutable SpinLock lock_;
  std::deque<Member> members_ ABSL_GUARDED_BY(lock_);
  // Their threads could not start.
  std::vector<Member*> unused_ ABSL_GUARDED_BY(lock_);
  // Neither joined nor detached.
  std::vector<Thread> threads_ ABSL_GUARDED_BY(lock_);
  bool detached_ ABSL_GUARDED_BY(lock_) = false;

  // Threads that have started, or are starting.
  int size_ ABSL_GUARDED_BY(lock_) = 0;
  // Less those that have been offered a seat.
  int parked_ ABSL_GUARDED_BY(lock_) = 0;
  int offers_ ABSL_GUARDED_BY(lock_) = 0;
  Bell parked_bell_;

  bool lone_seat_free_ ABSL_GUARDED_BY(lock_) = true;
  // Threads that wait for the lone seat.
  int returning_ ABSL_GUARDED_BY(lock_) = 0;
  // One of them is to take it.
  bool handed_back_ ABSL_GUARDED_BY(lock_) = false;
  Bell returning_bell_;
  TaskList refused_ ABSL_GUARDED_BY(lock_);
};

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_CREW_H_
