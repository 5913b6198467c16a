// Timer on real threads: wake-ups, take-overs, destruction, faults and races.

#include "erelong/timers/timer.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <latch>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/base/config.h"
#include "absl/status/status.h"
#include "absl/synchronization/blocking_counter.h"
#include "absl/synchronization/notification.h"
#include "absl/time/time.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/internal/blocking.h"
#include "erelong/executors/refusal.h"
#include "erelong/timers/deadline.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/unhandled_errors.h"

namespace erelong {
namespace {

using ::absl::Milliseconds;
using ::absl::Notification;
using ::testing::HasSubstr;

#if defined(ABSL_HAVE_THREAD_SANITIZER) || defined(ABSL_HAVE_ADDRESS_SANITIZER)
constexpr int kCrowd = 20'000;
#else
constexpr int kCrowd = 200'000;
#endif

constexpr absl::Duration kAtOnce = absl::ZeroDuration();

template <typename Fn>
TimerHandle Schedule(Timer& timer, TimeLimit limit, Fn fn) {
  return timer.Schedule(limit, std::move(fn)).value();
}

void Ignore(const absl::Status&) {}

void WaitOn(Timer& timer, TimeLimit limit) {
  Notification fired;
  Schedule(timer, limit, [&] { fired.Notify(); });
  fired.WaitForNotification();
}

// Returns once a callback holds one of the timer's threads, until `release`.
void Block(Timer& timer, Notification& release) {
  Notification blocked;
  Schedule(timer, kAtOnce, [&] {
    blocked.Notify();
    release.WaitForNotification();
  });
  blocked.WaitForNotification();
}

// While it lives, no thread can start: none can be given a stack.
class NoNewThreads {
 public:
  NoNewThreads() {
    pthread_getattr_default_np(&usual_);
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, size_t{1} << 60);
    pthread_setattr_default_np(&impossible);
    pthread_attr_destroy(&impossible);
  }
  ~NoNewThreads() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }

 private:
  pthread_attr_t usual_;
};

TEST(TimerTest, InvalidOptionsNameTheirField) {
  for (const auto& [field, options] :
       std::vector<std::pair<std::string, TimerOptions>>{
           {".name", {.name = ""}},
           {".standby_threads", {.standby_threads = -1}},
           {".take_over_after", {.take_over_after = kAtOnce}}}) {
    Timer timer(options);
    EXPECT_TRUE(absl::IsInvalidArgument(timer.status()));
    EXPECT_THAT(timer.status().message(), HasSubstr(field));
    EXPECT_EQ(timer.Schedule(kAtOnce, Ignore).status(), timer.status());
  }
}

TEST(TimerTest, StartsOneNamedThreadOnFirstUse) {
  std::array<char, 16> name = {};
  Notification fired;
  Timer timer({.name = "alarms", .take_over_after = absl::Hours(1)});
  EXPECT_EQ(timer.stats().threads, 0);
  Schedule(timer, absl::Hours(1), Ignore);
  EXPECT_EQ(timer.stats().threads, 1);
  Schedule(timer, kAtOnce, [&] {
    EXPECT_TRUE(internal::thread_state.serves_timer);
    pthread_getname_np(pthread_self(), name.data(), name.size());
    fired.Notify();
  });
  fired.WaitForNotification();
  EXPECT_STREQ(name.data(), "alarms");
}

TEST(TimerTest, ASoonerEntryWakesAThreadThatSleepsTowardsALaterOne) {
  Timer timer;
  Schedule(timer, absl::Hours(1), Ignore);
  for (int round = 0; round < 3; ++round) WaitOn(timer, Milliseconds(5));
  EXPECT_EQ(timer.pending(), 1);
}

TEST(TimerTest, NeverFiresEarly) {
  constexpr int kCount = 5000;
  absl::BlockingCounter fired(kCount);
  Timer timer;
  std::mt19937 random(1);
  for (int i = 0; i < kCount; ++i) {
    const Deadline deadline =
        timer.Now() + absl::Nanoseconds(random() % 30'000'000);
    Schedule(timer, deadline, [&, deadline] {
      EXPECT_GE(timer.Now(), deadline);
      fired.DecrementCount();
    });
  }
  fired.Wait();
}

