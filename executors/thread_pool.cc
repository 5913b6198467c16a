#include "erelong/executors/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "erelong/base/fork.h"
#include "erelong/base/spin_lock.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/bad_option.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/executors/internal/crew.h"
#include "erelong/executors/internal/idle_workers.h"
#include "erelong/executors/internal/lane.h"
#include "erelong/executors/internal/latch.h"
#include "erelong/executors/internal/refusals.h"
#include "erelong/executors/internal/spin_budget.h"
#include "erelong/executors/internal/standby.h"
#include "erelong/executors/internal/trampoline.h"

namespace erelong {
namespace {

using internal::Admission;
using internal::Atomic;
using internal::Crew;
using internal::Lane;
using internal::TaskNode;

// Whether this thread has submitted a task, to any pool, since it last asked.
constinit thread_local bool submitted_here = false;

absl::Status Validate(const ThreadPoolOptions& options) {
  if (options.max_queued.value_or(1) < 1) {
    return BadOption("ThreadPoolOptions.max_queued", "at least 1",
                     *options.max_queued);
  }
  if (options.max_spare_threads < 0) {
    return BadOption("ThreadPoolOptions.max_spare_threads", "at least 0",
                     options.max_spare_threads);
  }
  return internal::CheckThreads("ThreadPoolOptions.threads", options.threads);
}

// A power of two. One thread gets one lane, which keeps all its tasks in order.
size_t LaneCount(int threads) {
  constexpr int kMaxLanes = 16;
  if (threads <= 1) return 1;
  return 2 * std::bit_ceil<size_t>(std::min(threads, kMaxLanes / 2));
}

}  // namespace

class ThreadPool::Backend final : public Crew::Pool {
 public:
  explicit Backend(const ThreadPoolOptions& options)
      : options_(options),
        lanes_(LaneCount(options.threads)),
        crew_(*this, options.threads, options.max_spare_threads) {
    Pin();
    absl::Status started = Validate(options_);
    if (started.ok()) started = crew_.Start();
    if (started.ok()) return;
    status_ = closed_error_ = internal::LogStartError(name(), started);
    Shutdown();
  }

  absl::Status Enqueue(TaskNode* task, Admission admission) noexcept override {
    if (forked()) [[unlikely]] {
      return RefuseForked();
    }
    if (!TakePlace(admission)) {
      return Refuse(closed_.load() ? closed_error_ : full_error_);
    }
    return Push(task) ? absl::OkStatus() : Refuse(closed_error_);
  }

  std::string_view name() const override { return options_.name; }
  bool started() const override { return status_.ok(); }
  const absl::Status& status() const { return status_; }

  void Shutdown() {
    if (forked()) return;
    internal::RunDeferred();
    for (Lane& lane : lanes_) lane.Close();
    // Seq_cst: a worker that sees this sees every task that was accepted.
    if (!closed_.exchange(true))
      idle_.ReleaseAll(static_cast<int>(crew_.size()));
    if (crew_.HasCallingThread() || internal::thread_state.executor == this)
      return;
    if (ClaimThreads()) {
      crew_.Join();
      joined_.Open();
    }
    joined_.Wait();
  }

  // The owner's last call.
  void Disown() {
    if (forked()) return;
    Shutdown();
    if (ClaimThreads()) crew_.Detach();
    Unpin();
  }

  ExecutorStats stats() const {
    // Later counts are read first, with acquire, so no difference is negative.
    ExecutorStats stats = {.executed = crew_.executed(),
                           .refused = refused_.load(std::memory_order_relaxed)};
    stats.running = std::min(Popped() - stats.executed, crew_.size());
    stats.queued = LessHusks(Length());
    return stats;
  }

