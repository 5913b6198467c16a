// The explorer, on small programs whose bugs are known.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <utility>

#include "erelong/base/platform.h"
#include "gtest/gtest.h"
#include "tests/explore/engine/explore.h"
#include "tests/explore/threads.h"

namespace erelong::explore {
namespace {

using internal::Atomic;
using internal::MonotonicNow;
using internal::WaitWhile;
using Order = std::memory_order;

// Expects `program` to fail first at `bound`, in the same way when replayed.
void ExpectFound(void (*program)(), int bound, const std::string& failure) {
  if (bound > 0) {
    EXPECT_EQ(Explore(program, bound - 1).failure, "");
  }
  const Report report = Explore(program, bound);
  EXPECT_EQ(report.failure.substr(0, failure.size()), failure);
  const Report replayed = Replay(program, report.schedule);
  EXPECT_EQ(replayed.failure, report.failure);
  EXPECT_EQ(replayed.trace, report.trace);
}

void ExpectCorrect(void (*program)()) {
  const Report report = Explore(program, /*bound=*/4);
  EXPECT_EQ(report.failure, "") << report.trace;
}

TEST(Explorer, FindsALostUpdate) {
  ExpectFound(
      [] {
        Atomic<int> count{0};
        const auto add = [&] { count.store(count.load() + 1); };
        Concurrently(add, add);
        Require(count.load() == 2);
      },
      1, "requirement failed");
}

TEST(Explorer, FindsABugThatNeedsThreePreemptions) {
  ExpectFound(
      [] {
        Atomic<int> turn{0};
        const auto play = [&](int first) {
          for (int i = first; i < 5; i += 2) {
            int expected = i;
            turn.compare_exchange_strong(expected, i + 1);
          }
        };
        Concurrently([&] { play(0); }, [&] { play(1); });
        Require(turn.load() != 5);
      },
      3, "requirement failed");
}

// The search's short cuts must lose none of the 90 ways in which three threads
// can take two tickets each, with steps between that it skips.
TEST(Explorer, ReachesEveryOrderOfConflictingSteps) {
  static std::array wanted = {0, 0, 1, 1, 2, 2};
  const auto program = [] {
    Atomic<int> ticket{0};
    std::array<int, 6> takers = {};
    const auto take = [&](int thread) {
      for (int i = 0; i < 2; ++i) {
        const Atomic<int> own{thread};
        takers[ticket.fetch_add(1)] = own.load();
      }
    };
    Concurrently([&] { take(0); }, [&] { take(1); }, [&] { take(2); });
    Require(takers != wanted);
  };
  do {
    EXPECT_TRUE(Explore(program, /*bound=*/3).failure.starts_with("require"))
        << testing::PrintToString(wanted);
  } while (std::ranges::next_permutation(wanted).found);
}

template <Order kStore, Order kLoad>
void PassMessage() {
  int message = 0;
  Atomic<bool> sent{false};
  Concurrently(
      [&] {
        message = 1;
        sent.store(true, kStore);
      },
      [&] { Require(!sent.load(kLoad) || message == 1); });
}

TEST(Explorer, FindsAMissingReleaseOrAcquire) {
  ExpectCorrect(PassMessage<Order::release, Order::acquire>);
  ExpectFound(PassMessage<Order::relaxed, Order::acquire>, 0, "data race");
  ExpectFound(PassMessage<Order::release, Order::relaxed>, 0, "data race");
}

template <Order kStore, Order kLoad>
void ExcludeLikeDekker() {
  Atomic<bool> left{false};
  Atomic<bool> right{false};
  Atomic<int> inside{0};
  const auto enter = [&](Atomic<bool>& mine, Atomic<bool>& theirs) {
    mine.store(true, kStore);
    if (!theirs.load(kLoad)) inside.fetch_add(1, Order::relaxed);
  };
  Concurrently([&] { enter(left, right); }, [&] { enter(right, left); });
  Require(inside.load() < 2);
}

TEST(Explorer, FindsAStaleLoad) {
  ExpectCorrect(ExcludeLikeDekker<Order::seq_cst, Order::seq_cst>);
  ExpectFound(ExcludeLikeDekker<Order::release, Order::seq_cst>, 1, "require");
  ExpectFound(ExcludeLikeDekker<Order::seq_cst, Order::acquire>, 1, "require");
}

TEST(Explorer, NeverLoadsBackwards) {
  ExpectCorrect([] {
    Atomic<int> value{0};
    Concurrently([&] { value.store(1, Order::relaxed); },
                 [&] {
                   const int first = value.load(Order::relaxed);
                   Require(value.load(Order::relaxed) >= first);
                 });
  });
}

template <Order kOrder>
void CountReferences() {
  struct Counted {
    Atomic<int> references{2};
    int value = 1;
  };
  auto* counted = new Counted;
  const auto use = [counted] {
    Require(counted->value == 1);
    if (counted->references.fetch_sub(1, kOrder) == 1) delete counted;
  };
  Concurrently(use, use);
}

TEST(Explorer, FindsAFreeThatIsNotOrderedAfterAUse) {
  ExpectCorrect(CountReferences<Order::acq_rel>);
  ExpectFound(CountReferences<Order::release>, 0, "data race");
}

TEST(Explorer, AcceptsSharedPointersAndNeighbouringBytes) {
  ExpectCorrect([] {
    struct Pair {
      bool left = false;
      bool right = false;
    };
    auto one = std::make_shared<Pair>();
    auto other = one;
    Concurrently([&] { std::exchange(one, nullptr)->left = true; },
                 [&] { std::exchange(other, nullptr)->right = true; });
  });
}

TEST(Explorer, FindsAUseAfterFree) {
  ExpectFound(
      [] {
        auto value = std::make_unique<int>(1);
        const int* borrowed = value.get();
        Atomic<bool> gone{false};
        Concurrently(
            [&] {
              value.reset();
              gone.store(true);
            },
            [&] { Require(!gone.load() || *borrowed == 1); });
      },
      0, "use after free");
}

TEST(Explorer, FindsAnOperationOnADestroyedAtomic) {
  ExpectFound(
      [] {
        auto word = std::make_unique<Atomic<int>>();
        Atomic<int>* borrowed = word.get();
        Concurrently([&] { word.reset(); }, [&] { borrowed->store(1); });
      },
      0, "use after free: an atomic");
}

TEST(Explorer, FindsALeak) {
  ExpectFound(
      [] {
        Atomic<int*> slot{nullptr};
        const auto fill = [&] {
          if (slot.load() == nullptr) slot.store(new int);
        };
        Concurrently(fill, fill);
        delete slot.load();
      },
      1, "leak: 4 bytes");
}

template <bool kChangesWord>
void WakeSleeper() {
  Atomic<uint32_t> bell{0};
  Atomic<bool> ready{false};
  Concurrently(
      [&] {
        while (!ready.load()) WaitWhile(bell, 0);
      },
      [&] {
        ready.store(true);
        if (kChangesWord) bell.store(1);
        internal::Wake(&bell);
      });
}

TEST(Explorer, FindsALostWakeUp) {
  ExpectCorrect(WakeSleeper<true>);
  ExpectFound(WakeSleeper<false>, 1, "deadlock");
}

TEST(Explorer, FindsALivelock) {
  ExpectFound(
      [] {
        Atomic<bool> first{false};
        Atomic<bool> second{false};
        const auto cross = [](Atomic<bool>& outer, Atomic<bool>& inner) {
          for (Atomic<bool>* lock : {&outer, &inner}) {
            while (lock->exchange(true)) internal::Backoff(0);
          }
          for (Atomic<bool>* lock : {&inner, &outer}) lock->store(false);
        };
        Concurrently([&] { cross(first, second); },
                     [&] { cross(second, first); });
      },
      1, "livelock");
}

TEST(Explorer, LetsTimePassForAThreadThatSpinsOnTheClock) {
  ExpectCorrect([] {
    const internal::Nanos end = MonotonicNow() + 3000;
    while (MonotonicNow() < end) internal::Backoff(0);
    Require(IdleTime() == 0);
  });
}

TEST(Explorer, FindsARelianceOnNoSpuriousFailure) {
  ExpectFound(
      [] {
        Atomic<int> word{0};
        int expected = 0;
        Require(word.compare_exchange_weak(expected, 1));
      },
      1, "requirement failed");
  ExpectFound(
      [] {
        Atomic<uint32_t> word{0};
        const internal::Nanos deadline = MonotonicNow() + 1000;
        WaitWhile(word, 0, deadline);
        Require(MonotonicNow() == deadline && IdleTime() == 1000);
      },
      1, "requirement failed");
}

TEST(Explorer, FindsARelianceOnSleepingLongEnough) {
  ExpectFound(
      [] {
        Atomic<bool> done{false};
        Concurrently([&] { done.store(true); },
                     [&] {
                       SleepFor(1'000'000'000);
                       Require(done.load());
                     });
      },
      1, "requirement failed");
}

TEST(Explorer, ReportsACrash) {
  ExpectFound([] { std::abort(); }, 0, "crash: Aborted");
}

TEST(Explorer, GivesFreshGlobalsToEachExecutionAndThreadLocalsToEachThread) {
  ExpectCorrect([] {
    static const int* const kept = new int(1);
    static int runs = 0;
    static thread_local int own = 7;
    Require(++runs == *kept);
    Atomic<int> steps{0};
    const auto count = [&] {
      ++own;
      steps.fetch_add(1);
      steps.fetch_add(1);
      Require(own == 8);
    };
    Concurrently(count, count);
    Require(own == 7);
  });
}

TEST(Explorer, RejectsAScheduleThatIsMalformedOrDoesNotFit) {
  EXPECT_EQ(Replay([] {}, "1:x").failure, "\"1:x\" is not a schedule");
  EXPECT_TRUE(
      Replay([] {}, "5:1").failure.starts_with("the schedule does not"));
}

}  // namespace
}  // namespace erelong::explore
