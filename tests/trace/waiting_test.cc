// What one who is on call sees: dumps, stacks, and the lines in errors.

#include <atomic>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/log/log_entry.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "erelong/executors/refusal.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/async_stack.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/timeout.h"
#include "erelong/streams/channel.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace erelong {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;
using Site = std::source_location;

// Gives lines names, so that a test can spell out a whole stack.
class Lines {
 public:
  // A site to pass on, or the line to name.
  Site operator()(std::string_view name, Site site = Site::current()) {
    names_.emplace_back(absl::StrCat(site.file_name(), ":", site.line()), name);
    return site;
  }

  // `text` with the names put in, and its lines joined.
  std::string In(std::string_view text) const {
    std::string named = absl::StrReplaceAll(absl::StrReplaceAll(text, names_),
                                            {{"\n  ", " < "}});
    return named.substr(0, named.find_last_not_of('\n') + 1);
  }

 private:
  std::vector<std::pair<std::string, std::string>> names_;
};

class WaitingTest : public SimulatedTest {
 protected:
  WaitingTest() {
    p_ = at_("P");
    q_ = at_("Q");
  }

  ~WaitingTest() override {
    scope_.Cancel();
    while (!promises_.empty()) promises_.pop_front();
    EXPECT_TRUE(simulation_.Await(scope_.Join()).ok());
    EXPECT_EQ(scope_.DumpWaiting(), "0 stacks waiting\n");
  }

  // A promise that ignores cancellation.
  Future<void> Hang(std::string_view name = "P") {
    auto [promise, future] = MakePromise<void>(name == "P" ? p_ : q_);
    promises_.push_back(std::move(promise));
    return std::move(future);
  }

  Future<void> Inner() { co_await Try(Hang(), at_("inner")); }
  Future<void> Middle() {
    co_await Try(Within(Inner(), absl::Hours(1)), at_("middle"));
  }
  Future<void> Outer() { co_await Try(Middle(), at_("outer")); }

  void Start(const std::function<Future<void>()>& fn) {
    scope_.Run(fn, at_("run")).Finally(Inline(), [](absl::Status) {});
  }

  std::vector<std::string> Stacks() const {
    const std::vector<std::string> parts =
        absl::StrSplit(scope_.DumpWaiting(), "\n\n");
    std::vector<std::string> stacks;
    for (size_t i = 1; i < parts.size(); ++i)
      stacks.push_back(at_.In(parts[i]));
    return stacks;
  }

  std::string ErrorOf(Future<void> future) {
    return at_.In(simulation_.Await(std::move(future)).ToString());
  }

  Lines at_;
  Site p_;
  Site q_;
  std::deque<Promise<void>> promises_;
  Scope scope_;
};

TEST_F(WaitingTest, ShowsAPromiseThreeCoroutinesDownAndCountsLikeStacks) {
  Start([&] { return Hang("Q"); });
  for (int i = 0; i < 100; ++i) {
    Start([&] {
      return WithDeadline(
          absl::Hours(2), [&] { return Outer(); }, at_("deadline"));
    });
  }
  EXPECT_THAT(scope_.DumpWaiting(), StartsWith("101 stacks waiting\n\n"));
  EXPECT_THAT(
      Stacks(),
      ElementsAre(
          "100 stacks: < promise at P < coroutine at inner < coroutine at "
          "middle < coroutine at outer < request at deadline < request at run",
          "1 stack: < promise at Q < request at run"));
}

TEST_F(WaitingTest, ShowsStagesInOrderAndThroughTheFuturesThatTheyReturn) {
  Start([&] {
    const auto call = [&] { return Within(Hang(), absl::Hours(1)); };
    Future<void> first = Async(queue_, call, at_("first"));
    return std::move(first).Then(queue_, [] {}, at_("second"));
  });
  EXPECT_THAT(Stacks(), ElementsAre("1 stack: < stage at first, queued < stage "
                                    "at second < request at run"));
  simulation_.RunUntilIdle();
  EXPECT_THAT(Stacks(), ElementsAre("1 stack: < promise at P < stage at first "
                                    "< stage at second < request at run"));
}

TEST_F(WaitingTest, KeepsTheRequestOfATailCall) {
  Start([&] { return Async(queue_, [&] { return Hang(); }, at_("tail")); });
  simulation_.RunUntilIdle();
  EXPECT_THAT(
      Stacks(),
      ElementsAre("1 stack: < promise at P < stage at tail < request at run"));
}

