// Two threads meet at the same future, many times over.

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/synchronization/blocking_counter.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/manual_clock.h"
#include "erelong/timers/timer.h"
#include "gtest/gtest.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace erelong {
namespace {

using enum absl::StatusCode;

// On the heap, so that a sanitizer sees a value that is leaked or freed twice.
using Value = std::shared_ptr<int>;

constexpr int kBatch = 2'500;
constexpr int kTrials = Scaled(50'000);

struct Trial {
  Trial() { std::tie(promise, future) = MakePromise<Value>(); }

  auto Recorder() {
    return [this](const Result<Value>& result) {
      code = result.status().code();
      results.fetch_add(1, std::memory_order_relaxed);
    };
  }

  void AddHook(const Value& capture) {
    promise.OnCancel(
        [this, capture] { hooks.fetch_add(1, std::memory_order_relaxed); });
  }

  Promise<Value> promise;
  Future<Value> future;
  Promise<Value> other_promise;
  bool won = false;
  bool other_won = false;
  absl::StatusCode code = kUnknown;
  std::atomic<int> results = 0;
  std::atomic<int> hooks = 0;
};

using Step = absl::FunctionRef<void(Trial&)>;

// Calls `step` for each trial, in step with a thread that does the same. It
// waits only briefly, so a busy machine costs overlap but not time. Relaxed, so
// that the pacing hides no race from ThreadSanitizer.
void KeepPace(std::vector<Trial>& trials, Step step, std::atomic<int>& own,
              const std::atomic<int>& other, std::minstd_rand& random) {
  constexpr int kPatience = 1'000;
  for (int i = 1; Trial& trial : trials) {
    own.store(i, std::memory_order_relaxed);
    for (int spins = 0;
         spins < kPatience && other.load(std::memory_order_relaxed) < i;) {
      ++spins;
    }
    for (auto delay = random() % 128; delay > 0; --delay) {
      std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    step(trial);
    ++i;
  }
}

class RaceTest : public CheckedTest {
 protected:
  ~RaceTest() override {
    EXPECT_EQ(value_.use_count(), 1);
    EXPECT_EQ(clock_.timer().pending(), 0);
  }

  // For each trial: `prepare`, then `left` against `right`, then `holds`.
  void Run(int count, Step prepare, Step left, Step right,
           absl::FunctionRef<bool(Trial&)> holds) {
    std::minstd_rand left_random(1);
    std::minstd_rand right_random(2);
    for (int done = 0; done < count;) {
      std::vector<Trial> trials(kBatch);
      for (Trial& trial : trials) prepare(trial);
      std::atomic<int> left_at = 0;
      std::atomic<int> right_at = 0;
      std::thread other(
          [&] { KeepPace(trials, right, right_at, left_at, right_random); });
      KeepPace(trials, left, left_at, right_at, left_random);
      other.join();
      for (Trial& trial : trials) {
        ASSERT_TRUE(holds(trial))
            << "trial " << done << ": " << trial.results << " results, "
            << trial.hooks << " hooks, " << trial.code;
        ++done;
      }
    }
  }

  // Each limit ends one tick after the one before.
  Deadline NextDeadline() { return last_ = last_ + absl::Nanoseconds(1); }

  void Limit(Trial& trial) {
    WithTimer(clock_.timer(), [&] {
      trial.future = Within(std::move(trial.future), NextDeadline());
    }).Detach();
  }

  static void Nothing(Trial& /*trial*/) {}
  static void Finish(Trial& t) {
    std::move(t.future).Finally(Inline(), t.Recorder());
  }
  static void Cancel(Trial& t) { t.future.Cancel(); }

  const Value value_ = std::make_shared<int>();
  ManualClock clock_;
  const std::function<void(Trial&)> set_ = [this](Trial& t) {
    t.won = t.promise.Set(value_);
  };
  const std::function<void(Trial&)> tick_ = [this](Trial& /*trial*/) {
    clock_.Advance(absl::Nanoseconds(1));
  };

 private:
  Deadline last_ = clock_.Now();
};

TEST_F(RaceTest, SetAgainstAttach) {
  Run(
      kTrials, Nothing, set_,
      [](Trial& t) {
        t.future = std::move(t.future).Then(Inline(), std::identity());
        Finish(t);
      },
      [](Trial& t) { return t.results == 1 && t.code == kOk; });
}

TEST_F(RaceTest, SetAgainstSet) {
  Run(
      kTrials, Finish, set_,
      [](Trial& t) { t.other_won = t.promise.Set(Boom()); },
      [](Trial& t) {
        return t.results == 1 && t.won != t.other_won &&
               t.code == (t.won ? kOk : kDataLoss);
      });
}

TEST_F(RaceTest, TheLastTwoCopiesOfAPromiseDieTogether) {
  Run(
      kTrials,
      [](Trial& t) {
        t.other_promise = t.promise;
        Finish(t);
      },
      [](Trial& t) { t.promise = {}; }, [](Trial& t) { t.other_promise = {}; },
      [](Trial& t) { return t.results == 1 && t.code == kAborted; });
}

TEST_F(RaceTest, SetAgainstDrop) {
  Run(
      kTrials, [&](Trial& t) { t.AddHook(value_); },
      [&](Trial& t) { std::exchange(t.promise, {}).Set(value_); },
      [](Trial& t) { t.future = {}; },
      [&](Trial& t) { return t.hooks <= 1 && value_.use_count() == 1; });
}

TEST_F(RaceTest, OnCancelAgainstCancel) {
  Run(
      kTrials, Nothing, [&](Trial& t) { t.AddHook(value_); }, Cancel,
      [](Trial& t) { return t.hooks == 1; });
}

TEST_F(RaceTest, OnCancelAgainstSet) {
  Run(
      kTrials, Finish, [&](Trial& t) { t.AddHook(value_); }, set_,
      [&](Trial& t) { return t.hooks == 0 && value_.use_count() == 1; });
}

TEST_F(RaceTest, CancelAgainstAStageThatReturnsAFuture) {
  Run(
      kTrials,
      [](Trial& t) {
        t.future = std::move(t.future).Handle(Inline(), [&t](auto) {
          Future<Value> inner;
          std::tie(t.other_promise, inner) = MakePromise<Value>();
          return inner;
        });
      },
      set_, Cancel, [](Trial& t) { return t.other_promise.cancelled(); });
}

TEST_F(RaceTest, CancelAgainstATailCall) {
  Run(
      kTrials,
      [](Trial& t) {
        const auto last_round = [&t](auto) {
          Future<Value> inner;
          std::tie(t.other_promise, inner) = MakePromise<Value>();
          return inner;
        };
        t.future = Async(Inline(), [&] {
                     return std::move(t.future).Handle(Inline(), last_round);
                   }).Observe(Inline(), t.Recorder());
      },
      set_, Cancel,
      [&](Trial& t) {
        return t.other_promise.cancelled() && t.other_promise.Set(value_) &&
               t.results == 1;
      });
}

TEST_F(RaceTest, TheResultAgainstTheTimeoutAMillionTimes) {
  Run(
      Scaled(1'000'000),
      [&](Trial& t) {
        Limit(t);
        Finish(t);
      },
      set_, tick_,
      [](Trial& t) {
        return t.results == 1 &&
               t.code == (t.promise.cancelled() ? kDeadlineExceeded : kOk);
      });
}

TEST_F(RaceTest, TheResultAgainstTheFallback) {
  Run(
      kTrials,
      [&](Trial& t) {
        WithTimer(clock_.timer(), [&] {
          return WithinOr(std::move(t.future), NextDeadline(), value_);
        }).Finally(Inline(), t.Recorder());
      },
      [](Trial& t) { t.promise.Set(Boom()); }, tick_,
      [](Trial& t) {
        return t.results == 1 &&
               t.code == (t.promise.cancelled() ? kOk : kDataLoss);
      });
}

TEST_F(RaceTest, CancelAgainstTheTimeoutOrTheResult) {
  for (const bool times_out : {true, false}) {
    Run(
        kTrials,
        [&](Trial& t) {
          t.AddHook(value_);
          Limit(t);
        },
        [](Trial& t) {
          Cancel(t);
          Finish(t);
        },
        times_out ? tick_ : set_,
        [&](Trial& t) {
          if (t.code != kCancelled &&
              t.code != (times_out ? kDeadlineExceeded : kOk)) {
            return false;
          }
          return t.results == 1 && (times_out ? t.hooks == 1 : t.hooks <= 1);
        });
  }
}

TEST_F(RaceTest, TheRealTimerAgainstAPool) {
  std::atomic<int> unexpected = 0;
  absl::BlockingCounter finished(kTrials);
  ThreadPool pool({.threads = 2});
  Timer timer;
  std::minstd_rand random(3);
  for (int i = 0; i < kTrials; ++i) {
    WithTimer(timer, [&] {
      return Within(Async(pool, [value = value_] { return value; }),
                    absl::Microseconds(random() % 200));
    }).Finally(pool, [&](const Result<Value>& result) {
      if (!result.ok() && !IsDeadlineExceeded(result.status())) ++unexpected;
      finished.DecrementCount();
    });
  }
  finished.Wait();
  EXPECT_EQ(unexpected, 0);
  EXPECT_EQ(timer.pending(), 0);
}

TEST_F(RaceTest, ResultsAgainstTheDestructionOfThePoolAndTheTimer) {
  for (int round = 0; round < Scaled(200); ++round) {
    std::vector<Trial> trials(200);
    std::optional<ThreadPool> pool(ThreadPoolOptions{.threads = 1});
    std::optional<Timer> timer(std::in_place);
    for (Trial& t : trials) {
      WithTimer(*timer, [&] {
        return Within(std::move(t.future), absl::Hours(1));
      }).Finally(*pool, t.Recorder());
    }
    std::thread producer([&] {
      for (Trial& t : trials) set_(t);
    });
    timer.reset();
    pool.reset();
    producer.join();
    for (const Trial& t : trials) {
      ASSERT_EQ(t.results, 1);
      ASSERT_TRUE(t.code == kOk || t.code == kUnavailable) << t.code;
    }
  }
}

Future<void> Forever(const Executor& executor, const Value& capture) {
  return Async(executor,
               [executor, capture] { return Forever(executor, capture); });
}

TEST_F(RaceTest, ATimeoutStopsRoundsThatRunOnAPool) {
  // Its destructor would refuse the next round, so the test waits for the end.
  const ThreadPool pool({.threads = 2});
  std::minstd_rand random(4);
  for (int i = 0; i < Scaled(400); ++i) {
    Work<void> ended;
    const absl::Status timed_out =
        Within(Forever(pool, value_)
                   .Observe(Inline(),
                            [promise = ended.promise](const absl::Status& s) {
                              promise.Set(s);
                            }),
               absl::Microseconds(random() % 300))
            .BlockingGet();
    ASSERT_EQ(timed_out.code(), kDeadlineExceeded);
    // A round may also be shed, just as the timeout fires.
    const absl::Status end = ended.future.BlockingGet();
    ASSERT_TRUE(end == timed_out || end.message().starts_with("shed:")) << end;
  }
}

}  // namespace
}  // namespace erelong
