// The threads of a timer. They know nothing of wheels. Thread-safe.
//
//            +---- is blocked for `grace`, and its task returns ----+
//            v                                                      |
//   start -> spare -- the post is vacant -> watcher -- takes over -> leader
//
// The leader sleeps until the next event, polls for tasks and runs them. The
// watcher takes its place, and the rest of its batch, once that batch has run
// for `grace`. It looks a little earlier too, and takes over only from a task
// that it sees both times: to overtake a short one would break the order of
// deadlines. A leader that says that it is about to wait is replaced at once.
// Threads beyond the first start when the watcher's post must be filled.

#ifndef ERELONG_TIMERS_INTERNAL_DRIVER_H_
#define ERELONG_TIMERS_INTERNAL_DRIVER_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "erelong/base/bell.h"
#include "erelong/base/mutex.h"
#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/executors/internal/blocking.h"
#include "erelong/executors/internal/task_node.h"

namespace erelong::internal {

struct DriverOptions {
  static constexpr std::string_view kDefaultName = "erelong-timer";
  static constexpr int kDefaultStandbyThreads = 8;
  static constexpr Nanos kDefaultGrace = 5'000'000;

  std::string name{kDefaultName};
  int standby_threads = kDefaultStandbyThreads;
  Nanos grace = kDefaultGrace;
};

struct DriverCounts {
  int64_t threads = 0;
  int64_t wake_ups = 0;
  int64_t take_overs = 0;
};

// Its threads share it, since one of them may outlive Stop().
class Driver final : public std::enable_shared_from_this<Driver>,
                     private WaitHost {
 public:
  // Appends the tasks that are due at `now`, and returns when to call again.
  // Runs no user code. Calls never overlap.
  using Poll = absl::AnyInvocable<Nanos(Nanos now, TaskList& tasks)>;

  Driver(DriverOptions options, Poll poll);

  // Starts the first thread, unless one was started or Stop() was called.
  absl::Status Start();

  // Asks for a poll at `time` or sooner. If this returns a word, the caller
  // must Wake() it, which is best done after it has let go of its own locks.
  [[nodiscard]] Atomic<uint32_t>* PollBy(Nanos time);

  // Runs the tasks that were polled, and waits for every thread but the
  // caller's own. No poll follows.
  void Stop();

  DriverCounts counts() const;

 private:
  using Lock = std::unique_lock<SpinLock>;

  // Each of these is called, and returns, with the lock held.
  absl::Status StartThread(Lock& lock);
  void Lead(Lock& lock);
  bool RunBatch(Lock& lock);
  void AlertWatcher(Lock& lock);
  bool AwaitTakeOver(Lock& lock);
  void Sleep(Lock& lock, Bell& bell, Nanos until);

  void Serve(bool leads);

  const ExecutorBackend* executor() const override { return nullptr; }
  absl::Status BeginWait() override;
  void EndWait() override;

  const DriverOptions options_;
  const Nanos first_look_;  // From the start of a batch.
  Poll poll_;

  Mutex start_mutex_;  // Held while the first thread starts.

  mutable SpinLock lock_;  // Guards all that follows.
  Bell leader_bell_;
  Bell watcher_bell_;
  Bell spare_bell_;
  std::vector<Thread> threads_;
  DriverCounts counts_;
  bool stopping_ = false;
  bool finished_ = false;  // The last batch has run.
  bool start_failure_reported_ = false;

  uint32_t leader_ = 0;  // Its ThreadNumber().
  bool leader_asleep_ = false;
  Nanos next_poll_ = kNever;
  TaskList batch_;
  Nanos batch_began_ = kNever;  // kNever between batches.
  int64_t tasks_begun_ = 0;
  bool leader_waits_ = false;
  int waiting_ = 0;  // Threads in a BlockingSection.

  int standing_by_ = 0;  // The watcher and the spares.
  bool has_watcher_ = false;
  bool batch_since_look_ = false;
  Nanos next_look_ = 0;
};

// Runs `tasks` once the calling task has returned, ahead of the rest of its
// batch, so that a standby takes them over if one blocks. On a thread that is
// not running a batch, runs them now.
void RunNextOnTimer(TaskList tasks);

}  // namespace erelong::internal

#endif  // ERELONG_TIMERS_INTERNAL_DRIVER_H_
