// What a coroutine waits for when it gives up on work, and what it does not.

#include "erelong/futures/borrow.h"

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/loop.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/manual_clock.h"
#include "gmock/gmock.h"
#include "tests/compose/support.h"

namespace erelong {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::Property;

// Ends after 100 ms, cancelled or not.
Future<void> Stubborn() {
  return Shield([] { return Sleep(Ms(100)); });
}

template <typename Parameter>
Future<void> Takes(Parameter /*parameter*/) {
  co_await Try(Stubborn());
}

struct Item {
  Future<void> Run() const { co_await Try(Stubborn()); }
  int number = 0;
};

Future<void> Process(const Item& /*item*/) { co_await Try(Stubborn()); }

Future<void> Append(std::string* text) {
  co_await Try(Stubborn());
  *text += std::string(100, 'x');
}

class BorrowTest : public ComposeTest {
 protected:
  // How long it takes `body` to end.
  template <typename Body>
  absl::Duration TimeOf(Body body) {
    const absl::Duration start = simulation_.elapsed();
    simulation_.Await(body()).IgnoreError();
    const absl::Duration took = simulation_.elapsed() - start;
    simulation_.Advance(absl::InfiniteDuration());
    return took;
  }

  // How long a coroutine waits for `start(local)` under a limit of 10 ms.
  template <typename Start>
  absl::Duration WaitFor(Start start) {
    return TimeOf([&]() -> Future<void> {
      std::string local = "local";
      co_await Try(Within(start(local), Ms(10)));
    });
  }
};

const absl::Duration kOnTime = Ms(10);
const absl::Duration kAtItsEnd = Ms(100);

TEST_F(BorrowTest, ACoroutineWithAReferencePointerOrViewIsWaitedFor) {
  using Text = std::string;
  EXPECT_EQ(WaitFor([](Text& local) { return Append(&local); }), kAtItsEnd);
  EXPECT_EQ(WaitFor(Takes<const Text&>), kAtItsEnd);
  EXPECT_EQ(WaitFor(Takes<std::string_view>), kAtItsEnd);
  EXPECT_EQ(WaitFor([](Text& local) { return Takes(local.begin()); }),
            kAtItsEnd);
  EXPECT_EQ(WaitFor(Takes<std::span<char>>), kAtItsEnd);
  EXPECT_EQ(WaitFor(Takes<std::reference_wrapper<Text>>), kAtItsEnd);
}

TEST_F(BorrowTest, ACoroutineThatOwnsItsParametersIsAbandonedOnTime) {
  EXPECT_EQ(WaitFor(Takes<std::string>), kOnTime);
  EXPECT_EQ(WaitFor([](auto&) { return Takes(std::make_unique<int>()); }),
            kOnTime);
}

TEST_F(BorrowTest, AMemberCoroutineBorrowsOnlyIfItIsCalledOnALocal) {
  EXPECT_EQ(TimeOf([]() -> Future<void> {
              const Item local;
              co_await Try(Within(local.Run(), Ms(10)));
            }),
            kAtItsEnd);
  static constexpr Item kService;
  EXPECT_EQ(WaitFor([](auto&) { return kService.Run(); }), kOnTime);
}

TEST_F(BorrowTest, AReferenceIntoALocalContainerBorrows) {
  EXPECT_EQ(TimeOf([]() -> Future<void> {
              const std::vector<Item> items(1);
              co_await Try(Within(Process(items[0]), Ms(10)));
            }),
            kAtItsEnd);
}

TEST_F(BorrowTest, ALambdaBorrowsJustIfItCapturesByReference) {
  EXPECT_EQ(WaitFor([this](std::string& local) {
              return Async(queue_, [&]() -> Future<void> {
                co_await Try(Append(&local));
              });
            }),
            kAtItsEnd);
  EXPECT_EQ(WaitFor([this](std::string& local) {
              return Async(queue_, [&local, copy = local]() -> Future<void> {
                co_await Try(Stubborn());
                local += copy;
              });
            }),
            kAtItsEnd);
  EXPECT_EQ(WaitFor([this](std::string& local) {
              return Async(
                  queue_,
                  [local, box = std::make_unique<int>()]() -> Future<void> {
                    co_await Try(Stubborn());
                  });
            }),
            kOnTime);
}

TEST(Borrows, TellsClosuresApart) {
  int local = 0;
  const auto inner = [&local] { return local; };
  EXPECT_TRUE(Borrows(inner));
  EXPECT_TRUE(Borrows([inner, text = std::string()] { return inner(); }));
  EXPECT_TRUE(Borrows(std::ref(inner)));
  EXPECT_FALSE(Borrows([local] { return local; }));
  EXPECT_FALSE(Borrows([box = std::make_unique<int>()] {}));
  EXPECT_FALSE(Borrows(BorrowingIf(false, inner)));
  EXPECT_TRUE(Borrows(BorrowingIf(true, [] {})));
#ifdef __clang__
  EXPECT_FALSE(Borrows([call = std::function<void()>()] {}));
#endif
}

TEST_F(BorrowTest, APromiseBorrowsOnlyIfItSaysSo) {
  EXPECT_EQ(WaitFor([](auto&) { return Stubborn(); }), kOnTime);
  EXPECT_EQ(WaitFor([](auto&) { return Borrowing(Stubborn()); }), kAtItsEnd);
}

TEST_F(BorrowTest, ABorrowerThatCanNoLongerStartIsNotWaitedFor) {
  EXPECT_EQ(WaitFor([this](std::string& local) {
              return Stubborn().Then(queue_, [&] { local.clear(); });
            }),
            kOnTime);
  EXPECT_EQ(WaitFor([this](std::string& local) {
              return Stubborn().Handle(
                  queue_, [&](const absl::Status&) { local.clear(); });
            }),
            kAtItsEnd);
}

TEST_F(BorrowTest, EveryWayOfGivingUpWaits) {
  const auto time_of = [this](auto give_up) {
    return TimeOf([&]() -> Future<void> {
      std::string local;
      co_await Try(give_up(local));
    });
  };
  using Text = std::string;
  EXPECT_EQ(time_of([](Text& s) { return WithinOr(Append(&s), Ms(10)); }),
            kAtItsEnd);
  EXPECT_EQ(time_of([](Text& s) { return Race(Append(&s), Sleep(Ms(10))); }),
            kAtItsEnd);
  EXPECT_EQ(time_of([](Text& s) { return Any(Append(&s), Ready()); }),
            kAtItsEnd);
  EXPECT_EQ(time_of([](Text& s) { return Within(Append(&s), Ms(0)); }),
            kAtItsEnd);
  EXPECT_EQ(time_of([](Text& s) {
              return WithDeadline(Ms(10), [&] { return Append(&s); });
            }),
            kAtItsEnd);
  EXPECT_EQ(time_of([](Text& s) {
              return Within(Shield([&] { return Append(&s); }), Ms(10));
            }),
            kAtItsEnd);
  EXPECT_EQ(time_of([](Text& s) {
              return Within(WithoutContext([&] { return Append(&s); }), Ms(10));
            }),
            kAtItsEnd);
  EXPECT_EQ(time_of([](Text& s) {
              return Within(WithScope([&] { Append(&s).Detach(); }), Ms(10));
            }),
            kAtItsEnd);
  EXPECT_EQ(time_of([this](Text& s) {
              return Async(queue_, [&] {
                return AllSettled(Within(Append(&s), Ms(10)), Ready());
              });
            }),
            kAtItsEnd);
  EXPECT_EQ(time_of([](Text& s) {
              std::ignore = Append(&s);
              return Sleep(Ms(10));
            }),
            kAtItsEnd);
}

TEST_F(BorrowTest, AConsumerThatIsNotACoroutineHearsOnTime) {
  absl::Duration heard;
  EXPECT_EQ(TimeOf([&]() -> Future<void> {
              std::string local;
              co_await Try(Within(Append(&local), Ms(10))
                               .Recover(Inline(), [&](const absl::Status&) {
                                 heard = simulation_.elapsed();
                               }));
            }),
            kAtItsEnd);
  EXPECT_EQ(heard, kOnTime);
}

TEST_F(BorrowTest, AFailedTryWaitsForBorrowersWhoseFuturesAreLocals) {
  EXPECT_EQ(TimeOf([]() -> Future<void> {
              std::string local;
              Future<void> other = Append(&local);
              co_await Try(FailAfter(Ms(10)));
              co_await Try(std::move(other));
            }),
            kAtItsEnd);
}

TEST_F(BorrowTest, AFailedTryLeavesDetachedWorkAlone) {
  bool ran = false;
  EXPECT_EQ(TimeOf([&]() -> Future<void> {
              Sleep(Ms(50)).Then(queue_, [&] { ran = true; }).Detach();
              co_await Try(FailAfter(Ms(10)));
            }),
            kOnTime);
  EXPECT_TRUE(ran);
}

Future<void> Commit(int& commits) {
  co_await Try(Sleep(Ms(50)));
  ++commits;
}

TEST_F(BorrowTest, AFailedTryCancelsNoBorrowerThatIsShieldedOrLetGo) {
  int commits = 0;
  EXPECT_EQ(TimeOf([&]() -> Future<void> {
              const auto shielded = Shield([&] { return Commit(commits); });
              Within(All(Commit(commits), Commit(commits)), Ms(90)).Detach();
              WithoutContext([&] { return Commit(commits); }).Detach();
              Async(queue_, [&] { return Commit(commits); }).Detach();
              co_await Try(FailAfter(Ms(10)));
            }),
            Ms(50));
  EXPECT_EQ(commits, 5);
}

TEST_F(BorrowTest, ABorrowerThatIsDroppedAtTheEndIsReportedWithBothLines) {
  EXPECT_EQ(TimeOf([]() -> Future<void> {
              const std::string local;
              const Future<void> dropped = Takes<const std::string&>(local);
              co_return;
            }),
            kAtItsEnd);
  EXPECT_THAT(
      unhandled_.Take(),
      ElementsAre(Property(
          &absl::Status::message,
          AllOf(ContainsRegex("at [^ ]*borrow_test.cc:[0-9]+ destroyed"),
                ContainsRegex("\n  [^ ]*borrow_test.cc:[0-9]+")))));
}

using JoinTest = BorrowTest;

TEST_F(JoinTest, AllWaitsForTheCoroutinesThatItCancelsWhateverTheyOwn) {
  EXPECT_EQ(TimeOf([]() -> Future<void> {
              co_await Try(All(Takes(1), FailAfter(Ms(10))));
            }),
            kAtItsEnd);
  EXPECT_EQ(TimeOf([]() -> Future<void> {
              co_await Try(All(Takes(1), Failed(Boom())));
            }),
            kAtItsEnd);
}

TEST_F(JoinTest, AllDoesNotWaitForABarePromiseOrWhatATimeoutAbandoned) {
  EXPECT_EQ(TimeOf([this]() -> Future<void> {
              co_await Try(All(Async(queue_, Stubborn),
                               WithinOr(Takes(1), Ms(5)), FailAfter(Ms(10))));
            }),
            kOnTime);
}

TEST_F(JoinTest, ATimeoutAroundAJoinIsOnTime) {
  EXPECT_EQ(WaitFor([](auto&) { return All(Takes(1), Takes(2)); }), kOnTime);
}

TEST_F(JoinTest, AllSettledWaitsWhenItsCallerTimesOut) {
  absl::Duration resumed;
  const auto body = [&]() -> Future<void> {
    (co_await AllSettled(Takes(1), Takes(2))).IgnoreError();
    resumed = simulation_.elapsed();
  };
  EXPECT_EQ(TimeOf([&] { return Within(body(), Ms(10)); }), kOnTime);
  EXPECT_EQ(resumed, kAtItsEnd);
}

TEST_F(JoinTest, MapConcurrentWaitsForTheCallsThatItCancels) {
  EXPECT_EQ(TimeOf([this]() -> Future<void> {
              const std::vector items = {0, 1};
              co_await Try(MapConcurrent(queue_, items, 2, [](int item) {
                return item == 0 ? Takes(item) : FailAfter(Ms(10));
              }));
            }),
            kAtItsEnd);
}

TEST_F(JoinTest, ACancelledCoroutineWaitsForItsScope) {
  EXPECT_EQ(TimeOf([] {
              Future<void> work = []() -> Future<void> {
                Scope scope;
                scope.Run(Stubborn).Detach();
                co_await Try(scope.Join());
              }();
              work.Cancel();
              return work;
            }),
            kAtItsEnd);
}

// A function that is running on a real thread when the time is up.
class RunningFunctionTest : public CheckedTest {
 protected:
  // Starts `body`, lets its limit pass while it holds `gate_`, and says whether
  // its future waited for that.
  template <typename Body>
  bool Waits(Body body) {
    Future<void> work = WithTimer(clock_.timer(), body);
    gate_.WaitUntilReached();
    clock_.Advance(Ms(10));
    const bool waited = !work.ready();
    gate_.Open();
    EXPECT_EQ(work.BlockingGet().code(), kDeadlineExceeded);
    return waited;
  }