TEST_F(WaitingTest, GivesEachInputOfACombinatorAStack) {
  Start([&]() -> Future<void> {
    Future<void> plain = Hang();
    Future<void> limited = Within(Hang("Q"), absl::Hours(1));
    limited = std::move(limited).Then(queue_, [] {}, at_("parse"));
    Future<void> nap = Sleep(absl::Hours(1), at_("nap"));
    auto race = Race(std::move(plain), std::move(limited), std::move(nap));
    co_await Try(std::move(race), at_("race"));
  });
  EXPECT_THAT(
      Stacks(),
      UnorderedElementsAre(
          "1 stack: < promise at P < coroutine at race < request at run",
          "1 stack: < promise at Q < stage at parse < coroutine at race < "
          "request at run",
          "1 stack: < sleep at nap < coroutine at race < request at run"));
}

TEST_F(WaitingTest, FindsWorkUnderNestedRequests) {
  static constexpr ContextKey<int> kKey;
  const auto valued = [&] {
    return WithValue(kKey, 1, [&] { return Hang(); });
  };
  const auto race = [&] { return Race(valued(), valued()); };
  const auto shielded = [&] { return Shield(race, at_("shield")); };
  Start([&] { return WithDeadline(absl::Hours(1), shielded, at_("limit")); });
  EXPECT_THAT(
      Stacks(),
      ElementsAre(AllOf(
          StartsWith("2 stacks: < promise at P"),
          EndsWith("request at shield < request at limit < request at run"))));
  promises_.front().Set();
}

TEST_F(WaitingTest, SaysWhatHoldsAJoin) {
  SavedContext saved;
  Start([&]() -> Future<void> {
    saved = SavedContext::Current(at_("saved"));
    Hang("Q").Detach();
    (co_await Within(Hang(), Ms(1))).IgnoreError();
  });
  const Future<void> joined = scope_.Join();
  simulation_.Advance(Ms(2));
  EXPECT_FALSE(joined.ready());
  EXPECT_THAT(Stacks(),
              UnorderedElementsAre("1 stack: < promise at P, cancelled",
                                   "1 stack: < promise at Q < detached future",
                                   "1 stack: < saved context at saved"));
}

TEST_F(WaitingTest, ShowsTheBorrowerThatHoldsACoroutine) {
  const auto child = [&](int& /*local*/) -> Future<void> {
    co_await Try(Hang(), at_("child"));
  };
  Start([&]() -> Future<void> {
    int local = 0;
    co_await Try(Within(child(local), Ms(1)), at_("parent"));
  });
  simulation_.Advance(Ms(2));
  EXPECT_THAT(Stacks(),
              ElementsAre("1 stack: < promise at P, cancelled < coroutine at "
                          "child, cancelled < coroutine at parent, until the "
                          "work that it gave up on ends < request at run"));
}

TEST_F(WaitingTest, NamesTheLinesAtWhichAChannelsUsersWait) {
  auto [full, unread] = MakeChannel<int>(1, [](int /*item*/) {});
  auto [silent, empty] = MakeChannel<int>(1);
  ASSERT_TRUE(full.TrySend(1).ok());
  Start([&] { return full.Send(2, at_("send")); });
  Start([&]() -> Future<void> {
    auto next = empty.Next(at_("next"));
    co_await Try(std::move(next), at_("await"));
  });
  Start([&] {
    return silent.AddConsumer().ForEach(queue_, [](int) {}, at_("each"));
  });
  EXPECT_THAT(
      Stacks(),
      IsSupersetOf(
          {"1 stack: < promise at send < request at run",
           "1 stack: < promise at next < coroutine at await < request at run",
           "1 stack: < promise at each < request at run"}));
}

TEST_F(WaitingTest, CountsWorkOnceInNestedRunsAndLargeRequests) {
  static constexpr ContextKey<int> kKey;
  Start([&] {
    return NewRequest().In(scope_).With(kKey, 1).Run([&] {
      for (int i = 0; i < 1000; ++i) Hang().Detach();
    });
  });
  EXPECT_THAT(Stacks(),
              ElementsAre("1000 stacks: < promise at P < detached future"));
}

