#include "erelong/executors/serial.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/log/absl_check.h"
#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
#include "erelong/base/mutex.h"
#include "erelong/base/scoped_lock.h"
#include "erelong/base/spin_lock.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/executors/internal/trampoline.h"

namespace erelong {

using internal::Admission;
using internal::ScopedLock;
using internal::TaskNode;

// The queue is drained in turns, each a task of the underlying executor.
// Submitters add to its back, and a turn takes from its front. The two ends
// have a lock and a cache line each, and meet only when the front runs empty.
//
// 1. A task is accepted only once a turn is sure to find it. So threads that
//    race on an idle Serial each ask for a turn, and the spare ones do nothing.
// 2. A turn ends only when the queue is empty, or another turn is sure to come.
//    So the front is empty while the Serial is idle.
// 3. Refused tasks run before a turn yields or, between turns, as a refused
//    task of the underlying executor. A turn that meets those is put off until
//    they end, and runs on their thread.
class Serial::Backend final : public internal::ExecutorBackend,
                              public internal::Pooled {
 public:
  explicit Backend(Executor underlying) : underlying_(std::move(underlying)) {}

  absl::Status Enqueue(TaskNode* task, Admission admission) noexcept override {
    ScopedLock lock(lock_);
    if (!refusal_.ok()) {
      ++turned_away_;
      return refusal_;
    }
    back_.PushBack(task);
    ++accepted_;
    if (state_ != State::kIdle) return absl::OkStatus();
    // Once the lock is free, the task may run and release the caller's handle.
    const Executor self = internal::HandleTo(this);
    const uint64_t turns = turns_;
    lock.unlock();
    absl::Status asked = AskForTurn(admission);
    const ScopedLock relock(lock_);
    if (turns_ != turns || state_ != State::kIdle) return absl::OkStatus();
    if (asked.ok()) {
      state_ = State::kWaiting;
    } else {
      Withdraw(task);
    }
    return asked;
  }

  std::string_view name() const override { return "serial"; }

  ExecutorStats stats() {
    const ScopedLock front(front_mutex_);
    const ScopedLock lock(lock_);
    return {.queued = LessHusks(accepted_ - taken_),
            .running = running_,
            .executed = executed_,
            .refused = turned_away_};
  }

 private:
  enum class State : uint8_t { kIdle, kWaiting, kDraining };

  class Turn final : public TaskNode, public internal::Pooled {
   public:
    explicit Turn(Backend& serial) : serial_(internal::HandleTo(&serial)) {}

    void Run() noexcept override { End(absl::OkStatus()); }
    void Abandon(absl::Status why) noexcept override { End(why); }

   private:
    void End(const absl::Status& abandoned) {
      static_cast<Backend*>(internal::BackendOf(serial_))->Drain(abandoned);
      delete this;
    }

    const Executor serial_;
  };

  absl::Status AskForTurn(Admission admission) ABSL_LOCKS_EXCLUDED(lock_) {
    auto* turn = new Turn(*this);
    ExecutorBackend* const underlying = internal::BackendOf(underlying_);
    if (underlying == nullptr) {
      internal::RunInline(turn);
      return absl::OkStatus();
    }
    absl::Status status = underlying->Enqueue(turn, admission);
    if (!status.ok()) delete turn;
    return status;
  }

  void RunInTurn(TaskNode* task) noexcept override {
    ScopedLock lock(lock_);
    refused_.PushBack(task);
    if (state_ == State::kDraining || running_refused_) return;
    lock.unlock();
    OfferRefused();
  }

  void OfferRefused() ABSL_LOCKS_EXCLUDED(lock_) {
    TaskNode* task = internal::NewTask(
        [this, self = internal::HandleTo(this)] { RunRefusedBetweenTurns(); });
    ExecutorBackend* const underlying = internal::BackendOf(underlying_);
    underlying != nullptr ? underlying->RunRefused(task)
                          : internal::RunInline(task);
  }

  void RunRefusedBetweenTurns() {
    ScopedLock lock(lock_);
    if (state_ == State::kDraining || running_refused_) return;
    running_refused_ = true;
    RunRefusedTasks();
    running_refused_ = false;
    const std::optional<absl::Status> turn =
        std::exchange(put_off_, std::nullopt);
    lock.unlock();
    if (turn) Drain(*turn);
  }

  void RunRefusedTasks() ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_) {
    while (TaskNode* task = refused_.PopFront()) {
      const internal::ScopedUnlock unlocked(lock_);
      const internal::ScopedExecutor scope(this);
      task->Run();
    }
  }

  // Walks the queue at its front, so that submitters carry on meanwhile.
  bool Sweep(int64_t max_length, internal::TaskList& husks) noexcept override {
    const ScopedLock front(front_mutex_);
    ScopedLock lock(lock_);
    // While idle, a task in the queue may yet go back to its submitter.
    if (state_ == State::kIdle || accepted_ - taken_ > max_length) return false;
    front_.Splice(back_);
    lock.unlock();
    taken_ += front_.MoveHusksTo(husks);
    return true;
  }