  Gate gate_;
  ManualClock clock_;
  ThreadPool pool_{{.threads = 1}};
};

TEST_F(RunningFunctionTest, ThatCapturesByReferenceIsWaitedFor) {
  EXPECT_TRUE(Waits([this]() -> Future<void> {
    co_await SwitchTo(Inline());
    std::string local;
    co_await Try(Within(Async(pool_,
                              [&] {
                                gate_.Block();
                                local.assign(100, 'x');
                              }),
                        Ms(10)));
  }));
}

TEST_F(RunningFunctionTest, ALaterRoundOfALoopThatBorrowsIsWaitedFor) {
  auto [first, first_ended] = MakePromise<Repeat>();
  EXPECT_TRUE(Waits(
      [this, &first = first, &first_ended = first_ended]() -> Future<void> {
        co_await SwitchTo(Inline());
        int rounds = 0;
        Future<void> loop = Within(Loop(Inline(),
                                        [&] {
                                          if (rounds++ == 0)
                                            return std::move(first_ended);
                                          gate_.Block();
                                          ++rounds;
                                          return Ready(Repeat::kAgain);
                                        }),
                                   Ms(10));
        EXPECT_TRUE(pool_.Execute([&] { first.Set(Repeat::kAgain); }).ok());
        const absl::Status looped = co_await std::move(loop);
        co_await Try(looped);
      }));
}

TEST_F(RunningFunctionTest, ThatOwnsItsDataIsAbandoned) {
  EXPECT_FALSE(Waits([this]() -> Future<void> {
    co_await SwitchTo(Inline());
    co_await Try(Within(Async(pool_, [this] { gate_.Block(); }), Ms(10)));
  }));
}

TEST_F(RunningFunctionTest, ThatAJoinCancelsIsWaitedFor) {
  EXPECT_TRUE(Waits([this]() -> Future<void> {
    co_await SwitchTo(Inline());
    co_await Try(
        All(Async(pool_, [this] { gate_.Block(); }), FailAfter(Ms(10))));
  }));
}

// Each of these would compute for ever, were it not told.
TEST_F(RunningFunctionTest, IsToldOfCancellationBeforeItHasSuspended) {
  const auto crunch = [this]() -> Future<void> {
    gate_.Block();
    while ((co_await CancelReason()).ok()) {
    }
  };
  EXPECT_FALSE(Waits([&] { return Within(Async(pool_, crunch), Ms(10)); }));
}

TEST_F(RunningFunctionTest, APlainFunctionIsToldOfCancellation) {
  const auto crunch = [this] {
    gate_.Block();
    while (CurrentCancelReason().ok()) {
    }
  };
  EXPECT_FALSE(Waits([&] { return Within(Async(pool_, crunch), Ms(10)); }));
}

TEST_F(RunningFunctionTest, AnInlineLoopIsToldOfCancellation) {
  const auto crunch = [this] {
    gate_.Block();
    return Loop(Inline(), [] { return Repeat::kAgain; });
  };
  EXPECT_FALSE(Waits([&] { return Within(Async(pool_, crunch), Ms(10)); }));
}

}  // namespace
}  // namespace erelong