 private:
  // For a task that has its place. False if the pool has closed.
  [[gnu::always_inline]] bool Push(TaskNode* task) {
    submitted_here = true;
    Lane& lane = LaneAt(internal::ThreadNumber());
    const bool by_worker = crew_.SeatsCallingThread();
    if (by_worker && alone() && lane.PushAlone(task)) return true;
    Atomic<uint32_t>* sleeper = nullptr;
    if (!lane.Push(task, by_worker, [&](bool is_link) {
          sleeper = idle_.Rouse();
          if (sleeper == nullptr && !is_link) sleeper = standby_.Recall();
        })) {
      FreePlaces(1);
      return false;
    }
    // The task may have run by now, and this backend be gone.
    if (sleeper != nullptr) internal::Wake(sleeper);
    return true;
  }

  void RunInTurn(TaskNode* task) noexcept override {
    if (!alone() || forked()) return task->Run();
    TakePlace(Admission::kUnbounded);
    if (!Push(task)) crew_.RunRefused(task);
  }

  bool Sweep(int64_t max_length, internal::TaskList& husks) noexcept override {
    if (Length() > max_length) return false;
    for (Lane& lane : lanes_) FreePlaces(lane.Sweep(alone(), husks));
    return true;
  }

  int64_t Length() const {
    int64_t length = 0;
    for (const Lane& lane : lanes_) length += lane.size();
    return length;
  }

  int64_t Popped() const {
    int64_t popped = 0;
    for (const Lane& lane : lanes_) popped += lane.popped();
    return popped;
  }

  bool alone() const { return options_.threads == 1; }

  bool forked() const { return generation_ != internal::fork_generation; }

  // True for the one caller that joins or detaches. Relaxed: it guards no data.
  bool ClaimThreads() {
    return !threads_claimed_.exchange(true, std::memory_order_relaxed);
  }

  Lane& LaneAt(size_t index) { return lanes_[index & (lanes_.size() - 1)]; }

  // A task that is popped frees its place without a write to these counts,
  // which so stay in the submitter's cache. Relaxed throughout: they guard no
  // data.
  bool TakePlace(Admission admission) {
    if (!options_.max_queued) return true;
    int64_t taken = places_taken_.load(std::memory_order_relaxed);
    do {
      if (admission == Admission::kBounded && IsFull(taken)) {
        return false;
      }
    } while (!places_taken_.compare_exchange_weak(taken, taken + 1,
                                                  std::memory_order_relaxed));
    return true;
  }

  bool IsFull(int64_t taken) {
    if (taken - popped_seen_.load(std::memory_order_relaxed) <
        *options_.max_queued)
      return false;
    const int64_t popped = Popped();
    popped_seen_.store(popped, std::memory_order_relaxed);
    return LessHusks(taken - popped) >= *options_.max_queued;
  }

  // For tasks that are never going to be popped.
  void FreePlaces(int64_t count) {
    if (options_.max_queued) {
      places_taken_.fetch_sub(count, std::memory_order_relaxed);
    }
  }

  [[gnu::noinline]] absl::Status RefuseForked() {
    return Refuse(internal::ExecutorError(name(), internal::ForkedError()));
  }

  [[gnu::noinline]] absl::Status Refuse(const absl::Status& why) {
    refused_.fetch_add(1, std::memory_order_relaxed);
    return why;
  }

  // Keeps the invariant of IdleWorkers, after a change that may break it.
  void WakeIfNeeded() {
    if (idle_.needs_searcher() &&
        (std::ranges::any_of(lanes_, &Lane::HasTasks) || crew_.seat_wanted())) {
      Nudge();
    }
  }

  TaskNode* Pop(size_t index, Lane::Reach reach) {
    Lane& lane = LaneAt(index);
    return alone() ? lane.PopAlone(reach) : lane.Pop(reach);
  }

  // Tries each lane once, from the one after `lane`, which it moves along.
  TaskNode* Scan(size_t& lane) {
    for (size_t left = lanes_.size(); left > 0; --left) {
      if (LaneAt(++lane).size() == 0) continue;
      if (TaskNode* task = Pop(lane, Lane::Reach::kBack)) return task;
    }
    return nullptr;
  }