TEST_F(WaitingTest, CutsADeepStackShort) {
  Start([&] {
    Future<void> future = Hang();
    for (int i = 0; i < 1000; ++i)
      future = std::move(future).Then(queue_, [] {}, q_);
    return future;
  });
  EXPECT_THAT(
      Stacks(),
      ElementsAre("1 stack: < promise at P < stage at Q (99 times) < ..."));
}

TEST_F(WaitingTest, AShutdownLogsWhatIsLeftOnceItOverruns) {
  struct Sink : absl::LogSink {
    Sink() { absl::AddLogSink(this); }
    ~Sink() override { absl::RemoveLogSink(this); }
    void Send(const absl::LogEntry& entry) override {
      lines.emplace_back(entry.text_message());
    }
    std::vector<std::string> lines;
  } sink;
  Start([&] { return Inner(); });
  const Future<void> stopped = scope_.Shutdown(Ms(5), at_("shutdown"));
  simulation_.Advance(Ms(4));
  EXPECT_THAT(sink.lines, IsEmpty());
  simulation_.Advance(Ms(1));
  ASSERT_EQ(sink.lines.size(), 1);
  EXPECT_THAT(
      at_.In(sink.lines[0]),
      AllOf(HasSubstr("after 5ms at shutdown"),
            EndsWith("promise at P < coroutine at inner < request at run")));
  promises_.clear();
  simulation_.RunUntilIdle();
  EXPECT_TRUE(stopped.ready());
}

TEST_F(WaitingTest, RunningCodeGetsItsOwnStack) {
  EXPECT_EQ(CurrentAsyncStack(), "");
  std::string stack;
  const auto child = [&]() -> Future<void> {
    const auto look = [&] { stack = CurrentAsyncStack(); };
    const Site stage = at_("look");
    co_await Try(Async(queue_, look, stage), at_("child"));
  };
  Start([&]() -> Future<void> {
    Future<void> call = WithDeadline(absl::Hours(1), child, at_("deadline"));
    co_await Try(Within(std::move(call), absl::Minutes(1)), at_("parent"));
  });
  simulation_.RunUntilIdle();
  EXPECT_EQ(at_.In(stack),
            "  stage at look, running < coroutine at child < request at "
            "deadline < coroutine at parent < request at run");
}

TEST_F(WaitingTest, AStackEndsAtACoroutineThatIsDetached) {
  std::string stack;
  const auto child = [&]() -> Future<void> {
    co_await SwitchTo(queue_);
    stack = CurrentAsyncStack();
  };
  Start([&]() -> Future<void> {
    child().Detach();
    co_await Try(Hang(), at_("parent"));
  });
  simulation_.RunUntilIdle();
  EXPECT_THAT(at_.In(stack), AllOf(StartsWith("  coroutine at "),
                                   EndsWith(", running < request at run")));
}

TEST_F(WaitingTest, ABrokenPromiseNamesTheLineThatMadeIt) {
  Future<void> future = Hang();
  Promise<void> copy = promises_.front();
  promises_.clear();
  copy = {};
  EXPECT_EQ(ErrorOf(std::move(future)),
            "ABORTED: the promise was destroyed without being set (at P)");
}

TEST_F(WaitingTest, ALateStartNamesItsStage) {
  Future<void> late;
  const auto serve = [&] { late = Async(Inline(), [] {}, at_("late")); };
  WithDeadline(Ms(0), serve).BlockingGet().IgnoreError();
  EXPECT_THAT(ErrorOf(std::move(late)),
              EndsWith("before the work could start (at late)"));
}

TEST_F(WaitingTest, ARefusalNamesWhatWasRefused) {
  ThreadPool pool({.threads = 1});
  pool.Shutdown();
  const absl::Status refusal = Async(pool, [] {}, at_("stage")).BlockingGet();
  EXPECT_TRUE(IsRefusal(refusal));
  EXPECT_THAT(at_.In(refusal.message()), EndsWith("shut down (at stage)"));

  const auto hop = [&]() -> Future<absl::StatusCode> {
    const absl::Status status = co_await SwitchTo(pool, at_("switch"));
    EXPECT_THAT(at_.In(status.message()), EndsWith("shut down (at switch)"));
    co_return status.code();
  };
  EXPECT_EQ(*hop().BlockingGet(), absl::StatusCode::kUnavailable);

  scope_.Join().Detach();
  EXPECT_THAT(ErrorOf(scope_.Run([] {}, at_("closed"))),
              EndsWith("(at closed)"));
}

