// Folly's futures, with each of its timekeepers and pool queues.

#include <folly/coro/Task.h>
#include <folly/executors/CPUThreadPoolExecutor.h>
#include <folly/executors/InlineExecutor.h>
#include <folly/futures/Future.h>
#include <folly/futures/HeapTimekeeper.h>
#include <folly/futures/ThreadWheelTimekeeper.h>
#include <folly/io/async/EventBase.h>
#include <folly/io/async/HHWheelTimer.h>

#include <chrono>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "benchmarks/drivers/chains.h"
#include "benchmarks/drivers/completion.h"
#include "benchmarks/drivers/expiry.h"
#include "benchmarks/drivers/harness.h"
#include "benchmarks/drivers/in_flight.h"
#include "benchmarks/drivers/tasks.h"
#include "benchmarks/drivers/text.h"

namespace erelong::bench {
namespace {

using folly::CPUThreadPoolExecutor;

folly::Executor* Inline() { return &folly::InlineExecutor::instance(); }

// Naming the timekeeper spares Folly a singleton look-up, and folly::Init.
template <typename Keeper>
folly::Timekeeper* Shared() {
  static auto* const keeper = new Keeper;
  return keeper;
}

template <typename Keeper>
struct Request {
  struct Slot {
    folly::Promise<int> promise = folly::Promise<int>::makeEmpty();
  };

  folly::Future<int> Renew(Slot& slot, folly::HighResDuration limit) {
    slot.promise = folly::Promise<int>();
    return slot.promise.getSemiFuture().within(limit, keeper).via(Inline());
  }

  static void CountIn(Tally& tally, folly::Future<int>&& future) {
    std::move(future).thenTryInline(
        [&tally](folly::Try<int>&& result) { tally.Add(result.hasValue()); });
  }

  void Start(Slot& slot, Tally& tally) {
    CountIn(tally, Renew(slot, kLimit).thenValueInline(kIncrement));
  }
  void Finish(Slot& slot, int value, Tally&) { slot.promise.setValue(value); }
  void CatchUp() { keeper->after(std::chrono::milliseconds(0)).get(); }

  folly::Timekeeper* keeper = Shared<Keeper>();
};

template <typename Keeper>
struct PooledRequest : Request<Keeper> {
  void Start(typename Request<Keeper>::Slot& slot, Tally& tally) {
    this->CountIn(tally,
                  this->Renew(slot, kLimit).via(&pool).thenValue(kIncrement));
  }

  CPUThreadPoolExecutor pool{1};
};

template <typename Keeper>
struct TextRequest : Request<Keeper> {
  struct Slot {
    folly::Promise<std::string> promise =
        folly::Promise<std::string>::makeEmpty();
  };

  void Start(Slot& slot, Tally& tally) {
    slot.promise = folly::Promise<std::string>();
    slot.promise.getSemiFuture()
        .within(kLimit, this->keeper)
        .via(Inline())
        .thenValueInline(kPassOn)
        .thenTryInline([&tally](folly::Try<std::string>&& text) {
          tally.Add(text.hasValue() && IsWhole(*text));
        });
  }
  void Finish(Slot& slot, int, Tally&) { slot.promise.setValue(NewText()); }
};

// Intrusive and not thread-safe: no lock and no allocation. The timekeepers
// take several times as long to schedule and cancel, and so are not entered.
struct UnlockedWheel {
  struct Slot : folly::HHWheelTimer::Callback {
    void timeoutExpired() noexcept override {}
  };

  void Start(Slot& slot, Tally&) { wheel.scheduleTimeout(&slot, kLimit); }
  void Finish(Slot& slot, int, Tally& tally) {
    slot.cancelTimeout();
    tally.Add();
  }
  void CatchUp() {}

  folly::EventBase events;
  folly::HHWheelTimer& wheel = events.timer();
};

template <typename Keeper>
class Timeouts {
 public:
  explicit Timeouts(int count) : slots_(count) { client_.CatchUp(); }

  void Start(int index, Clock::duration limit, Expiry& expiry) {
    client_
        .Renew(slots_[index], std::chrono::ceil<folly::HighResDuration>(limit))
        .thenValueInline(kIncrement)
        .thenTryInline(
            [&expiry, index](folly::Try<int>&&) { expiry.Fired(index); });
  }

 private:
  Request<Keeper> client_;
  std::vector<typename Request<Keeper>::Slot> slots_;
};

struct Futures {
  using Promise = folly::Promise<int>;
  using Future = folly::SemiFuture<int>;

  static folly::Future<int> Increments(Promise& promise, int stages) {
    folly::Future<int> future = promise.getFuture();
    for (int i = 0; i < stages; ++i) {
      future = std::move(future).thenValueInline(kIncrement);
    }
    return future;
  }

  static void RunChain(int stages, int value) {
    Promise promise;
    Increments(promise, stages - 1).thenValueInline(kConsume);
    promise.setValue(value);
  }

  static void FailChain(int stages) {
    Promise promise;
    Increments(promise, stages).thenTryInline([](folly::Try<int>&& result) {
      Require(result.hasException(), "the error would arrive");
    });
    promise.setException(
        folly::make_exception_wrapper<std::runtime_error>("failed"));
  }

  static void AddPair(std::vector<Promise>& promises,
                      std::vector<Future>& futures) {
    futures.push_back(promises.emplace_back().getSemiFuture());
  }

  static void Set(Promise& promise, int value) { promise.setValue(value); }
  static bool IsReady(const auto& future) { return future.isReady(); }

  static auto All(std::vector<Future>& futures) {
    return folly::collectAll(futures.begin(), futures.end()).via(Inline());
  }

  static folly::coro::Task<int> Sum(std::vector<Future>& futures) {
    int sum = 0;
    for (Future& future : futures) sum += co_await std::move(future);
    co_return sum;
  }

  static auto AwaitEach(std::vector<Future>& futures) {
    return co_withExecutor(Inline(), Sum(futures)).startInlineUnsafe();
  }
};

// These hold a pool, as a subclass would compile Folly's record of a thread.
// clang aligns that differently from g++, which built the library.
struct Workers {
  explicit Workers(size_t threads) : pool(threads) {}

  void Submit(auto task) { pool.add(task); }

  CPUThreadPoolExecutor pool;
};

struct LifoSemWorkers {
  explicit LifoSemWorkers(size_t threads)
      : pool({threads, threads}, CPUThreadPoolExecutor::makeLifoSemQueue()) {}

  void Submit(auto task) { pool.add(task); }

  CPUThreadPoolExecutor pool;
};

template <typename Keeper>
void RegisterKeeper(const std::string& variant) {
  RegisterMainJob<Request<Keeper>, PooledRequest<Keeper>, TextRequest<Keeper>>(
      200'000, variant);
  RegisterExpiry<Timeouts<Keeper>>(variant);
}

}  // namespace

void RegisterWorkloads() {
  RegisterKeeper<folly::HeapTimekeeper>(":heap");
  RegisterKeeper<folly::ThreadWheelTimekeeper>(":wheel");
  RegisterScheduleAndCancel<UnlockedWheel>(5'000'000, ":unlocked_wheel");
  RegisterChains<Futures>(3'000'000);
  RegisterPool<Workers>(30'000);
  RegisterPool<LifoSemWorkers>(30'000, ":lifo_sem");
}

}  // namespace erelong::bench