  // Of the lanes that other threads push to.
  int64_t CountLinks() {
    int64_t links = -LaneAt(internal::ThreadNumber()).links();
    for (const Lane& lane : lanes_) links += lane.links();
    return links;
  }

  // If other workers have queued links of late, waits while they keep that up.
  // True if so, and the caller is then counted as searching.
  bool StandBy(bool counted, int64_t& links_seen) {
    if (alone() || cores_ == 1 || CountLinks() == links_seen ||
        !standby_.TryTake()) {
      return false;
    }
    if (!counted) idle_.JoinSearch();
    standby_.Watch([&] { return links_seen = CountLinks(); });
    return true;
  }

  // Waits for a task. Null once the pool is closed and empty, or if a thread
  // wants its seat back.
  TaskNode* Search(size_t& lane, internal::SpinBudget& budget,
                   int64_t& links_seen) {
    if (TaskNode* task = Scan(lane)) return task;
    for (bool counted = idle_.StartSearch();; counted = true) {
      const bool closed = closed_.load();
      TaskNode* task = Scan(lane);
      if (closed) return task;
      if (task == nullptr && crew_.seat_wanted()) {
        if (counted) idle_.EndSearch();
        return nullptr;
      }
      if (task == nullptr && StandBy(counted, links_seen)) continue;
      if (task == nullptr && !standby_.napping() &&
          (counted || !idle_.has_sleepers())) {
        task = budget.Spin([&] { return Scan(lane); });
      }
      if (task == nullptr) idle_.PrepareToSleep();
      if (counted) idle_.EndSearch();
      WakeIfNeeded();
      if (task != nullptr) return task;
      idle_.Sleep();
    }
  }

  void Work(Crew::Member& member) override {
    // How many tasks a worker takes from one lane before it tries the others.
    constexpr int kTurn = 32;
    size_t lane = member.index();
    internal::SpinBudget budget(cores_);
    int64_t links_seen = 0;
    while (member.may_go_on()) {
      TaskNode* task = Search(lane, budget, links_seen);
      if (task == nullptr) return;
      int turn = 0;
      do {
        task->Run();
        member.CountTask();
      } while (++turn < kTurn && member.may_go_on() &&
               (task = Pop(lane, Lane::Reach::kFront)) != nullptr);
      // Tasks that come singly, or that submit others, may be links of a chain,
      // which waiting would only slow.
      const bool chain = std::exchange(submitted_here, false) || turn == 1;
      budget.LetBatchGrow(!chain && turn < kTurn);
    }
  }

  void Nudge() override {
    if (Atomic<uint32_t>* sleeper = idle_.Rouse()) internal::Wake(sleeper);
  }

  // Constant once the constructor returns.
  const ThreadPoolOptions options_;
  const uint32_t generation_ = internal::WatchForFork();
  const int cores_ = internal::UsableCores();
  std::vector<Lane> lanes_;
  absl::Status status_;
  absl::Status closed_error_ = internal::ShutDownError(options_.name);
  const absl::Status full_error_ =
      internal::QueueFullError(options_.name, options_.max_queued.value_or(0));

  Atomic<bool> closed_{false};
  Atomic<bool> threads_claimed_{false};
  internal::Latch joined_;
  internal::IdleWorkers idle_;
  alignas(internal::kCacheLine) internal::Standby standby_;
  Crew crew_;
  alignas(internal::kCacheLine) Atomic<int64_t> places_taken_{0};
  Atomic<int64_t> popped_seen_{0};  // At most Popped().
  Atomic<int64_t> refused_{0};      // Relaxed: it guards no data.
};

ThreadPool::ThreadPool(const ThreadPoolOptions& options)
    : ExecutorOwner(new Backend(options)) {}

ThreadPool::~ThreadPool() { backend<Backend>().Disown(); }

absl::Status ThreadPool::status() const { return backend<Backend>().status(); }

void ThreadPool::Shutdown() { backend<Backend>().Shutdown(); }

ExecutorStats ThreadPool::stats() const { return backend<Backend>().stats(); }

}  // namespace erelong
