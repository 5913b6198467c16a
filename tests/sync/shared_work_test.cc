// SingleFlight, Batcher and ResourcePool.

#include <deque>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/matchers.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/sync/batcher.h"
#include "erelong/futures/sync/resource_pool.h"
#include "erelong/futures/sync/single_flight.h"
#include "erelong/futures/timeout.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace erelong {
namespace {

using enum absl::StatusCode;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr ContextKey<int> kCredentials;

// A backend whose calls the test answers, and which ignores cancellation.
template <typename T>
class BackendTest : public SimulatedTest {
 protected:
  Future<T> Call() {
    EXPECT_EQ(kCredentials.Get(), nullptr);
    budget_ = CurrentDeadline().remaining();
    auto [promise, future] = MakePromise<T>();
    calls_.push_back(std::move(promise));
    return std::move(future);
  }

  // A caller with credentials, and with 1 ms left.
  template <typename Fn>
  static auto Hurried(Fn fn) {
    return NewRequest().With(kCredentials, 7).Within(Ms(1)).Run(std::move(fn));
  }

  std::deque<Promise<T>> calls_;
  absl::Duration budget_;
};

class SingleFlightTest : public BackendTest<int> {
 protected:
  Future<int> Get(std::string key) {
    return flights_->Run(std::move(key), [this] { return Call(); });
  }

  std::optional<SingleFlight<std::string, int>> flights_{std::in_place};
};

TEST_F(SingleFlightTest, CallersOfOneKeyShareOneCallAndNothingIsCached) {
  Future<int> a = Get("x");
  Future<int> b = Get("x");
  Future<int> other = Get("y");
  Future<int> other_too = Get("y");
  ASSERT_EQ(calls_.size(), 2);
  EXPECT_EQ(flights_->stats().flights, 2);
  calls_[0].Set(1);
  calls_[1].Set(Boom());
  EXPECT_THAT(a, SucceedsWith(1));
  EXPECT_THAT(b, SucceedsWith(1));
  EXPECT_THAT(other, FailsWith(kDataLoss));
  EXPECT_THAT(other_too, FailsWith(kDataLoss));
  EXPECT_THAT(Get("x"), IsPending());
  EXPECT_EQ(flights_->stats().started, 3);
}

TEST_F(SingleFlightTest, OutlivesTheBudgetOfItsFirstCaller) {
  Future<int> first = Hurried([this] { return Get("x"); });
  Future<int> second = Get("x");
  EXPECT_THAT(first, FailsWith(kDeadlineExceeded));
  ASSERT_EQ(calls_.size(), 1);
  EXPECT_EQ(budget_, absl::InfiniteDuration());
  EXPECT_FALSE(calls_[0].cancelled());
  calls_[0].Set(1);
  EXPECT_THAT(second, SucceedsWith(1));
}

Future<int> Measure(const std::string& key) {
  co_await Try(Sleep(Ms(10)));
  co_return static_cast<int>(key.size());
}

TEST_F(SingleFlightTest, OutlivesAFirstCallerThatIsACoroutineAndFails) {
  SingleFlight<std::string, int> flights;
  const auto get = [&] {
    return flights.Run("abc",
                       [key = std::string("abc")] { return Measure(key); });
  };
  const auto hurried = [&]() -> Future<int> {
    co_return co_await Try(Within(get(), Ms(1)));
  };
  const Future<int> first = hurried();
  const Future<int> second = get();
  EXPECT_THAT(first, FailsWith(kDeadlineExceeded));
  EXPECT_THAT(second, SucceedsWith(3));
}

struct SlowConnection {
  Future<void> Query() {
    co_await Try(Shield([] { return Sleep(Ms(100)); }));
    reply = "late";
  }

