// Tasks that are cancelled while they wait in a queue.

#include <algorithm>
#include <atomic>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/executors/serial.h"
#include "erelong/executors/thread_pool.h"
#include "gtest/gtest.h"
#include "tests/executors/helpers.h"

namespace erelong {
namespace {

struct Tally {
  std::atomic<int> alive = 0;
  std::atomic<int> looks = 0;
};

// Is withdrawn by its submitter while its executor is stuck.
class Husk final : public internal::TaskNode {
 public:
  Husk(const Executor& executor, Tally& tally)
      : executor_(executor), tally_(tally) {
    ++tally.alive;
    EXPECT_EQ(internal::BackendOf(executor)->Enqueue(
                  this, internal::Admission::kBounded),
              absl::OkStatus());
  }

  void Withdraw() {
    withdrawn_ = true;
    internal::BackendOf(Executor(executor_))->NoteWithdrawn();
  }

  bool withdrawn() const noexcept override {
    ++tally_.looks;
    return withdrawn_;
  }
  void Abandon(absl::Status /*why*/) noexcept override { Run(); }
  void Run() noexcept override {
    EXPECT_TRUE(withdrawn_);
    internal::BackendOf(executor_)->NoteHuskFreed();
    --tally_.alive;
    delete this;
  }

 private:
  const Executor executor_;
  Tally& tally_;
  std::atomic<bool> withdrawn_ = false;
};

struct Kind {
  std::string name;
  int threads;
  bool serial;
};

class StuckQueue : public testing::TestWithParam<Kind> {
 protected:
  static constexpr int kMaxQueued = 2000;

  StuckQueue() {
    gates_[0].Occupy(executor_);
    if (GetParam().threads == 2) gates_[1].Occupy(pool_);
  }
  ~StuckQueue() override {
    Drain();
    EXPECT_EQ(tally_.alive, 0);
    EXPECT_EQ(stats().queued, 0);
    EXPECT_EQ(stats().running, 0);
  }

  void Drain() {
    if (std::exchange(drained_, true)) return;
    for (Gate& gate : gates_) gate.Open();
    pool_.Shutdown();
  }

  ExecutorStats stats() const {
    return GetParam().serial ? serial_.stats() : pool_.stats();
  }

  Tally tally_;
  Gate gates_[2];
  bool drained_ = false;
  ThreadPool pool_{{.threads = GetParam().threads, .max_queued = kMaxQueued}};
  const Serial serial_{pool_};
  const Executor executor_ =
      GetParam().serial ? Executor(serial_) : Executor(pool_);
};

INSTANTIATE_TEST_SUITE_P(Executors, StuckQueue,
                         testing::Values(Kind{"OneThread", 1, false},
                                         Kind{"TwoThreads", 2, false},
                                         Kind{"Serial", 1, true}),
                         [](const auto& kind) { return kind.param.name; });

TEST_P(StuckQueue, AWithdrawnTaskStopsCountingAtOnce) {
  auto* husk = new Husk(executor_, tally_);
  for (int i = 1; i < kMaxQueued; ++i) MustExecute(executor_, [] {});
  EXPECT_EQ(stats().queued, kMaxQueued);
  husk->Withdraw();
  EXPECT_EQ(stats().queued, kMaxQueued - 1);
  MustExecute(executor_, [] {});
  EXPECT_EQ(executor_.Execute([] {}).ok(), GetParam().serial);
}

TEST_P(StuckQueue, HusksAreSweptOutInConstantTimeAndTheRestRunInOrder) {
  constexpr int kLive = 1000;
  constexpr int kHusksEach = 100;
  std::vector<int> order(kLive);
  std::atomic<int> ran = 0;
  for (int live = 0; live < kLive; ++live) {
    MustExecute(executor_, [&, live] { order[live] = ran++; });
    for (int i = 0; i < kHusksEach; ++i)
      (new Husk(executor_, tally_))->Withdraw();
    ASSERT_LE(tally_.alive, live + 64);
  }
  EXPECT_EQ(stats().queued, kLive);
  EXPECT_LE(tally_.looks, 2 * kLive * kHusksEach);
  Drain();
  EXPECT_EQ(ran, kLive);
  EXPECT_TRUE(GetParam().threads > 1 || std::ranges::is_sorted(order));
}

TEST_P(StuckQueue, AWholeQueueThatTimesOutIsFreed) {
  std::vector<Husk*> husks(kMaxQueued);
  for (Husk*& husk : husks) husk = new Husk(executor_, tally_);
  for (Husk* husk : husks) husk->Withdraw();
  EXPECT_LE(tally_.alive, 64);
  EXPECT_EQ(stats().queued, 0);
}

}  // namespace
}  // namespace erelong
