// The futures' features beyond the main job, each at a small and a large size.

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "benchmarks/clients.h"
#include "benchmarks/drivers/chains.h"
#include "benchmarks/drivers/completion.h"
#include "benchmarks/drivers/harness.h"
#include "benchmarks/drivers/in_flight.h"
#include "benchmarks/drivers/tasks.h"
#include "benchmarks/shapes.h"
#include "erelong/executors/executor.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/context.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/loop.h"
#include "erelong/futures/scope.h"
#include "erelong/futures/shared.h"
#include "erelong/futures/timeout.h"

namespace erelong::bench {
namespace {

// A promise of `make()` and three stages that pass it on.
template <typename Make>
void RegisterValue(const std::string& name, Make make) {
  using T = decltype(make());
  Register("value/" + name, Repeatedly(kSteps / 2, [make](int) {
             auto pass = [](T value) { return value; };
             auto [promise, future] = MakePromise<T>();
             std::move(future)
                 .Then(Inline(), pass)
                 .Then(Inline(), pass)
                 .Then(Inline(), [](T value) { Keep(&value); })
                 .Detach();
             promise.Set(make());
           }));
}

template <size_t kBytes>
void RegisterCapture() {
  Register(absl::StrCat("capture/", kBytes, "B"), Repeatedly(kSteps, [](int i) {
             auto [promise, future] = MakePromise<int>();
             std::move(future)
                 .Then(Inline(), [capture = std::array<char, kBytes>()](
                                     int) { Keep(&capture); })
                 .Detach();
             promise.Set(i);
           }));
}

void RegisterPayloads() {
  RegisterValue("int", [] { return 1; });
  RegisterValue("unique_ptr", [] { return std::make_unique<int>(1); });
  RegisterValue("string_8B", [] { return std::string(8, 'x'); });
  RegisterValue("string_1KB", [] { return std::string(1024, 'x'); });
  RegisterValue("array_64B", [] { return std::array<char, 64>(); });
  RegisterValue("array_4KB", [] { return std::array<char, 4096>(); });
  RegisterCapture<64>();
  RegisterCapture<1024>();
}

Future<int> AwaitReady(int count) {
  int sum = 0;
  for (int i = 0; i < count; ++i) sum += co_await Try(Ready(1));
  co_return sum;
}

void RegisterChainsAndLoops() {
  RegisterSizes("pending/stages", 2, 100'000,
                [](int stages) { Futures::RunChain(stages, 0); });
  RegisterSizes("pending/stages_that_return_futures", 1, 1000, [](int stages) {
    Promise<int> promise;
    Future<int> future = Request::Renew(promise);
    for (int i = 0; i < stages; ++i) {
      future = std::move(future).Then(Inline(), [](int n) { return Ready(n); });
    }
    promise.Set(0);
    RequireSuccess(std::move(future));
  });
  RegisterSizes("ready/stages", 1, 1000, [](int stages) {
    RequireSuccess(Futures::Increments(Ready(0), stages));
  });
  RegisterSizes("ready/co_awaits", 1, 1000,
                [](int count) { RequireSuccess(AwaitReady(count)); });
  Register("ready/within", Repeatedly(kSteps, [](int i) {
             RequireSuccess(Within(Ready(i), kLimit));
           }));
  RegisterSizes("loop/rounds", 1, 100'000, [](int rounds) {
    RequireSuccess(Loop(Inline(), [&rounds] {
      return --rounds > 0 ? Repeat::kAgain : Repeat::kDone;
    }));
  });
  RegisterSizes("map_concurrent/items", 8, 100'000, [](int items) {
    RequireSuccess(
        MapConcurrent(Inline(), std::views::iota(0, items), 8, kIncrement));
  });
}

template <typename Combine>
void RegisterFanIn(const std::string& name, Combine combine) {
  for (const int inputs : {2, 100'000}) {
    Register(absl::StrCat(name, "/inputs/", inputs),
             FanIn<Futures>(inputs, kSteps / inputs, combine));
  }
}

void RegisterCombinators() {
  using Inputs = std::vector<Future<int>>;
  RegisterFanIn("all", [](Inputs& all) { return All(std::move(all)); });
  RegisterFanIn("all_settled",
                [](Inputs& all) { return AllSettled(std::move(all)); });
  RegisterFanIn("race", [](Inputs& all) { return Race(std::move(all)); });
  RegisterFanIn("any", [](Inputs& all) { return Any(std::move(all)); });
  RegisterFanIn("in_completion_order", [](Inputs& all) {
    return std::move(InCompletionOrder(std::move(all)).back());
  });
  RegisterSizes("share/consumers", 1, 100'000, [](int consumers) {
    Promise<int> promise;
    const SharedFuture<int> shared = Share(Request::Renew(promise));
    Tally tally;
    for (int i = 0; i < consumers; ++i) CountIn(tally, shared.future());
    promise.Set(1);
    Require(tally.count() == consumers, "every consumer would hear");
  });
  RegisterSizes("share/late_consumers", 1, 100'000, [](int consumers) {
    const SharedFuture<int> shared = Share(Ready(1));
    for (int i = 0; i < consumers; ++i) RequireSuccess(shared.future());
  });
}