  std::string reply;
};

using LeaseTest = SimulatedTest;

TEST_F(LeaseTest, OutlastsACallThatItsCoroutineGaveUpOn) {
  ResourcePool<SlowConnection> pool(queue_, {.max_size = 1},
                                    [] { return Ready(SlowConnection()); });
  const auto query = [&]() -> Future<void> {
    const Lease<SlowConnection> lease = co_await Try(pool.Acquire());
    co_await Try(Within(lease->Query(), Ms(1)));
  };
  EXPECT_THAT(query(), FailsWith(kDeadlineExceeded));
  EXPECT_EQ(simulation_.elapsed(), Ms(100));
}

TEST_F(SingleFlightTest, OutlivesTheScopeOfItsFirstCaller) {
  Scope scope;
  Future<int> first = scope.Run([this] { return Get("x"); });
  Future<int> second = Get("x");
  EXPECT_THAT(scope.Shutdown(Ms(0)), Succeeds());
  EXPECT_THAT(first, FailsWith(kCancelled));
  EXPECT_FALSE(calls_[0].cancelled());
  calls_[0].Set(1);
  EXPECT_THAT(second, SucceedsWith(1));
}

TEST_F(SingleFlightTest, IsCancelledWhenItsLastWaiterLeaves) {
  Future<int> a = Get("x");
  Future<int> b = Get("x");
  a = {};
  EXPECT_FALSE(calls_[0].cancelled());
  b = {};
  EXPECT_TRUE(calls_[0].cancelled());
  Future<int> fresh = Get("x");
  calls_[0].Set(1);
  Future<int> joins = Get("x");
  ASSERT_EQ(calls_.size(), 2);
  calls_[1].Set(2);
  EXPECT_THAT(fresh, SucceedsWith(2));
  EXPECT_THAT(joins, SucceedsWith(2));
}

TEST_F(SingleFlightTest, AConsumerMayAskForTheSameKey) {
  const auto again = [this](int value) {
    return flights_->Run("x", [value] { return value + 1; });
  };
  EXPECT_THAT(again(0).Then(Inline(), again), SucceedsWith(2));
  Future<int> later = Get("x").Then(Inline(), again);
  calls_[0].Set(5);
  EXPECT_THAT(later, SucceedsWith(6));
}

TEST_F(SingleFlightTest, ForgetKeepsLaterCallersOut) {
  Future<int> stale = Get("x");
  flights_->Forget("x");
  Future<int> fresh = Get("x");
  calls_[0].Set(1);
  EXPECT_EQ(flights_->stats().flights, 1);
  calls_[1].Set(2);
  EXPECT_THAT(stale, SucceedsWith(1));
  EXPECT_THAT(fresh, SucceedsWith(2));
}

Future<int> LendToFlight(SingleFlight<std::string, int>* flights) {
  int local = 41;
  auto read = [&local] {
    return Sleep(Ms(10)).Then(Inline(), [at = &local] { return *at + 1; });
  };
  Future<int> flight = flights->Run("x", BorrowingIf(true, read));
  co_return co_await Within(std::move(flight), Ms(1));
}

TEST_F(SingleFlightTest, ACoroutineOutlastsAFlightThatBorrowsFromIt) {
  Future<int> lender = LendToFlight(&*flights_);
  Future<int> second = Get("x");
  simulation_.Advance(Ms(9));
  EXPECT_THAT(lender, IsPending());
  EXPECT_THAT(second, SucceedsWith(42));
  EXPECT_THAT(lender, FailsWith(kDeadlineExceeded));
}

TEST_F(SingleFlightTest, AnyOtherLenderHearsOnTime) {
  const auto call = BorrowingIf(true, [this] { return Call(); });
  Future<int> first = flights_->Run("x", call);
  Future<int> second = Get("x");
  first.Cancel();
  EXPECT_THAT(first, FailsWith(kCancelled));
  calls_[0].Set(1);
  EXPECT_THAT(second, SucceedsWith(1));
  Future<int> alone = flights_->Run("x", call);
  calls_[1].Set(2);
  EXPECT_THAT(alone, SucceedsWith(2));
  const auto give_up = [this] { return Within(Call(), Ms(1)); };
  EXPECT_THAT(flights_->Run("x", BorrowingIf(true, give_up)),
              FailsWith(kDeadlineExceeded));
}

TEST_F(SingleFlightTest, BoundsItsWaitersAndNamesABadOption) {
  flights_.emplace(SingleFlightOptions{.max_waiting = 1});
  Future<int> only = Get("x");
  EXPECT_THAT(Get("x"), FailsWith(kResourceExhausted));
  EXPECT_THAT(Get("y"), FailsWith(kResourceExhausted));
  EXPECT_EQ(flights_->stats().flights, 1);
  flights_.emplace(SingleFlightOptions{.max_waiting = 0});
  EXPECT_THAT(Get("x"), FailsWith(kInvalidArgument, HasSubstr("max_waiting")));
  calls_[0].Set(1);
  EXPECT_THAT(only, SucceedsWith(1));
}

TEST_F(SingleFlightTest, CloseWaitsForAFlightThatWasCancelled) {
  EXPECT_THAT(Get("x"), IsPending());
  Future<void> closed = flights_->Close();
  EXPECT_THAT(Get("x"), FailsWith(kUnavailable));
  EXPECT_THAT(closed, IsPending());
  calls_[0].Set(1);
  EXPECT_THAT(closed, Succeeds());
}

TEST_F(SingleFlightTest, NeedsNoValue) {
  SingleFlight<int, void> flights;
  EXPECT_THAT(flights.Run(1, [] { return Sleep(Ms(1)); }), Succeeds());
  EXPECT_THAT(flights.Run(1, Boom), FailsWith(kDataLoss));
#ifdef __cpp_exceptions
  EXPECT_THAT(flights.Run(1, [] { throw std::runtime_error("thrown"); }),
              FailsWith(kUnknown));
#endif
}

using Reply = absl::flat_hash_map<int, int>;

class BatcherTest : public BackendTest<Reply> {
 protected:
  void Make(BatcherOptions options) {
    batcher_.emplace(Inline(), options, [this](std::vector<int> keys) {
      sent_.push_back(std::move(keys));
      return Call();
    });
  }

