// erelong's side of the workloads that several benchmarks use.

#ifndef ERELONG_BENCHMARKS_CLIENTS_H_
#define ERELONG_BENCHMARKS_CLIENTS_H_

#include <chrono>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "benchmarks/drivers/chains.h"
#include "benchmarks/drivers/completion.h"
#include "benchmarks/drivers/harness.h"
#include "benchmarks/drivers/in_flight.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"

namespace erelong::bench {

inline void WaitForTheTimerThread() {
  Require(Sleep(std::chrono::microseconds(1)).BlockingGet().ok(),
          "the timer would run");
}

// Ends a chain with a handler that counts it.
inline void CountIn(Tally& tally, Future<int> future) {
  std::move(future).Finally(Inline(), [&tally](absl::StatusOr<int> result) {
    tally.Add(result.ok());
  });
}

// A Client's parts that do not depend on how its requests start.
struct PromiseClient {
  using Slot = Promise<int>;

  static Future<int> Renew(Slot& slot) {
    auto [promise, future] = MakePromise<int>();
    slot = std::move(promise);
    return std::move(future);
  }

  static void Finish(Slot& slot, int value, Tally&) { slot.Set(value); }
  static void CatchUp() { WaitForTheTimerThread(); }
};

// The main job.
struct Request : PromiseClient {
  static void Start(Slot& slot, Tally& tally) {
    CountIn(tally, Within(Renew(slot), kLimit).Then(Inline(), kIncrement));
  }
};

struct Futures {
  using Promise = erelong::Promise<int>;
  using Future = erelong::Future<int>;

  static Future Increments(Future future, int stages) {
    for (int i = 0; i < stages; ++i) {
      future = std::move(future).Then(Inline(), kIncrement);
    }
    return future;
  }

  static void RunChain(int stages, int value) {
    auto [promise, future] = MakePromise<int>();
    Increments(std::move(future), stages - 1)
        .Finally(Inline(),
                 [](absl::StatusOr<int> result) { kConsume(*result); });
    promise.Set(value);
  }

  static void FailChain(int stages) {
    auto [promise, future] = MakePromise<int>();
    Increments(std::move(future), stages)
        .Finally(Inline(), [](absl::StatusOr<int> result) {
          Require(!result.ok(), "the error would arrive");
        });
    promise.Set(absl::UnavailableError("failed"));
  }

  static void AddPair(std::vector<Promise>& promises,
                      std::vector<Future>& futures) {
    auto [promise, future] = MakePromise<int>();
    promises.push_back(std::move(promise));
    futures.push_back(std::move(future));
  }

  static void Set(const Promise& promise, int value) { promise.Set(value); }
  static bool IsReady(const auto& future) { return future.ready(); }

  static auto All(std::vector<Future>& futures) {
    return erelong::All(std::move(futures));
  }

  static Future AwaitEach(std::vector<Future>& futures) {
    co_await SwitchTo(Inline());
    int sum = 0;
    for (Future& future : futures) sum += co_await Try(std::move(future));
    co_return sum;
  }
};

}  // namespace erelong::bench

#endif  // ERELONG_BENCHMARKS_CLIENTS_H_
