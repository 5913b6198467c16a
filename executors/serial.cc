#include "erelong/executors/serial.h"

#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
#include "erelong/base/spin_lock.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/executors/internal/trampoline.h"

namespace erelong {

using internal::Admission;
using internal::TaskNode;

// The queue is drained in turns, each a task of the underlying executor.
//
// 1. A task is accepted only once a turn is sure to find it. So threads that
//    race on an idle Serial each ask for a turn, and the spare ones do nothing.
// 2. A turn ends only when the queue is empty, or another turn is sure to come.
// 3. Refused tasks run before a turn yields or, between turns, as a refused
// task
//    of the underlying executor. A turn that meets those is put off until they
//    end, and runs on their thread.
class Serial::Backend final : public internal::ExecutorBackend,
                              public internal::Pooled {
 public:
  explicit Backend(Executor underlying) : underlying_(std::move(underlying)) {}

  absl::Status Enqueue(TaskNode* task, Admission admission) noexcept override {
    std::unique_lock lock(lock_);
    if (!refusal_.ok()) {
      ++stats_.refused;
      return refusal_;
    }
    queue_.PushBack(task);
    ++stats_.queued;
    if (state_ != State::kIdle) return absl::OkStatus();
    // Once the lock is free, the task may run and release the caller's handle.
    const Executor self = internal::HandleTo(this);
    const uint64_t turns = turns_;
    lock.unlock();
    absl::Status asked = AskForTurn(admission);
    const std::lock_guard relock(lock_);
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
    const std::lock_guard lock(lock_);
    ExecutorStats stats = stats_;
    stats.queued = LessHusks(stats.queued);
    return stats;
  }

 private:
  using Lock = std::unique_lock<internal::SpinLock>;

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

  absl::Status AskForTurn(Admission admission) {
    auto* turn = new Turn(*this);
    if (internal::BackendOf(underlying_) == nullptr) {
      internal::RunInline(turn);
      return absl::OkStatus();
    }
    absl::Status status =
        internal::BackendOf(underlying_)->Enqueue(turn, admission);
    if (!status.ok()) delete turn;
    return status;
  }

  void RunInTurn(TaskNode* task) noexcept override {
    std::unique_lock lock(lock_);
    refused_.PushBack(task);
    if (state_ != State::kDraining && !running_refused_) OfferRefused(lock);
  }

  // Releases the lock.
  void OfferRefused(Lock& lock) {
    lock.unlock();
    TaskNode* task = internal::NewTask(
        [this, self = internal::HandleTo(this)] { RunRefusedBetweenTurns(); });
    if (internal::BackendOf(underlying_) == nullptr)
      return internal::RunInline(task);
    internal::BackendOf(underlying_)->RunRefused(task);
  }

  void RunRefusedBetweenTurns() {
    std::unique_lock lock(lock_);
    if (state_ == State::kDraining || running_refused_) return;
    running_refused_ = true;
    RunRefusedTasks(lock);
    running_refused_ = false;
    const std::optional<absl::Status> turn =
        std::exchange(put_off_, std::nullopt);
    lock.unlock();
    if (turn) Drain(*turn);
  }

  void RunRefusedTasks(Lock& lock) {
    while (TaskNode* task = refused_.PopFront()) {
      lock.unlock();
      {
        const internal::ScopedExecutor scope(this);
        task->Run();
      }
      lock.lock();
    }
  }

  bool Sweep(int64_t max_length, internal::TaskList& husks) noexcept override {
    const std::lock_guard lock(lock_);
    // While idle, a task in the queue may yet go back to its submitter.
    if (state_ == State::kIdle || stats_.queued > max_length) return false;
    stats_.queued -= queue_.MoveHusksTo(husks);
    return true;
  }

  // While idle, the queue holds only the tasks of threads inside Enqueue().
  void Withdraw(TaskNode* refused) {
    internal::TaskList all(std::move(queue_));
    while (TaskNode* task = all.PopFront()) {
      if (task != refused) queue_.PushBack(task);
    }
    --stats_.queued;
    ++stats_.refused;
  }

  // Runs the queued tasks or, unless `abandoned` is OK, abandons them.
  void Drain(const absl::Status& abandoned) {
    constexpr int kTasksPerTurn = 16;
    std::unique_lock lock(lock_);
    if (state_ == State::kDraining) return;
    if (running_refused_) {
      put_off_ = abandoned;
      return;
    }
    state_ = State::kDraining;
    ++turns_;
    if (!abandoned.ok()) refusal_ = abandoned;
    for (int64_t done = 0; !queue_.empty(); ++done) {
      if (done == kTasksPerTurn && YieldTurn(lock)) return;
      TaskNode* task = queue_.PopFront();
      // A sweep may have emptied the queue while the lock was free.
      if (task == nullptr) break;
      --stats_.queued;
      stats_.running = abandoned.ok() ? 1 : 0;
      lock.unlock();
      if (abandoned.ok()) {
        const internal::ScopedExecutor scope(this);
        task->Run();
      } else {
        task->Abandon(abandoned);
      }
      lock.lock();
      stats_.executed += std::exchange(stats_.running, 0);
    }
    state_ = State::kIdle;
    refusal_ = absl::OkStatus();
    if (!refused_.empty()) [[unlikely]]
      OfferRefused(lock);
  }

  // Lets the underlying executor's other tasks go first. If it refuses, this
  // turn must finish the queue, which takes nothing new so that it can.
  bool YieldTurn(Lock& lock) {
    if (internal::BackendOf(underlying_) == nullptr || !refusal_.ok())
      return false;
    // Refused tasks must not wait for a queue that may never be empty.
    RunRefusedTasks(lock);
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

  const Executor underlying_;

  internal::SpinLock lock_;  // Guards the rest.
  State state_ = State::kIdle;
  bool running_refused_ = false;  // Between turns.
  internal::TaskList queue_;
  internal::TaskList refused_;
  std::optional<absl::Status> put_off_;  // The argument of that turn's Drain().
  uint64_t turns_ = 0;                   // How many have begun.
  absl::Status refusal_;  // Not OK while a turn knows that it is the last.
  ExecutorStats stats_;
};

Serial::Serial(Executor underlying)
    : ExecutorOwner(new Backend(std::move(underlying))) {}

ExecutorStats Serial::stats() const { return backend<Backend>().stats(); }

}  // namespace erelong