  Future<int> Load(int key) { return batcher_->Load(key); }

  std::vector<std::vector<int>> sent_;
  std::optional<Batcher<int, int>> batcher_;
};

TEST_F(BatcherTest, SendsBySizeOrByTimeAndEachKeyOnce) {
  Make({.max_size = 3, .max_delay = Ms(5)});
  std::vector<Future<int>> loads;
  for (const int key : {2, 1, 2, 3}) loads.push_back(Load(key));
  EXPECT_THAT(sent_, ElementsAre(ElementsAre(2, 1)));
  simulation_.Advance(Ms(4));
  loads.push_back(Load(4));
  EXPECT_EQ(sent_.size(), 1);
  simulation_.Advance(Ms(1));
  ASSERT_THAT(sent_, ElementsAre(ElementsAre(2, 1), ElementsAre(3, 4)));
  calls_[0].Set(Reply{{1, 10}, {2, 20}});
  calls_[1].Set(Reply{{3, 30}, {4, 40}});
  EXPECT_THAT(All(std::move(loads)),
              SucceedsWith(ElementsAre(20, 10, 20, 30, 40)));
  EXPECT_EQ(batcher_->stats().batches, 2);
  EXPECT_EQ(batcher_->stats().keys, 4);
}

TEST_F(BatcherTest, AShortBudgetOrAMissingKeyFailsOnlyItsCaller) {
  Make({.max_size = 10});
  Future<int> hurried = Hurried([this] { return Load(0); });
  Future<int> missing = Load(1);
  std::vector<Future<int>> others;
  Reply reply;
  for (int key = 2; key < 10; ++key) {
    others.push_back(Load(key));
    reply[key] = key;
  }
  EXPECT_THAT(hurried, FailsWith(kDeadlineExceeded));
  ASSERT_EQ(calls_.size(), 1);
  EXPECT_EQ(budget_, absl::InfiniteDuration());
  EXPECT_FALSE(calls_[0].cancelled());
  calls_[0].Set(reply);
  EXPECT_THAT(missing, FailsWith(kNotFound));
  EXPECT_THAT(All(std::move(others)),
              SucceedsWith(ElementsAre(2, 3, 4, 5, 6, 7, 8, 9)));
}

TEST_F(BatcherTest, LeavesOutCallersThatLeftAndIsCancelledWithTheLast) {
  Make({});
  EXPECT_THAT(Load(1), IsPending());
  EXPECT_EQ(simulation_.timer().pending(), 0);
  Future<int> stays = Load(2);
  EXPECT_THAT(Load(3), IsPending());
  simulation_.Advance(Ms(1));
  ASSERT_THAT(sent_, ElementsAre(ElementsAre(2)));
  stays = {};
  EXPECT_TRUE(calls_[0].cancelled());
}

TEST_F(BatcherTest, AnErrorReachesTheWholeBatch) {
  Make({.max_size = 2});
  Future<int> a = Load(1);
  Future<int> b = Load(2);
  calls_[0].Set(Boom());
  EXPECT_THAT(a, FailsWith(kDataLoss));
  EXPECT_THAT(b, FailsWith(kDataLoss));
}

TEST_F(BatcherTest, CloseAndDestructionSendTheOpenBatch) {
  Make({});
  Future<int> a = Load(1);
  Make({});
  Future<int> b = Load(2);
  Future<void> closed = batcher_->Close();
  EXPECT_THAT(Load(3), FailsWith(kUnavailable));
  EXPECT_THAT(closed, IsPending());
  ASSERT_EQ(calls_.size(), 2);
  for (const Promise<Reply>& call : calls_) call.Set(Reply{{1, 10}, {2, 20}});
  EXPECT_THAT(a, SucceedsWith(10));
  EXPECT_THAT(b, SucceedsWith(20));
  EXPECT_THAT(closed, Succeeds());
}

TEST_F(BatcherTest, BoundsItsWaitersAndNamesABadOption) {
  Make({.max_size = 1, .max_waiting = 1});
  const Future<int> only = Load(1);
  EXPECT_THAT(Load(2), FailsWith(kResourceExhausted));
  Make({.max_size = 0});
  EXPECT_THAT(Load(1), FailsWith(kInvalidArgument, HasSubstr("max_size")));
  Make({.max_delay = absl::InfiniteDuration()});
  EXPECT_THAT(Load(1), FailsWith(kInvalidArgument, HasSubstr("max_delay")));
}

// A resource is its number.
class PoolTest : public BackendTest<int> {
 protected:
  void Make(ResourcePoolOptions options) {
    pool_.emplace(
        Inline(), options, [this] { return Call(); },
        [this](const int& id) { return id != broken_; });
  }

