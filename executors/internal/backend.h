// What an Executor handle points to.

#ifndef ERELONG_EXECUTORS_INTERNAL_BACKEND_H_
#define ERELONG_EXECUTORS_INTERNAL_BACKEND_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/context.h"
#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/internal/task_node.h"

namespace erelong::internal {

enum class Admission : uint8_t {
  kBounded,    // May be refused because a queue is full.
  kUnbounded,  // Refused only after shutdown.
};

// Allocated with `new`, and deleted with its last handle.
class ExecutorBackend {
 public:
  ExecutorBackend() = default;
  ExecutorBackend(const ExecutorBackend&) = delete;
  ExecutorBackend& operator=(const ExecutorBackend&) = delete;
  virtual ~ExecutorBackend() = default;

  // Takes `task` if it returns OK. Otherwise the caller keeps it.
  virtual absl::Status Enqueue(TaskNode* task,
                               Admission admission) noexcept = 0;

  virtual std::string_view name() const = 0;

  // False if it refuses every task because it could not start.
  virtual bool started() const { return true; }

  // Runs a task that must run, although Enqueue() refused it or the executor
  // abandoned it. If the executor may be one that runs its tasks one at a time,
  // `task` overlaps none of them, and no other refused task. So it runs on this
  // thread or on the one that is running such a task, perhaps after the call
  // has returned. Never blocks, and takes bounded stack. The caller holds a
  // handle, which `task` may release.
  void RunRefused(TaskNode* task) noexcept;

  // Says that a queued task has become a husk (see TaskNode::withdrawn()),
  // which then counts neither as queued nor against a bound. Once for each
  // husk, outside locks, by a holder of a handle. May free husks, this one
  // included. It may race with the husk's Enqueue() and with its Run().
  void NoteWithdrawn() noexcept;

  // Each husk calls this as it is freed, perhaps before its NoteWithdrawn().
  void NoteHuskFreed() noexcept {
    // Relaxed, as is every use of this count: it guards no data.
    husks_.fetch_sub(1, std::memory_order_relaxed);
  }

  // Counts a new handle. The caller makes sure that another exists, or that
  // this is the first.
  void Acquire() {
    // Relaxed: that other handle keeps the backend alive.
    if (stripes_ == nullptr ||
        (OwnStripe().fetch_add(kHandle, std::memory_order_relaxed) & kSummed) !=
            0) {
      holders_.fetch_add(1, std::memory_order_relaxed);
    }
  }

  void Release() noexcept;

  // For a backend that many threads use, before it has any handle. Each thread
  // then counts its handles on a cache line of its own, and the backend stays
  // alive at least until Unpin().
  void Pin();
  void Unpin() noexcept;

 protected:
  // `queued`, less the husks among them.
  int64_t LessHusks(int64_t queued) const {
    const int64_t husks = husks_.load(std::memory_order_relaxed);
    return std::max<int64_t>(0, queued - std::max<int64_t>(0, husks));
  }

 private:
  class RefusedTask;

  // RunRefused(), on a shallow stack and with the backend kept alive.
  virtual void RunInTurn(TaskNode* task) noexcept { task->Run(); }

  // Takes the husks out of the queue, unless that holds more than `max_length`
  // tasks. False if it did not look.
  virtual bool Sweep(int64_t /*max_length*/, TaskList& /*husks*/) noexcept {
    return false;
  }

  static constexpr size_t kStripes = 64;
  // A stripe has the handles that its threads made, less those that they
  // released, above a flag that says that Unpin() has added it up.
  static constexpr int64_t kSummed = 1;
  static constexpr int64_t kHandle = 2;
  struct alignas(kCacheLine) Stripe {
    Atomic<int64_t> word{0};
  };
  // More than there can be handles.
  static constexpr int64_t kPin = int64_t{1} << 62;

  Atomic<int64_t>& OwnStripe() {
    return (*stripes_)[ThreadNumber() % kStripes].word;
  }
  void AddHolders(int64_t change) noexcept;

  Atomic<int64_t> holders_{
      0};  // The handles that no stripe counts, and the pin.
  std::unique_ptr<std::array<Stripe, kStripes>> stripes_;

  Atomic<int64_t> husks_{0};  // Below zero while a note is late.
  Atomic<int64_t> withdrawn_since_sweep_{0};
};

// Marks the calling thread as running tasks of `backend`, which the caller
// keeps alive, until the end of the block.
class ScopedExecutor {
 public:
  explicit ScopedExecutor(ExecutorBackend* backend)
      : outer_(std::exchange(thread_state.executor, backend)) {}
  ~ScopedExecutor() { thread_state.executor = outer_; }

 private:
  ExecutorBackend* const outer_;
  ScopedContext no_context_{nullptr};
};

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_BACKEND_H_
