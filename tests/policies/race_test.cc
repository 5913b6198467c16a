// The policies on real threads and the real timer.

#include <atomic>
#include <cstdint>
#include <memory>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/synchronization/blocking_counter.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/future.h"
#include "erelong/futures/hedge.h"
#include "erelong/futures/limit.h"
#include "erelong/futures/retry.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/timer.h"
#include "gtest/gtest.h"

namespace erelong {
namespace {

constexpr int kThreads = 4;
constexpr int kRounds = 1000;

class RaceTest : public testing::Test {
 protected:
  // Each thread starts calls, and cancels, times out or awaits them at random.
  // Returns when all their work has ended.
  template <typename Start>
  void Hammer(Start start) {
    Scope scope;
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int seed = 0; seed < kThreads; ++seed) {
      threads.emplace_back([&, seed] {
        std::mt19937 random(seed);
        for (int round = 0; round < kRounds; ++round) {
          Future<void> call = scope.Run(start);
          const uint32_t fate = random() % 3;
          if (fate == 1) call.Cancel();
          if (fate == 2) {
            call = Within(std::move(call), absl::Microseconds(random() % 50));
          }
          const absl::Status status = call.BlockingGet();
          EXPECT_TRUE(fate != 0 || status.ok()) << status;
        }
      });
    }
    threads.clear();
    EXPECT_TRUE(scope.Join().BlockingGet().ok());
  }

  ThreadPool pool_{{.name = "race", .threads = 3}};
};

TEST_F(RaceTest, ConcurrencyStaysWithinTheLimitAndNoPermitIsLost) {
  ConcurrencyLimiter limiter({.max_running = 2});
  std::atomic<int> running = 0;
  const auto work = [&] {
    EXPECT_LE(++running, 2);
    std::this_thread::yield();
    --running;
  };
  Hammer([&] {
    return limiter.Run(pool_, [&] {
      return WithinOr(Async(pool_, work), absl::Microseconds(10));
    });
  });
  pool_.Shutdown();
  EXPECT_EQ(limiter.running(), 0);
  EXPECT_EQ(limiter.queued(), 0);
}

TEST_F(RaceTest, ALimitOfOneOrdersPlainMemory) {
  ConcurrencyLimiter limiter({.max_running = 1});
  int plain = 0;
  std::atomic<int> calls = 0;
  Hammer([&] {
    return limiter.Run(Inline(), [&] {
      const int before = plain;
      std::this_thread::yield();
      plain = before + 1;
      calls.fetch_add(1, std::memory_order_relaxed);
    });
  });
  EXPECT_EQ(plain, calls);
}

TEST_F(RaceTest, TheRateIsNeverExceeded) {
  constexpr double kPerSecond = 20'000;
  RateLimiter limiter({.per_second = kPerSecond});
  std::atomic<int> calls = 0;
  const Deadline start = DefaultTimer().Now();
  Hammer([&] { return limiter.Run(pool_, [&] { ++calls; }); });
  const auto nanos = static_cast<double>(
      internal::NanosOf(DefaultTimer().Now()) - internal::NanosOf(start));
  EXPECT_LE(calls, 1 + nanos / 1e9 * kPerSecond);
  EXPECT_EQ(limiter.queued(), 0);
}

TEST_F(RaceTest, HedgesAndRetriesEndAndFreeTheirFunction) {
  const auto capture = std::make_shared<int>();
  std::atomic<uint32_t> calls = 0;
  const auto flaky = [&calls, capture] {
    return ++calls % 3 == 0 ? absl::UnavailableError("") : absl::OkStatus();
  };
  const auto hedged = [&] {
    return Hedge(pool_, {.delay = absl::Microseconds(5), .max_attempts = 3},
                 flaky);
  };
  Hammer([&] {
    return Retry(
        pool_, {.max_attempts = 100, .initial_backoff = absl::Microseconds(1)},
        hedged);
  });
  pool_.Shutdown();
  EXPECT_EQ(capture.use_count(), 2);
}

TEST_F(RaceTest, ABudgetIsNotOverspent) {
  RetryBudget budget({.max_tokens = 1000});
  std::atomic<int> calls = 0;
  absl::BlockingCounter unanswered(kRounds);
  for (int i = 0; i < kRounds; ++i) {
    Retry(pool_, {.initial_backoff = absl::ZeroDuration(), .budget = &budget},
          [&] { return ++calls, absl::UnavailableError(""); })
        .Finally(Inline(),
                 [&](const absl::Status&) { unanswered.DecrementCount(); });
  }
  unanswered.Wait();
  EXPECT_EQ(calls, kRounds + 1000);
}

}  // namespace
}  // namespace erelong