  Lease<int> Connect(int id) {
    Future<Lease<int>> lease = pool_->Acquire();
    calls_.back().Set(id);
    return *simulation_.Await(std::move(lease));
  }

  // The resource that `lease` gives, which is then returned.
  int IdOf(Future<Lease<int>> future) {
    absl::StatusOr<Lease<int>> lease = simulation_.Await(std::move(future));
    if (!lease.ok()) return -1;
    const int id = **lease;
    lease->Return();
    return id;
  }

  int broken_ = 0;
  std::optional<ResourcePool<int>> pool_;
};

TEST_F(PoolTest, ConnectsOnDemandUpToItsSizeAndThenQueues) {
  Make({.max_size = 2, .max_waiting = 1});
  EXPECT_TRUE(calls_.empty());
  Future<Lease<int>> a = pool_->Acquire();
  Future<Lease<int>> b = pool_->Acquire();
  Future<Lease<int>> c = pool_->Acquire();
  EXPECT_THAT(pool_->Acquire(), FailsWith(kResourceExhausted));
  ASSERT_EQ(calls_.size(), 2);
  calls_[1].Set(2);
  EXPECT_THAT(b, IsPending());
  EXPECT_EQ(IdOf(std::move(a)), 2);
  calls_[0].Set(1);
  EXPECT_EQ(pool_->stats().leased, 2);
  EXPECT_EQ(IdOf(std::move(b)), 2);
  EXPECT_EQ(IdOf(std::move(c)), 1);
  EXPECT_EQ(IdOf(pool_->Acquire()), 1);
  EXPECT_EQ(pool_->stats().idle, 2);
  EXPECT_EQ(pool_->stats().connected, 2);
}

TEST_F(PoolTest, AConnectOutlivesTheCallerThatCausedIt) {
  Make({.max_size = 1});
  EXPECT_THAT(Hurried([this] { return pool_->Acquire(); }),
              FailsWith(kDeadlineExceeded));
  EXPECT_EQ(budget_, absl::Seconds(10));
  EXPECT_FALSE(calls_[0].cancelled());
  calls_[0].Set(1);
  EXPECT_EQ(IdOf(pool_->Acquire()), 1);
}

Future<void> Query(ResourcePool<int>* pool) {
  Lease<int> lease = co_await Try(pool->Acquire());
  co_await Try(Sleep(Ms(*lease)));
  lease.Return();
}

TEST_F(PoolTest, ACancelledCallNeverPassesItsConnectionOn) {
  Make({.max_size = 1});
  Connect(10).Return();
  Future<void> cancelled = Within(Query(&*pool_), Ms(1));
  Future<Lease<int>> next = pool_->Acquire();
  EXPECT_THAT(cancelled, FailsWith(kDeadlineExceeded));
  simulation_.RunUntilIdle();
  ASSERT_EQ(calls_.size(), 2);
  calls_[1].Set(20);
  EXPECT_EQ(IdOf(std::move(next)), 20);
  EXPECT_EQ(pool_->stats().discarded, 1);
}

TEST_F(PoolTest, RunReturnsOnSuccessAndDiscardsOnceAFailureHasEnded) {
  Make({.max_size = 1});
  Connect(1).Return();
  EXPECT_THAT(pool_->Run(queue_, [](int& id) { return id; }), SucceedsWith(1));
  EXPECT_EQ(pool_->stats().idle, 1);
  Promise<int> stubborn;
  const auto query = [&](int& /*id*/) {
    Work work;
    stubborn = work.promise;
    return Within(work.Take(), Ms(1));
  };
  EXPECT_THAT(pool_->Run(queue_, query), FailsWith(kDeadlineExceeded));
  EXPECT_EQ(pool_->stats().leased, 1);
  stubborn.Set(0);
  EXPECT_EQ(pool_->stats().discarded, 1);
}

TEST_F(PoolTest, ALeaseThatWasNeverUsedGoesBack) {
  Make({.max_size = 1});
  Lease<int> held = Connect(1);
  Future<void> queued = pool_->Acquire().Then(queue_, [](Lease<int>) {});
  held.Return();
  queued = {};
  EXPECT_EQ(IdOf(pool_->Acquire()), 1);
}

TEST_F(PoolTest, WaitersHearOfAConnectThatFailsOrHangs) {
  Make({.max_size = 1, .connect_timeout = Ms(50)});
  Future<Lease<int>> a = pool_->Acquire();
  Future<Lease<int>> b = pool_->Acquire();
  Future<Lease<int>> c = pool_->Acquire();
  calls_[0].Set(Boom());
  EXPECT_THAT(a, FailsWith(kDataLoss));
  EXPECT_THAT(b, FailsWith(kDeadlineExceeded));
  EXPECT_EQ(simulation_.elapsed(), Ms(50));
  ASSERT_EQ(calls_.size(), 3);
  EXPECT_TRUE(calls_[1].cancelled());
  calls_[1].Set(2);
  calls_[2].Set(3);
  EXPECT_EQ(IdOf(std::move(c)), 3);
  EXPECT_EQ(pool_->stats().failed_connects, 2);
}

TEST_F(PoolTest, ManyConnectsThatFailAtOnceNeedNoStack) {
  constexpr int kMany = Scaled(100'000);
  pool_.emplace(
      Inline(), ResourcePoolOptions{.max_size = 1, .max_waiting = kMany},
      [this] { return calls_.empty() ? Call() : Failed<int>(Boom()); });
  int failed = 0;
  for (int i = 0; i < kMany; ++i) {
    pool_->Acquire().Finally(Inline(), [&](absl::StatusOr<Lease<int>> lease) {
      failed += lease.ok() ? 0 : 1;
    });
  }
  calls_[0].Set(Boom());
  EXPECT_EQ(failed, kMany);
}

TEST_F(PoolTest, DropsBrokenResources) {
  Make({.max_size = 1});
  Connect(1).Return();
  broken_ = 1;
  Lease<int> lease = Connect(2);
  EXPECT_EQ(*lease, 2);
  broken_ = 2;
  lease.Return();
  Connect(3).Discard();
  EXPECT_EQ(pool_->stats().discarded, 3);
  EXPECT_EQ(pool_->stats().idle, 0);
}

TEST_F(PoolTest, DropsIdleResources) {
  Make({.max_size = 2, .idle_timeout = Ms(10)});
  Lease<int> a = Connect(1);
  Connect(2).Return();
  a.Return();
  simulation_.Advance(Ms(6));
  EXPECT_EQ(IdOf(pool_->Acquire()), 1);
  simulation_.Advance(Ms(4));
  EXPECT_EQ(pool_->stats().idle, 1);
  simulation_.Advance(Ms(6));
  EXPECT_EQ(pool_->stats().expired, 2);
  EXPECT_EQ(simulation_.timer().pending(), 0);
}

TEST_F(PoolTest, CloseWaitsForLeasesAndConnectsThatOutliveThePool) {
  Make({.max_size = 2});
  Lease<int> lease = Connect(1);
  Future<Lease<int>> waiter = pool_->Acquire();
  Future<void> closed = pool_->Close();
  EXPECT_THAT(waiter, FailsWith(kUnavailable));
  EXPECT_THAT(pool_->Acquire(), FailsWith(kUnavailable));
  EXPECT_TRUE(calls_[1].cancelled());
  pool_.reset();
  EXPECT_EQ(*lease, 1);
  lease.Return();
  EXPECT_THAT(closed, IsPending());
  calls_[1].Set(2);
  EXPECT_THAT(closed, Succeeds());
}

TEST_F(PoolTest, NamesABadOption) {
  const auto error = [this](ResourcePoolOptions options) {
    Make(options);
    return pool_->Acquire();
  };
  const auto names = [](const char* field) {
    return FailsWith(kInvalidArgument, HasSubstr(field));
  };
  EXPECT_THAT(error({}), names("ResourcePoolOptions.max_size"));
  EXPECT_THAT(error({.max_size = 1, .max_waiting = -1}), names("max_waiting"));
  EXPECT_THAT(error({.max_size = 1, .connect_timeout = Ms(0)}),
              names("connect_timeout"));
  EXPECT_THAT(error({.max_size = 1, .idle_timeout = Ms(-1)}),
              names("idle_timeout"));
}

using SharedWorkThreadsTest = CheckedTest;

TEST_F(SharedWorkThreadsTest, FlightsOverBatchesOverAPoolEndCleanly) {
  ThreadPool threads({.threads = 2});
  ResourcePool<std::unique_ptr<int>> pool(
      threads, {.max_size = 2, .idle_timeout = absl::Microseconds(100)},
      [] { return std::make_unique<int>(0); });
  Batcher<int, int> batcher(
      threads, {.max_size = 4, .max_delay = absl::Microseconds(50)},
      [&](std::vector<int> keys) {
        return pool.Run(threads, [keys](std::unique_ptr<int>& uses) {
          ++*uses;
          Reply reply;
          for (const int key : keys) reply[key] = 2 * key;
          return reply;
        });
      });
  SingleFlight<int, int> flights;
  std::vector<Future<absl::StatusCode>> callers;
  for (int i = 0; i < Scaled(4000); ++i) {
    const int key = i % 37;
    auto get = [flights = &flights, batcher = &batcher, key, i] {
      return Within(flights->Run(key, [=] { return batcher->Load(key); }),
                    i % 2 == 0 ? absl::Hours(1) : absl::Microseconds(i % 200));
    };
    callers.push_back(
        Async(threads, get).Handle(Inline(), [key](absl::StatusOr<int> got) {
          EXPECT_EQ(got.value_or(2 * key), 2 * key);
          return got.status().code();
        }));
  }
  EXPECT_THAT(
      All(std::move(callers)),
      SucceedsWith(testing::Each(testing::AnyOf(kOk, kDeadlineExceeded))));
  EXPECT_THAT(flights.Close(), Succeeds());
  EXPECT_THAT(batcher.Close(), Succeeds());
  EXPECT_THAT(pool.Close(), Succeeds());
  EXPECT_EQ(pool.stats().leased, 0);
}

}  // namespace
}  // namespace erelong