// A request under a timeout, which `stop` ends before its producer answers.
template <typename Stop>
void RegisterCancellation(const std::string& name, Stop stop) {
  RegisterSizes(name + "/stages", 1, 1000, [stop](int stages) {
    Promise<int> promise;
    Future<int> future =
        Futures::Increments(Within(Request::Renew(promise), kLimit), stages);
    bool heard = false;
    promise.OnCancel([&heard] { heard = true; });
    stop(std::move(future));
    Require(heard, "the producer would hear of the cancellation");
  });
}

// The main job with limits from 10 s to an hour, finished in no order.
Workload RandomTimeouts(int in_flight) {
  return [=](Meter& meter) {
    std::minstd_rand random(1);
    Tally tally;
    std::vector<Promise<int>> slots(in_flight);
    auto start = [&](Promise<int>& slot) {
      const auto limit =
          kLimit + std::chrono::milliseconds(random() % 3'600'000);
      CountIn(tally,
              Within(Request::Renew(slot), limit).Then(Inline(), kIncrement));
    };
    for (Promise<int>& slot : slots) start(slot);
    Repeatedly(kSteps, [&](int i) {
      Promise<int>& slot = slots[random() % slots.size()];
      slot.Set(i);
      start(slot);
    })(meter);
    for (const Promise<int>& slot : slots) slot.Set(0);
  };
}

// The main job, whose promise is set by a pool.
class CompletedElsewhere {
 public:
  explicit CompletedElsewhere(int threads) : pool_({.threads = threads}) {}

  void Submit(auto task) {
    auto [promise, future] = MakePromise<int>();
    Within(std::move(future), kLimit)
        .Then(Inline(), kIncrement)
        .Finally(Inline(), [task](absl::StatusOr<int>) { task(); });
    auto answer = [promise = std::move(promise)] { promise.Set(1); };
    Require(pool_.Execute(std::move(answer)).ok(), "the pool would accept it");
  }

 private:
  ThreadPool pool_;
};

constexpr ContextKey<int> kOuterKey;
constexpr ContextKey<int> kInnerKey;

constexpr auto kWithValue = [](auto fn) { return WithValue(kOuterKey, 1, fn); };
constexpr auto kWithDeadline = [](auto fn) { return WithDeadline(kLimit, fn); };
constexpr auto kShielded = [](auto fn) { return Shield(fn); };

Scope& SharedScope() {
  static auto* const scope = new Scope;
  return *scope;
}
constexpr auto kInScope = [](auto fn) { return SharedScope().Run(fn); };

// Reads a value from beneath `depth` others.
Future<int> ReadBeneath(int depth) {
  if (depth == 0) return Ready(*kOuterKey.Get());
  return WithValue(kInnerKey, depth, [=] { return ReadBeneath(depth - 1); });
}

void RegisterRequests() {
  RegisterShapes<Request>("main_job");
  RegisterShapes<Surrounded<kWithValue>>("main_job_with_value");
  RegisterShapes<Surrounded<kWithDeadline>>("main_job_with_deadline");
  RegisterShapes<Surrounded<kShielded>>("main_job_shielded");
  RegisterShapes<Surrounded<kInScope>>("main_job_in_scope");
  Register("main_job/random_timeouts/1k_in_flight", RandomTimeouts(1000));
  Register("main_job/random_timeouts/1M_in_flight", RandomTimeouts(1'000'000));
  Register("main_job/completed_elsewhere/flood",
           Flood<CompletedElsewhere>(1, kSteps));
  Register("main_job/completed_elsewhere/one_at_a_time",
           Hops<CompletedElsewhere>(30'000));
  RegisterSizes("context/nested_values", 1, 64, [](int depth) {
    RequireSuccess(kWithValue([=] { return ReadBeneath(depth - 1); }));
  });
  RegisterSizes("scope/cancel_and_join/requests", 1, 100'000, [](int requests) {
    Scope scope;
    for (int i = 0; i < requests; ++i) {
      scope.Run([] { return Sleep(kLimit); })
          .Finally(Inline(), [](absl::Status status) {
            Require(absl::IsCancelled(status), "the scope would cancel it");
          });
    }
    scope.Cancel();
    RequireSuccess(scope.Join());
  });
}

}  // namespace

void RegisterWorkloads() {
  RegisterPayloads();
  RegisterChainsAndLoops();
  RegisterCombinators();
  RegisterCancellation("drop", [](Future<int> /*dropped*/) {});
  RegisterCancellation("cancel", [](Future<int> future) { future.Cancel(); });
  RegisterRequests();
}

}  // namespace erelong::bench
