// What an Executor handle points to.

#ifndef ERELONG_EXECUTORS_INTERNAL_BACKEND_H_
#define ERELONG_EXECUTORS_INTERNAL_BACKEND_H_

#include <array>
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
  using Count = Atomic<size_t>;

  ExecutorBackend() = default;
  ExecutorBackend(const ExecutorBackend&) = delete;
  ExecutorBackend& operator=(const ExecutorBackend&) = delete;
  virtual ~ExecutorBackend() = default;

  // Takes `task` if it returns OK. Otherwise the caller keeps it.
  virtual absl::Status Enqueue(TaskNode* task,
                               Admission admission) noexcept = 0;

  virtual std::string_view name() const = 0;

  // Counts a new handle, and returns the count to give to Release(). The caller
  // makes sure that another handle exists, or that this is the first.
  Count* Acquire() {
    // Relaxed: that other handle keeps the backend alive.
    Count* count =
        stripes_ ? &(*stripes_)[ThreadNumber() % kStripes].count : &holders_;
    if (count->fetch_add(1, std::memory_order_relaxed) == 0 && stripes_) {
      holders_.fetch_add(1, std::memory_order_relaxed);
    }
    return count;
  }

  void Release(Count* count) noexcept;

  // For a backend that many threads use, before it has any handle. Each thread
  // then counts its handles on a cache line of its own, and the backend stays
  // alive at least until Unpin().
  void Pin();
  void Unpin() noexcept;

 private:
  static constexpr size_t kStripes = 64;
  struct alignas(kCacheLine) Stripe {
    Count count{1};
  };

  // Handles or, with stripes, the stripes whose count is not zero.
  Count holders_{0};
  std::unique_ptr<std::array<Stripe, kStripes>> stripes_;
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