TEST(TimerTest, ABatchRunsInDeadlineOrderWhicheverThreadsScheduledIt) {
  constexpr int kCount = 40;
  Notification release;
  std::vector<int> order;
  Timer timer({.standby_threads = 0});
  Block(timer, release);
  absl::BlockingCounter fired(kCount);
  for (int id = 0; id < kCount; ++id) {
    // Each thread takes the next shard, so the shards wrap around.
    std::thread([&] {
      Schedule(timer, kAtOnce, [&, id] {
        order.push_back(id);
        fired.DecrementCount();
      });
    }).join();
  }
  WaitOn(DefaultTimer(), Milliseconds(1));
  release.Notify();
  fired.Wait();
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TEST(TimerTest, SleepsWhileEntriesAreOnlyScheduledAndCancelled) {
  Timer timer;
  WaitOn(timer, kAtOnce);
  for (int i = 0; i < 10'000; ++i) {
    Schedule(timer, absl::Hours(1), Ignore).Cancel();
  }
  WaitOn(DefaultTimer(), Milliseconds(200));
  EXPECT_LE(timer.stats().wake_ups, 10);
}

TEST(TakeOverTest, TimersFireWhileOneThreadIsFree) {
  // The second round has threads to reuse.
  std::array<Notification, 2> releases;
  Timer timer({.standby_threads = 3});
  for (Notification& release : releases) {
    for (int i = 0; i < 3; ++i) Block(timer, release);
    WaitOn(timer, Milliseconds(1));
    release.Notify();
  }
  EXPECT_EQ(timer.stats().threads, 4);
  EXPECT_GE(timer.stats().take_overs, 6);
}

TEST(TakeOverTest, TheStandbyRunsTheRestOfTheBatch) {
  Notification gate;
  Notification second;
  Notification first;
  Timer timer({.standby_threads = 1});
  // With both threads held, the next two entries fall into one batch.
  Block(timer, gate);
  Block(timer, gate);
  Schedule(timer, kAtOnce, [&] {
    second.WaitForNotification();
    first.Notify();
  });
  Schedule(timer, kAtOnce, [&] { second.Notify(); });
  gate.Notify();
  first.WaitForNotification();
  EXPECT_GE(timer.stats().take_overs, 2);
}

TEST(TakeOverTest, AStandbyThatWentIdleStillTakesOver) {
  Notification release;
  Timer timer({.standby_threads = 1, .take_over_after = Milliseconds(1)});
  WaitOn(timer, kAtOnce);
  WaitOn(DefaultTimer(), Milliseconds(20));
  Block(timer, release);
  WaitOn(timer, kAtOnce);
  release.Notify();
  EXPECT_GE(timer.stats().take_overs, 1);
}

TEST(TakeOverTest, WithEveryThreadBlockedTimersAreLateButNotLost) {
  Notification release;
  absl::BlockingCounter fired(100);
  Timer timer({.standby_threads = 2});
  for (int i = 0; i < 3; ++i) Block(timer, release);
  for (int i = 0; i < 100; ++i) {
    Schedule(timer, kAtOnce, [&] { fired.DecrementCount(); });
  }
  WaitOn(DefaultTimer(), Milliseconds(20));
  EXPECT_EQ(timer.pending(), 100);
  release.Notify();
  fired.Wait();
  const TimerStats stats = timer.stats();
  EXPECT_EQ(stats.threads, 3);
  EXPECT_GE(stats.max_lateness, Milliseconds(20));
  EXPECT_GE(stats.total_lateness, 100 * Milliseconds(20));
}

TEST(TakeOverTest, ACallbackThatWaitsIsReplacedAtOnceWhileAStandbyIsLeft) {
  Notification release;
  absl::BlockingCounter ended(3);
  Timer timer({.standby_threads = 2, .take_over_after = absl::Hours(1)});
  for (int i = 0; i < 3; ++i) {
    Schedule(timer, kAtOnce, [&, i] {
      const internal::BlockingSection section;
      EXPECT_EQ(
          section.status().code(),
          i < 2 ? absl::StatusCode::kOk : absl::StatusCode::kResourceExhausted);
      section.status().ok() ? release.WaitForNotification() : release.Notify();
      ended.DecrementCount();
    });
  }
  ended.Wait();
  EXPECT_EQ(timer.stats().take_overs, 2);
}

TEST(DestructionTest, FailsWhatIsPendingBeforeItWaitsForCallbacks) {
  Notification started;
  Notification failed;
  bool finished = false;
  {
    Timer timer({.name = "doomed"});
    Schedule(timer, absl::Hours(1), [&](const absl::Status& status) {
      EXPECT_TRUE(absl::IsUnavailable(status) && IsRefusal(status));
      EXPECT_EQ(status.message(), "timer \"doomed\" was destroyed");
      failed.Notify();
    });
    Schedule(timer, kAtOnce, [&] {
      started.Notify();
      failed.WaitForNotification();
      WaitOn(DefaultTimer(), Milliseconds(5));
      finished = true;
    });
    started.WaitForNotification();
  }
  EXPECT_TRUE(finished);
}

TEST(DestructionTest, ACallbackMayDestroyItsTimer) {
  for (int round = 0; round < 200; ++round) {
    auto* timer = new Timer({.standby_threads = round % 3});
    std::atomic<int> heard = 0;
    Notification both_scheduled;
    Notification destroyed;
    const auto hear = [&](const absl::Status&) { ++heard; };
    Schedule(*timer, absl::Hours(1), hear);
    Schedule(*timer, kAtOnce, [&] {
      const Deadline together = timer->Now() + absl::Microseconds(100);
      Schedule(*timer, together, [&] {
        both_scheduled.WaitForNotification();
        delete timer;
        EXPECT_EQ(heard, 2);
        destroyed.Notify();
      });
      Schedule(*timer, together, hear);
      both_scheduled.Notify();
    });
    destroyed.WaitForNotification();
  }
}

TEST(DestructionTest, ATimerMayDieBeforeScheduleReturns) {
  for (int round = 0; round < 200; ++round) {
    auto* timer = new Timer;
    Notification destroyed;
    Schedule(*timer, kAtOnce, [&] {
      delete timer;
      destroyed.Notify();
    });
    destroyed.WaitForNotification();
  }
}

TEST(FaultTest, ScheduleFailsUntilItsThreadCanStart) {
  Timer timer({.name = "starved"});
  {
    const NoNewThreads no_new_threads;
    const auto capture = std::make_shared<int>();
    EXPECT_THAT(timer.Schedule(kAtOnce, [capture] {}).status().message(),
                HasSubstr("cannot start thread \"starved\""));
    EXPECT_EQ(capture.use_count(), 1);
    EXPECT_EQ(timer.pending(), 0);
  }
  WaitOn(timer, kAtOnce);
}

TEST(FaultTest, AStandbyThatCannotStartIsReportedOnceAndTriedAgain) {
  UnhandledErrors errors;
  Notification release;
  Timer timer;
  Schedule(timer, absl::Hours(1), Ignore);
  {
    const NoNewThreads no_new_threads;
    for (int i = 0; i < 3; ++i) WaitOn(timer, kAtOnce);
  }
  const std::vector<absl::Status> reported = errors.Take();
  ASSERT_EQ(reported.size(), 1);
  EXPECT_THAT(reported[0].message(), HasSubstr("cannot start thread"));
  Block(timer, release);
  WaitOn(timer, kAtOnce);
  release.Notify();
}

class ProcessDeathTest : public testing::Test {
 protected:
  ProcessDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

[[noreturn]] void ExitWithWorkInFlight() {
  Notification never;
  Schedule(DefaultTimer(), absl::Hours(1), Ignore);
  Block(DefaultTimer(), never);
  // The timer must still work while static objects are destroyed.
  std::atexit([] { WaitOn(DefaultTimer(), Milliseconds(1)); });
  std::exit(0);  // NOLINT(concurrency-mt-unsafe): it is what is tested.
}

TEST_F(ProcessDeathTest, PendingAndBlockedCallbacksDoNotHoldUpExit) {
  EXPECT_EXIT(ExitWithWorkInFlight(), testing::ExitedWithCode(0), "");
}

[[noreturn]] void StopWhileACrowdFallsDue() {
  absl::BlockingCounter fired(kCrowd);
  for (int i = 0; i < kCrowd; ++i) {
    Schedule(DefaultTimer(), Milliseconds(400),
             [&] { fired.DecrementCount(); });
  }
  // The kernel resumes the process every half second.
  sigevent event = {};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGCONT;
  const timespec pause = {.tv_sec = 0, .tv_nsec = 500'000'000};
  const itimerspec period = {.it_interval = pause, .it_value = pause};
  timer_t resume;
  if (timer_create(CLOCK_MONOTONIC, &event, &resume) != 0 ||
      timer_settime(resume, 0, &period, nullptr) != 0 || raise(SIGSTOP) != 0) {
    std::abort();
  }
  fired.Wait();
  std::_Exit(DefaultTimer().stats().fired == kCrowd ? 0 : 1);
}

TEST_F(ProcessDeathTest, AStoppedProcessFiresWhatIsOverdueWhenItResumes) {
  EXPECT_EXIT(StopWhileACrowdFallsDue(), testing::ExitedWithCode(0), "");
}

TEST(CrowdTest, ABacklogRunsByDeadlineAndThenInTheOrderOfScheduling) {
  constexpr int kThreads = 3;
  constexpr int kEach = 6000;
  struct Fired {
    Deadline deadline;
    int thread;
    int index;
  };
  Notification release;
  std::vector<Fired> order;
  absl::BlockingCounter fired(kThreads * kEach);
  Timer timer({.standby_threads = 0});
  Block(timer, release);
  const Deadline start = timer.Now() + Milliseconds(300);
  for (int thread = 0; thread < kThreads; ++thread) {
    std::thread([&] {
      std::mt19937 random(thread);
      // From hundreds of entries in each tick, with many ties, to a few.
      const int64_t step = std::array{500, 5000, 200'000}[thread];
      for (int index = 0; index < kEach; ++index) {
        const Deadline deadline =
            start +
            absl::Nanoseconds(step * static_cast<int64_t>(random() % 200));
        Schedule(timer, deadline, [&, entry = Fired{deadline, thread, index}] {
          order.push_back(entry);
          fired.DecrementCount();
        });
      }
    }).join();
  }
  // Schedule() would have moved a deadline that had passed.
  const bool in_time = timer.Now() < start;
  WaitOn(DefaultTimer(), start + Milliseconds(50));
  release.Notify();
  fired.Wait();
  if (!in_time) GTEST_SKIP() << "the machine was too slow to build the backlog";
  EXPECT_TRUE(std::ranges::is_sorted(order, {}, &Fired::deadline));
  std::array<std::pair<Deadline, int>, kThreads> last;
  last.fill({start, -1});
  for (const auto& [deadline, thread, index] : order) {
    const std::pair next(deadline, index);
    ASSERT_TRUE(std::exchange(last[thread], next) < next);
  }
}

TEST(CrowdTest, DestructionLosesNoEntryOfABacklog) {
  Notification release;
  Notification destroyed;
  int heard = 0;
  auto* timer = new Timer({.standby_threads = 0});
  Block(*timer, release);
  const Deadline together = timer->Now() + Milliseconds(50);
  Schedule(*timer, together, [&] {
    delete timer;
    destroyed.Notify();
  });
  for (int i = 0; i < 2000; ++i) {
    Schedule(*timer, together, [&](const absl::Status&) { ++heard; });
  }
  WaitOn(DefaultTimer(), together);
  release.Notify();
  destroyed.WaitForNotification();
  EXPECT_EQ(heard, 2000);
}

TEST(CrowdTest, ACensusIsExactWhileOtherEntriesComeGoAndFire) {
  Timer timer;
  const Deadline first = timer.Now() + absl::Hours(1);
  for (int i = 0; i < kCrowd; ++i) {
    ASSERT_TRUE(timer.Schedule(first + absl::Seconds(i), Ignore).ok());
  }
  std::atomic<int> censuses = 0;
  std::array<std::jthread, 2> counters;
  for (std::jthread& counter : counters) {
    counter = std::jthread([&] {
      const PendingSite largest = timer.PendingBySite().at(0);
      EXPECT_EQ(largest.count, kCrowd);
      EXPECT_EQ(largest.earliest, first);
      ++censuses;
    });
  }
  while (censuses < 2) {
    const TimerHandle handle = Schedule(timer, absl::Hours(2), Ignore);
    WaitOn(timer, absl::Microseconds(300));
    EXPECT_TRUE(handle.Cancel());
  }
  EXPECT_EQ(timer.pending(), kCrowd);
}

TEST(RaceTest, EachEntryEitherFiresOrIsCancelledOnce) {
  constexpr int kThreads = 4;
  constexpr size_t kInFlight = 32;
  std::vector<std::atomic<int>> outcomes(kCrowd);
  absl::BlockingCounter ended(kCrowd);
  // Take-overs join the race.
  Timer timer({.take_over_after = absl::Microseconds(20)});
  const auto end = [&](int id) {
    ++outcomes[id];
    ended.DecrementCount();
  };
  std::array<std::jthread, kThreads> threads;
  for (int first = 0; first < kThreads; ++first) {
    threads[first] = std::jthread([&, first] {
      std::mt19937 random(first);
      std::array<std::pair<TimerHandle, int>, kInFlight> ring;
      for (int id = first; id < kCrowd; id += kThreads) {
        auto& [handle, handle_id] = ring[random() % kInFlight];
        if (handle.Cancel()) end(handle_id);
        handle = Schedule(timer, absl::Nanoseconds(random() % 50'000),
                          [&, id] { end(id); });
        handle_id = id;
      }
    });
  }
  ended.Wait();
  for (const std::atomic<int>& count : outcomes) ASSERT_EQ(count, 1);
  const TimerStats stats = timer.stats();
  EXPECT_EQ(stats.pending, 0);
  EXPECT_EQ(stats.fired + stats.cancelled, kCrowd);
}

TEST(RaceTest, CancelsRaceWithEachOtherAndWithDestruction) {
  constexpr int kEntries = 200;
  for (int round = 0; round < 100; ++round) {
    std::array<std::atomic<int>, kEntries> outcomes = {};
    std::array<TimerHandle, kEntries> handles;
    std::optional<Timer> timer(std::in_place);
    for (int id = 0; id < kEntries; ++id) {
      handles[id] = Schedule(*timer, absl::Microseconds(10 * id),
                             [&, id](const absl::Status&) { ++outcomes[id]; });
    }
    std::latch start(3);
    const auto cancel_all = [&] {
      start.arrive_and_wait();
      for (int id = 0; id < kEntries; ++id) {
        if (handles[id].Cancel()) ++outcomes[id];
      }
    };
    {
      const std::jthread one(cancel_all);
      const std::jthread two(cancel_all);
      start.arrive_and_wait();
      // The successor reuses the shards.
      timer.emplace();
      Schedule(*timer, absl::Hours(1), Ignore);
    }
    for (const std::atomic<int>& count : outcomes) ASSERT_EQ(count, 1);
    ASSERT_EQ(timer->pending(), 1);
  }
}

TEST(RaceTest, NoWakeUpIsLostAsTheThreadGoesToSleep) {
  Timer timer;
  std::array<std::jthread, 2> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 2000; ++i) WaitOn(timer, absl::Microseconds(i % 40));
    });
  }
  for (std::jthread& thread : threads) thread.join();
  EXPECT_EQ(timer.stats().fired, 4000);
}

}  // namespace
}  // namespace erelong
