// What happens to work that waits in an executor's queue for too long.

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/plugin.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/manual_clock.h"
#include "gmock/gmock.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace erelong {
namespace {

using StuckPoolTest = CheckedTest;

TEST_F(StuckPoolTest, RequestsThatTimeOutFreeTheirCapturesAndTheirPlaces) {
  ManualClock clock;
  Gate gate;
  ThreadPool pool({.threads = 1, .max_queued = 10});
  gate.Occupy(pool);
  const auto capture = std::make_shared<int>();
  int timed_out = 0;
  for (int i = 0; i < Scaled(100'000); ++i) {
    Future<void> request = WithTimer(clock.timer(), [&] {
      return Within(Async(pool, [capture] { ADD_FAILURE() << "ran"; }), Ms(1));
    });
    clock.Advance(Ms(1));
    timed_out += absl::IsDeadlineExceeded(request.BlockingGet()) ? 1 : 0;
  }
  EXPECT_EQ(timed_out, Scaled(100'000));
  EXPECT_EQ(capture.use_count(), 1);
  EXPECT_EQ(pool.stats().queued, 0);
  gate.Open();
}

// One worker whose tasks take 10 ms of virtual time, during which more arrive.
class Worker final : public ExecutorPlugin {
 public:
  absl::Status Submit(Task& task) override {
    tasks_.push_back(std::move(task));
    return absl::OkStatus();
  }

  // False if there was none.
  bool RunNext() {
    if (next_ == tasks_.size()) return false;
    Task task = std::move(tasks_[next_++]);
    task();
    return true;
  }

 private:
  std::vector<Task> tasks_;
  size_t next_ = 0;
};

struct Load {
  double times_capacity;
  bool flowing_deadline;
};

class OverloadTest : public CheckedTest,
                     public testing::WithParamInterface<Load> {
 protected:
  static constexpr int kCapacity = 1000;  // Tasks in the ten seconds.

  void Arrive() {
    const auto start = [this] {
      return Async(executor_, [this] { clock_.Advance(Ms(10)); });
    };
    WithTimer(clock_.timer(), [&] {
      return GetParam().flowing_deadline ? WithDeadline(Ms(100), start)
                                         : Within(start(), Ms(100));
    }).Finally(Inline(), [this](const absl::Status& status) {
      timely_ += status.ok() ? 1 : 0;
    });
  }

  void Run(absl::Duration one_without_deadline_every) {
    const int requests =
        static_cast<int>(kCapacity * GetParam().times_capacity);
    for (int i = 0; i < requests; ++i) {
      ASSERT_TRUE(
          clock_.timer()
              .Schedule(absl::Seconds(10) * i / requests, [this] { Arrive(); })
              .ok());
    }
    for (auto at = absl::ZeroDuration(); at < absl::Seconds(10);
         at += one_without_deadline_every) {
      const auto start = [this] {
        WithTimer(clock_.timer(), [this] {
          return Async(executor_, [this] { ++patient_; });
        }).Detach();
      };
      ASSERT_TRUE(clock_.timer().Schedule(at, start).ok());
    }
    while (worker_->RunNext() || clock_.AdvanceToNext()) {
    }
  }

  ManualClock clock_;
  const std::shared_ptr<Worker> worker_ = std::make_shared<Worker>();
  const Executor executor_ = MakeExecutor("worker", worker_);
  int timely_ = 0;
  int patient_ = 0;
};

TEST_P(OverloadTest, MostOfTheCapacityGoesToTimelyAnswers) {
  Run(/*one_without_deadline_every=*/Ms(100));
  EXPECT_GE(timely_, kCapacity * 0.95);
  EXPECT_EQ(patient_, 100);
}

INSTANTIATE_TEST_SUITE_P(, OverloadTest,
                         testing::Values(Load{1.2, false}, Load{1.2, true},
                                         Load{3, false}, Load{3, true}));

}  // namespace
}  // namespace erelong