  // While idle, the queue holds only the tasks of threads inside Enqueue().
  void Withdraw(TaskNode* refused) ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_) {
    internal::TaskList all(std::move(back_));
    while (TaskNode* task = all.PopFront()) {
      if (task != refused) back_.PushBack(task);
    }
    --accepted_;
    ++turned_away_;
  }

  // Runs the queued tasks or, unless `abandoned` is OK, abandons them.
  void Drain(const absl::Status& abandoned) {
    constexpr int kTasksPerTurn = 16;
    if (!BeginTurn(abandoned)) return;
    ScopedLock front(front_mutex_);
    for (int64_t done = 0; !front_.empty() || Refill(); ++done) {
      if (done == kTasksPerTurn) {
        front.unlock();
        if (YieldTurn()) return;
        front.lock();
        continue;  // A sweep may have emptied the front.
      }
      TaskNode* task = front_.PopFront();
      ++taken_;
      running_ = abandoned.ok() ? 1 : 0;
      front.unlock();
      if (abandoned.ok()) {
        const internal::ScopedExecutor scope(this);
        task->Run();
      } else {
        task->Abandon(abandoned);
      }
      front.lock();
      executed_ += std::exchange(running_, 0);
    }
    const bool offer = std::exchange(left_refused_, false);
    front.unlock();
    if (offer) OfferRefused();
  }

  // False if the turn is a spare one, or is put off.
  bool BeginTurn(const absl::Status& abandoned) {
    const ScopedLock lock(lock_);
    if (state_ == State::kDraining) return false;
    if (running_refused_) {
      put_off_ = abandoned;
      return false;
    }
    state_ = State::kDraining;
    ++turns_;
    if (!abandoned.ok()) refusal_ = abandoned;
    return true;
  }

  // Moves the back to the front. If there is nothing, ends the turn instead.
  bool Refill() ABSL_EXCLUSIVE_LOCKS_REQUIRED(front_mutex_) {
    const ScopedLock lock(lock_);
    ABSL_DCHECK(state_ == State::kDraining);
    front_.Splice(back_);
    if (!front_.empty()) return true;
    ABSL_DCHECK_EQ(accepted_, taken_);
    state_ = State::kIdle;
    refusal_ = absl::OkStatus();
    left_refused_ = !refused_.empty();
    return false;
  }

  // Lets the underlying executor's other tasks go first. If it refuses, this
  // turn must finish the queue, which takes nothing new so that it can.
  bool YieldTurn() {
    if (underlying_ == Inline()) return false;
    ScopedLock lock(lock_);
    if (!refusal_.ok()) return false;
    // Refused tasks must not wait for a queue that may never be empty.
    RunRefusedTasks();
    state_ = State::kWaiting;
    const uint64_t turns = turns_;
    lock.unlock();
    absl::Status asked = AskForTurn(Admission::kUnbounded);
    if (asked.ok()) return true;
    lock.lock();
    if (turns_ != turns) return true;
    refusal_ = std::move(asked);
    if (running_refused_) {
      put_off_ = absl::OkStatus();
      return true;
    }
    state_ = State::kDraining;
    return false;
  }

  alignas(internal::kCacheLine) internal::Mutex front_mutex_
      ABSL_ACQUIRED_BEFORE(lock_);
  // The turn that has just ended left refused tasks.
  bool left_refused_ ABSL_GUARDED_BY(front_mutex_) = false;
  internal::TaskList front_ ABSL_GUARDED_BY(front_mutex_);
  int64_t taken_ ABSL_GUARDED_BY(front_mutex_) = 0;  // Begun, or swept out.
  int64_t running_ ABSL_GUARDED_BY(front_mutex_) = 0;
  int64_t executed_ ABSL_GUARDED_BY(front_mutex_) = 0;
  const Executor underlying_;

  alignas(internal::kCacheLine) internal::SpinLock lock_;
  State state_ ABSL_GUARDED_BY(lock_) = State::kIdle;
  bool running_refused_ ABSL_GUARDED_BY(lock_) = false;  // Between turns.
  internal::TaskList back_ ABSL_GUARDED_BY(lock_);
  int64_t accepted_ ABSL_GUARDED_BY(lock_) = 0;
  uint64_t turns_ ABSL_GUARDED_BY(lock_) = 0;  // How many have begun.
  // Not OK while a turn knows that it is the last.
  absl::Status refusal_ ABSL_GUARDED_BY(lock_);
  internal::TaskList refused_ ABSL_GUARDED_BY(lock_);
  // The argument of that turn's Drain().
  std::optional<absl::Status> put_off_ ABSL_GUARDED_BY(lock_);
  int64_t turned_away_ ABSL_GUARDED_BY(lock_) = 0;
};

Serial::Serial(Executor underlying)
    : ExecutorOwner(new Backend(std::move(underlying))) {}

ExecutorStats Serial::stats() const { return backend<Backend>().stats(); }

}  // namespace erelong
