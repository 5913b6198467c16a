// Deadlines, the manual clock, and all of Timer that needs no thread.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <memory>
#include <optional>
#include <random>
#include <ratio>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "erelong/base/context.h"
#include "erelong/base/thread_state.h"
#include "erelong/timers/deadline.h"
#include "erelong/timers/internal/timer_context.h"
#include "erelong/timers/manual_clock.h"
#include "erelong/timers/timer.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/unhandled_errors.h"

namespace erelong {
namespace {

using internal::kNever;
using internal::Nanos;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
namespace chrono = std::chrono;

static_assert(sizeof(internal::TimerEntry) <= 48);
static_assert(!std::is_constructible_v<TimeLimit, absl::Time>);
static_assert(
    !std::is_constructible_v<TimeLimit, chrono::system_clock::time_point>);
static_assert(!std::is_constructible_v<TimeLimit, int>);

Nanos EndFrom100(TimeLimit limit) { return internal::EndOf(limit, 100); }

TEST(TimeLimitTest, RoundsUp) {
  EXPECT_EQ(EndFrom100(absl::Microseconds(300)), 300'100);
  EXPECT_EQ(EndFrom100(absl::Nanoseconds(1.25)), 102);
  EXPECT_EQ(EndFrom100(chrono::milliseconds(2)), 2'000'100);
  EXPECT_EQ(EndFrom100(chrono::duration<int, std::pico>(1001)), 102);
  EXPECT_EQ(EndFrom100(chrono::duration<int, std::ratio<1, 3>>(1)),
            333'333'434);
  EXPECT_EQ(EndFrom100(chrono::duration<double>(0.1)), 100'000'100);
  EXPECT_EQ(EndFrom100(chrono::duration<float, std::nano>(0.5)), 101);
}

TEST(TimeLimitTest, ZeroNegativeAndNanEndAtOnce) {
  using Limits = std::numeric_limits<double>;
  for (const TimeLimit limit : std::vector<TimeLimit>{
           absl::ZeroDuration(), absl::Seconds(-1), -absl::InfiniteDuration(),
           chrono::hours::min(), chrono::duration<double>(-Limits::infinity()),
           chrono::duration<double>(Limits::quiet_NaN())}) {
    EXPECT_EQ(EndFrom100(limit), 100);
  }
}

TEST(TimeLimitTest, HugeLimitsNeverEnd) {
  for (const TimeLimit limit : std::vector<TimeLimit>{
           absl::InfiniteDuration(), absl::Hours(3'000'000),
           chrono::hours::max(), chrono::nanoseconds::max(),
           chrono::duration<uint64_t>::max(), chrono::duration<double>(1e10),
           chrono::duration<double>(std::numeric_limits<double>::infinity()),
           chrono::steady_clock::time_point::max(), Deadline::Never()}) {
    EXPECT_EQ(EndFrom100(limit), kNever);
  }
}

TEST(DeadlineTest, SharesTheSteadyClock) {
  const Deadline before = chrono::steady_clock::now();
  const Deadline now = Deadline::After(absl::ZeroDuration());
  EXPECT_LE(before, now);
  EXPECT_LE(now, chrono::steady_clock::now());
  EXPECT_EQ(Deadline::After(before), before);
}

TEST(DeadlineTest, SubtractsToADuration) {
  const Deadline start = internal::DeadlineAt(5);
  EXPECT_EQ((start + absl::Seconds(2)) - start, absl::Seconds(2));
  EXPECT_EQ(start - (start + absl::Seconds(2)), absl::Seconds(-2));
  EXPECT_EQ(Deadline::Never() - start, absl::InfiniteDuration());
}

TEST(DeadlineTest, ArithmeticSaturates) {
  const Deadline point = internal::DeadlineAt(-5);
  EXPECT_EQ(internal::NanosOf(point + absl::Nanoseconds(7)), 2);
  EXPECT_EQ(point + absl::InfiniteDuration(), Deadline::Never());
  EXPECT_EQ((point - absl::InfiniteDuration()).remaining(),
            absl::ZeroDuration());
  EXPECT_EQ(Deadline() - absl::Hours(1), Deadline::Never());
  EXPECT_EQ(Deadline().remaining(), absl::InfiniteDuration());
  EXPECT_FALSE(Deadline().expired());
}

TEST(DeadlineTest, ReadsTheTimerOfItsContext) {
  ManualClock clock;
  internal::TimerContext context;
  context.timer = internal::CoreOf(clock.timer()).get();
  const internal::ScopedContext scope(&context);
  const Deadline deadline = Deadline::After(absl::Seconds(1));
  clock.Advance(absl::Seconds(1) - absl::Nanoseconds(1));
  EXPECT_EQ(deadline.remaining(), absl::Nanoseconds(1));
  EXPECT_FALSE(deadline.expired());
  clock.Advance(absl::Nanoseconds(1));
  EXPECT_TRUE(deadline.expired());
  clock.Advance(absl::Seconds(1));
  EXPECT_EQ(deadline.remaining(), absl::ZeroDuration());
}

// A simulation of which only the timer may be used.
class TimerSimulation final : public internal::SimulationHooks {
 public:
  TimerSimulation() { internal::thread_state.simulation = this; }
  ~TimerSimulation() { internal::thread_state.simulation = nullptr; }

  internal::TimerCore& timer() override {
    return *internal::CoreOf(clock.timer());
  }
  internal::ExecutorBackend& executor() override { std::abort(); }
  uint64_t RandomBits() override { std::abort(); }
  absl::Status RunUntil(absl::FunctionRef<bool()>) override { std::abort(); }

  ManualClock clock;
};

TEST(DefaultTimerTest, BelongsToTheSimulationOfTheCallingThread) {
  Timer& usual = DefaultTimer();
  EXPECT_EQ(internal::CoreOf(usual).get(), &internal::CurrentTimer());
  {
    TimerSimulation simulation;
    EXPECT_EQ(&DefaultTimer(), &simulation.clock.timer());
    EXPECT_EQ(Deadline::After(absl::ZeroDuration()), simulation.clock.Now());
  }
  EXPECT_EQ(&DefaultTimer(), &usual);
}

class ManualClockTest : public testing::Test {
 protected:
  TimerHandle Note(TimeLimit limit, int id) {
    return timer_.Schedule(limit, [this, id] { fired_.push_back(id); }).value();
  }

  UnhandledErrors errors_;
  std::vector<int> fired_;
  ManualClock clock_;
  Timer& timer_ = clock_.timer();
};

TEST_F(ManualClockTest, IsExactToTheNanosecond) {
  Note(absl::Seconds(1), 1);
  clock_.Advance(absl::Seconds(1) - absl::Nanoseconds(1));
  EXPECT_THAT(fired_, ElementsAre());
  clock_.Advance(absl::Nanoseconds(1));
  EXPECT_THAT(fired_, ElementsAre(1));
}

TEST_F(ManualClockTest, FiresByDeadlineThenInTheOrderOfScheduling) {
  std::mt19937_64 random(1);
  std::vector<std::pair<Deadline, int>> expected;
  std::vector<std::pair<Deadline, int>> seen;
  for (int id = 0; id < 3000; ++id) {
    // Few distinct deadlines, each approached from many distances.
    const Nanos grain = (Nanos{1} << (random() % 8 * 4)) - 1;
    const Deadline deadline =
        internal::DeadlineAt((internal::NanosOf(clock_.Now()) | grain) + 1);
    expected.emplace_back(deadline, id);
    ASSERT_TRUE(timer_
                    .Schedule(deadline,
                              [&, id] { seen.emplace_back(clock_.Now(), id); })
                    .ok());
    clock_.Advance(absl::Nanoseconds(random() >> (44 + random() % 20)));
    // A census moves every entry, and must keep their order too.
    if (id % 100 == 0) timer_.PendingBySite();
  }
  clock_.Advance(Deadline::Never());
  std::ranges::sort(expected);
  EXPECT_TRUE(seen == expected);
  EXPECT_EQ(clock_.Now(), expected.back().first);
}

TEST_F(ManualClockTest, JumpsToTheNextFiniteDeadline) {
  const Deadline start = clock_.Now();
  const TimerHandle endless = Note(absl::InfiniteDuration(), 0);
  Note(absl::Minutes(1), 1).Cancel();
  Note(absl::Hours(1), 2);
  Note(absl::Hours(1), 3);
  const TimerHandle later = Note(absl::Hours(2), 4);
  EXPECT_TRUE(clock_.AdvanceToNext());
  EXPECT_THAT(fired_, ElementsAre(2, 3));
  EXPECT_TRUE(later.Cancel());
  EXPECT_FALSE(clock_.AdvanceToNext());
  EXPECT_EQ(clock_.Now(), start + absl::Hours(1));
  EXPECT_TRUE(endless.Cancel());
}

TEST_F(ManualClockTest, NeverMovesBack) {
  const Deadline start = clock_.Now();
  clock_.Advance(absl::Seconds(1));
  Note(start, 1);
  EXPECT_THAT(fired_, ElementsAre());
  clock_.Advance(start);
  EXPECT_THAT(fired_, ElementsAre(1));
  EXPECT_EQ(clock_.Now(), start + absl::Seconds(1));
}

TEST_F(ManualClockTest, CancelDestroysTheCallbackAtOnceAndSucceedsOnce) {
  auto capture = std::make_shared<int>();
  const std::weak_ptr<int> watch = capture;
  const TimerHandle handle =
      timer_.Schedule(absl::Hours(1), [held = std::move(capture)] {}).value();
  EXPECT_EQ(timer_.pending(), 1);
  EXPECT_TRUE(handle.Cancel());
  EXPECT_TRUE(watch.expired());
  EXPECT_EQ(timer_.pending(), 0);
  EXPECT_FALSE(handle.Cancel());
  EXPECT_FALSE(TimerHandle().Cancel());
}

TEST_F(ManualClockTest, ACallbackMayCancelAndScheduleItselfIncluded) {
  TimerHandle self;
  TimerHandle other;
  self = timer_
             .Schedule(absl::Seconds(1),
                       [&, move_only = std::make_unique<int>(3)] {
                         EXPECT_FALSE(self.Cancel());
                         EXPECT_TRUE(other.Cancel());
                         self = TimerHandle();
                         Note(absl::Seconds(1), *move_only);
                       })
             .value();
  other = Note(absl::Seconds(1), 2);
  clock_.Advance(absl::Seconds(2));
  EXPECT_THAT(fired_, ElementsAre(3));
}

TEST_F(ManualClockTest, ACallbackMayOwnItsHandle) {
  auto owned = std::make_shared<TimerHandle>();
  TimerHandle& handle = *owned;
  const std::weak_ptr<TimerHandle> watch = owned;
  handle =
      timer_.Schedule(absl::Hours(1), [held = std::move(owned)] {}).value();
  EXPECT_TRUE(handle.Cancel());
  EXPECT_TRUE(watch.expired());
}

TEST_F(ManualClockTest, ErrorsOfCallbacksAreReported) {
  absl::Status error = absl::DataLossError("returned");
  ASSERT_TRUE(timer_.Schedule(absl::Seconds(1), [&] { return error; }).ok());
  clock_.Advance(absl::Seconds(1));
  EXPECT_THAT(errors_.Take(), ElementsAre(error));
#ifdef __cpp_exceptions
  const auto throws = [] { throw std::runtime_error("thrown"); };
  ASSERT_TRUE(timer_.Schedule(absl::Seconds(1), throws).ok());
  clock_.Advance(absl::Seconds(1));
  EXPECT_THAT(errors_.Take(), ElementsAre(IsThrown("thrown")));
#endif
}

TEST_F(ManualClockTest, CountsWhatFiredAndWhatWasCancelled) {
  Note(absl::Seconds(1), 1);
  Note(absl::Seconds(1), 2);
  Note(absl::Seconds(1), 3).Cancel();
  clock_.Advance(absl::Seconds(1));
  const TimerHandle waiting = Note(absl::Seconds(1), 4);
  const TimerStats stats = timer_.stats();
  EXPECT_EQ(stats.pending, 1);
  EXPECT_EQ(stats.fired, 2);
  EXPECT_EQ(stats.cancelled, 1);
  EXPECT_EQ(stats.total_lateness, absl::ZeroDuration());
  EXPECT_EQ(stats.threads, 0);
}

TEST_F(ManualClockTest, GroupsWhatIsPendingByCallSite) {
  const auto ignore = [](const absl::Status&) {};
  const int line = __LINE__ + 1;
  ASSERT_TRUE(timer_.Schedule(Deadline::Never(), ignore).ok());
  for (int i = 128; i > 1; --i) {
    ASSERT_TRUE(timer_.Schedule(absl::Seconds(i), ignore).ok());
  }
  clock_.Advance(absl::Seconds(1));
  EXPECT_EQ(timer_.DumpPending(),
            absl::StrCat(__FILE__, ":", line + 2,
                         ": 127 pending, first due in 1s\n",  //
                         __FILE__, ":", line, ": 1 pending, never due\n"));
}

TEST_F(ManualClockTest, NoCallbackIsLostSilentlyWhenItsTimerDies) {
  absl::Status heard;
  std::optional<ManualClock> clock(std::in_place);
  Timer& timer = clock->timer();
  const auto hear = [&](absl::Status status) {
    heard = std::move(status);
    EXPECT_EQ(timer.Schedule(absl::Hours(1), [] {}).status(), heard);
  };
  const TimerHandle handle = timer.Schedule(Deadline::Never(), hear).value();
  ASSERT_TRUE(timer.Schedule(absl::Hours(1), [] { ADD_FAILURE(); }).ok());
  clock.reset();
  EXPECT_TRUE(absl::IsUnavailable(heard));
  EXPECT_FALSE(handle.Cancel());
  const std::vector<absl::Status> errors = errors_.Take();
  ASSERT_EQ(errors.size(), 1);
  EXPECT_TRUE(absl::IsUnavailable(errors[0]));
  EXPECT_THAT(errors[0].message(), HasSubstr("virtual_time_test.cc:"));
}

TEST_F(ManualClockTest, ACallbackMayDestroyTheClock) {
  auto clock = std::make_unique<ManualClock>();
  ASSERT_TRUE(
      clock->timer().Schedule(absl::Seconds(1), [&] { clock.reset(); }).ok());
  clock->Advance(absl::Seconds(2));
  EXPECT_EQ(clock, nullptr);
}

}  // namespace
}  // namespace erelong
