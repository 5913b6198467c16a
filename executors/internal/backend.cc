#include "erelong/executors/internal/backend.h"

#include <atomic>

#include "erelong/base/block_pool.h"
#include "erelong/executors/internal/trampoline.h"

namespace erelong::internal {

class ExecutorBackend::RefusedTask final : public TaskNode, public Pooled {
 public:
  RefusedTask(ExecutorBackend& backend, TaskNode* task)
      : backend_(backend), count_(backend.Acquire()), task_(task) {}

  void Run() noexcept override {
    backend_.RunInTurn(task_);
    backend_.Release(count_);
    delete this;
  }

  void Abandon(absl::Status /*why*/) noexcept override { Run(); }

 private:
  ExecutorBackend& backend_;
  Count* const count_;
  TaskNode* const task_;
};

void ExecutorBackend::RunRefused(TaskNode* task) noexcept {
  RunInline(new RefusedTask(*this, task));
}

// A sweep visits at most two tasks for each withdrawal since the last one.
void ExecutorBackend::NoteWithdrawn() noexcept {
  constexpr int64_t kWithdrawalsPerLook = 32;
  // Relaxed: these only count, and the queue's lock guards the sweep.
  husks_.fetch_add(1, std::memory_order_relaxed);
  const int64_t withdrawn =
      withdrawn_since_sweep_.fetch_add(1, std::memory_order_relaxed) + 1;
  if (withdrawn % kWithdrawalsPerLook != 0) return;
  TaskList husks;
  if (!Sweep(2 * withdrawn, husks)) return;
  withdrawn_since_sweep_.store(0, std::memory_order_relaxed);
  while (TaskNode* husk = husks.PopFront())
    husk->Abandon(absl::CancelledError());
}

void ExecutorBackend::Release(Count* count) noexcept {
  // Acq_rel: the use of every handle comes before the deletion.
  if (count->fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (count == &holders_ ||
      holders_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    delete this;
  }
}

void ExecutorBackend::Pin() {
  stripes_ = std::make_unique<std::array<Stripe, kStripes>>();
  // Relaxed: no other thread knows the backend yet.
  holders_.store(kStripes, std::memory_order_relaxed);
}

void ExecutorBackend::Unpin() noexcept {
  Stripe* stripes = stripes_->data();
  // Only the last release can delete the backend.
  for (size_t i = 0; i < kStripes; ++i) Release(&stripes[i].count);
}

}  // namespace erelong::internal
