#include "erelong/executors/internal/backend.h"

#include <atomic>

#include "absl/log/absl_check.h"
#include "erelong/base/block_pool.h"
#include "erelong/executors/internal/trampoline.h"

namespace erelong::internal {

class ExecutorBackend::RefusedTask final : public TaskNode, public Pooled {
 public:
  RefusedTask(ExecutorBackend& backend, TaskNode* task)
      : backend_(backend), task_(task) {
    backend.Acquire();
  }

  void Run() noexcept override {
    backend_.RunInTurn(task_);
    backend_.Release();
    delete this;
  }

  void Abandon(absl::Status /*why*/) noexcept override { Run(); }

 private:
  ExecutorBackend& backend_;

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

// Acq_rel, in all three: the use of every handle comes before the deletion.

void ExecutorBackend::AddHolders(int64_t change) noexcept {
  if (holders_.fetch_add(change, std::memory_order_acq_rel) == -change)
    delete this;
}

void ExecutorBackend::Release() noexcept {
  if (stripes_ == nullptr ||
      (OwnStripe().fetch_sub(kHandle, std::memory_order_acq_rel) & kSummed) !=
          0) {
    AddHolders(-1);
  }
}

void ExecutorBackend::Unpin() noexcept {
  int64_t handles = 0;
  for (Stripe& stripe : *stripes_) {
    handles +=
        stripe.word.fetch_add(kSummed, std::memory_order_acq_rel) / kHandle;
  }
  AddHolders(handles - kPin);
}

void ExecutorBackend::Pin() {
  ABSL_DCHECK_EQ(holders_.load(std::memory_order_relaxed), 0U);
  stripes_ = std::make_unique<std::array<Stripe, kStripes>>();
  // Relaxed: no other thread knows the backend yet.
  holders_.store(kPin, std::memory_order_relaxed);
}

}  // namespace erelong::internal