#ifdef __cpp_exceptions
TEST_F(WaitingTest, AnExceptionNamesTheFunctionThatThrew) {
  const auto fail = []() { throw std::runtime_error("no"); };
  const auto error_of_inline_stage = [&](Site site) {
    Future<void> future = Hang().Then(Inline(), fail, site);
    promises_.back().Set();
    return ErrorOf(std::move(future));
  };
  EXPECT_THAT(error_of_inline_stage(p_), HasSubstr("site='P'"));
  EXPECT_THAT(error_of_inline_stage(q_), HasSubstr("site='P, or another"));
  EXPECT_THAT(ErrorOf(Async(queue_, fail, q_)), HasSubstr("site='Q'"));
  EXPECT_THAT(ErrorOf(scope_.Run(fail, q_)), HasSubstr("site='Q'"));

  const auto start = []() -> Future<void> { throw std::runtime_error("no"); };
  EXPECT_THAT(ErrorOf(Async(Inline(), start, q_)), HasSubstr("site='Q'"));
  const auto coroutine = [&]() -> Future<void> { co_return fail(); };
  EXPECT_THAT(ErrorOf(coroutine()), HasSubstr("waiting_test.cc:"));

  Ready().Finally(Inline(), [&](absl::Status) { fail(); }, q_);
  const std::vector<absl::Status> reported = unhandled_.Take();
  ASSERT_EQ(reported.size(), 1);
  EXPECT_THAT(at_.In(reported[0].ToString()), HasSubstr("site='Q'"));
}

TEST_F(WaitingTest, AStatusThatAnExceptionCarriesIsLeftAsItIs) {
  const absl::Status carried = absl::UnknownError("mine");
  const auto fail = [&] { return absl::StatusOr<int>(carried).value(); };
  EXPECT_EQ(Async(Inline(), fail).BlockingGet().status(), carried);
}
#endif

Future<void> Step(Executor pool) {
  co_await Try(Async(
      pool, [] { EXPECT_THAT(CurrentAsyncStack(), HasSubstr("request at")); }));
}

// More work than one batch of a scan, some of which outlives its starter.
Future<void> Busy(Executor pool) {
  co_await SwitchTo(pool);
  std::vector<Future<void>> parts;
  for (int i = 0; i < 20; ++i) {
    const auto step = [pool] { return Step(pool); };
    parts.push_back(Within(Async(pool, step), absl::Hours(1)));
    parts.push_back(WithDeadline(absl::Hours(1), step));
  }
  co_await Try(All(std::move(parts)));
  Step(pool).Detach();
}

TEST(WaitingUnderLoadTest, FindsTheHungRequestAndHoldsNoJoinUp) {
  static constexpr ContextKey<std::shared_ptr<void>> kValue;
  constexpr int kRequests = 200;
  ThreadPool pool({.threads = 2});
  Scope scope;
  Promise<void> hung;
  const Site site = Site::current();
  scope
      .Run([&] {
        auto [promise, future] = MakePromise<void>(site);
        hung = promise;
        return std::move(future);
      })
      .Detach();

  std::atomic<bool> loaded = true;
  const auto watch = [&] {
    const std::string line = absl::StrCat(":", site.line(), "\n  request at ");
    do {
      EXPECT_THAT(scope.DumpWaiting(), HasSubstr(line));
    } while (loaded);
  };
  std::thread first(watch);
  std::thread second(watch);
  std::atomic<int> destroyed = 0;
  for (int i = 0; i < kRequests; ++i) {
    Scope inner;
    const auto serve = [&] {
      return WithValue(kValue, OnDestroy([&] { ++destroyed; }),
                       [&] { return Busy(pool); });
    };
    scope.Run([&] { return inner.Run(serve); }).Detach();
    EXPECT_TRUE(inner.Join().BlockingGet().ok());
    EXPECT_EQ(destroyed, i + 1);
  }
  loaded = false;
  first.join();
  second.join();
  hung.Set();
  EXPECT_TRUE(scope.Join().BlockingGet().ok());
}

}  // namespace
}  // namespace erelong
