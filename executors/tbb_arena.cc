#include "erelong/executors/tbb_arena.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "erelong/base/closable_count.h"
#include "erelong/base/fork.h"
#include "erelong/base/spin_lock.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/executors/internal/latch.h"
#include "erelong/executors/internal/refusals.h"
#include "erelong/executors/internal/trampoline.h"
#include "oneapi/tbb/task_scheduler_observer.h"

namespace erelong {
namespace {

using internal::Atomic;
using internal::kCacheLine;

constinit thread_local bool in_arena_task = false;

// oneTBB's workers belong to the process, so in a child even a new arena has
// none.
bool Forked() {
  static const uint32_t first_use = internal::WatchForFork();
  return first_use != internal::fork_generation;
}

// oneTBB has no getter for the reserved slots, but a copy of an arena takes its
// settings, and shows them to a derived class.
class ArenaSlots : private tbb::task_arena {
 public:
  explicit ArenaSlots(const tbb::task_arena& arena) : task_arena(arena) {}

  absl::Status CheckForWorkerSlot() const {
    // An arena of one slot gets a second for enqueued work.
    const auto slots = static_cast<unsigned>(std::max(2, max_concurrency()));
    if (my_num_reserved_slots < slots) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(
        "the arena could never run a task, since reserved_for_masters (",
        my_num_reserved_slots, ") leaves no slot for a worker"));
  }
};

// Keeps asynchronous signals from oneTBB's workers. A worker inherits the mask
// of whichever thread's task made oneTBB start it, so the first are started
// here, and they start most others. The rest block signals as they join the
// arena.
class SignalShield final : public tbb::task_scheduler_observer {
 public:
  // Noexcept: oneTBB cannot go on after it has failed to create a worker.
  explicit SignalShield(tbb::task_arena& arena) noexcept
      : task_scheduler_observer(arena) {
    observe(true);
    const sigset_t mask = internal::BlockAsyncSignals();
    arena.enqueue([] {});
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  }
  ~SignalShield() override { observe(false); }

 private:
  void on_scheduler_entry(bool is_worker) override {
    static constinit thread_local bool blocked = false;
    if (is_worker && !std::exchange(blocked, true))
      internal::BlockAsyncSignals();
  }
};

}  // namespace

// A task_arena does not wait for enqueued work, so this counts it. Submitters
// and workers count on separate cache lines, which Close() brings together.
class TbbArena::Backend final : public internal::ExecutorBackend {
 public:
  explicit Backend(const TbbArenaOptions& options) : name_(options.name) {
    const absl::Status valid =
        internal::CheckThreads("TbbArenaOptions.threads", options.threads);
    if (valid.ok()) {
      arena_ = &own_.emplace(options.threads, /*reserved_for_masters=*/0);
    }
    Start(valid);
  }

  Backend(tbb::task_arena& arena, std::string name)
      : name_(std::move(name)), arena_(&arena) {
    Start(ArenaSlots(arena).CheckForWorkerSlot());
  }

  absl::Status Enqueue(internal::TaskNode* task,
                       internal::Admission /*admission*/) noexcept override {
    if (Forked()) [[unlikely]] {
      return internal::ExecutorError(name_, internal::ForkedError());
    }
    // Relaxed: these only count, and oneTBB publishes the task.
    if (!status_.ok() || !submitters_.TryEnter()) {
      refused_.fetch_add(1, std::memory_order_relaxed);
      return status_.ok() ? internal::ShutDownError(name_) : status_;
    }
    accepted_.fetch_add(1, std::memory_order_relaxed);
    arena_->enqueue([this, task] { Run(task); });
    submitters_.Leave();
    return absl::OkStatus();
  }

  std::string_view name() const override { return name_; }
  const absl::Status& status() const { return status_; }

  void Shutdown() {
    if (Forked()) return;
    internal::RunDeferred();
    Close();
    if (!in_arena_task) drained_.Wait();
  }

  ExecutorStats stats() const {
    // Acquire, and later counts first, so that no difference is negative.
    const int64_t unfinished = unfinished_.load(std::memory_order_acquire);
    const int64_t started = started_.load(std::memory_order_acquire);
    const int64_t accepted = accepted_.load(std::memory_order_relaxed);
    const bool closed = unfinished < kOpenBalance / 2;
    const int64_t executed = (closed ? accepted : kOpenBalance) - unfinished;
    return {.queued = LessHusks(accepted - started),
            .running = started - executed,
            .executed = executed,
            .refused = refused_.load(std::memory_order_relaxed)};
  }

 private:
  static constexpr int64_t kOpenBalance = int64_t{1} << 62;

  void Start(absl::Status valid) {
    Pin();  // Until it is closed and drained.
    valid.Update(Forked() ? internal::ForkedError() : absl::OkStatus());
    if (valid.ok()) {
      arena_->initialize();
      shield_.emplace(*arena_);
    } else {
      status_ = internal::LogStartError(name_, valid);
    }
  }

  void Run(internal::TaskNode* task) noexcept {
    // Release pairs with the acquire in stats().
    started_.fetch_add(1, std::memory_order_release);
    {
      // A task that waits in a parallel algorithm may run another inside it.
      const bool nested = std::exchange(in_arena_task, true);
      const internal::ScopedExecutor scope(this);
      task->Run();
      in_arena_task = nested;
    }
    Settle(1);
  }

  // The arena and this backend must outlast each call of Enqueue().
  void Close() {
    submitters_.CloseAndWait();
    // Relaxed: that wait has seen every submitter's count.
    if (settled_.exchange(true, std::memory_order_relaxed)) return;
    Settle(kOpenBalance - accepted_.load(std::memory_order_relaxed));
  }

  void Settle(int64_t amount) {
    // Acq_rel: every task's effects come before the latch opens.
    if (unfinished_.fetch_sub(amount, std::memory_order_acq_rel) != amount) {
      return;
    }
    shield_.reset();
    drained_.Open();
    Unpin();
  }

  const std::string name_;

  std::optional<tbb::task_arena> own_;
  tbb::task_arena* arena_ = nullptr;
  std::optional<SignalShield> shield_;  // Until it has drained.
  absl::Status status_;
  internal::Latch drained_;

  alignas(kCacheLine) internal::ClosableCount submitters_;
  Atomic<int64_t> accepted_{0};
  Atomic<bool> settled_{false};  // Close() has brought the counts together.
  Atomic<int64_t> refused_{0};

  alignas(kCacheLine) Atomic<int64_t> started_{0};
  // Counts down from kOpenBalance, which Close() replaces with the number
  // accepted. So it reaches zero once, when the last of them has finished.
  Atomic<int64_t> unfinished_{kOpenBalance};
};

TbbArena::TbbArena(const TbbArenaOptions& options)
    : ExecutorOwner(new Backend(options)) {}

TbbArena::TbbArena(tbb::task_arena& arena, std::string name)
    : ExecutorOwner(new Backend(arena, std::move(name))) {}

TbbArena::~TbbArena() { Shutdown(); }

absl::Status TbbArena::status() const { return backend<Backend>().status(); }

void TbbArena::Shutdown() { backend<Backend>().Shutdown(); }

ExecutorStats TbbArena::stats() const { return backend<Backend>().stats(); }

}  // namespace erelong
