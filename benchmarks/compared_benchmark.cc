// The workloads that benchmarks/compare also runs on the peers. Each
// compared_*.cc beside this file adds a Family of them.

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "benchmarks/clients.h"
#include "benchmarks/drivers/chains.h"
#include "benchmarks/drivers/completion.h"
#include "benchmarks/drivers/expiry.h"
#include "benchmarks/drivers/harness.h"
#include "benchmarks/drivers/in_flight.h"
#include "benchmarks/drivers/tasks.h"
#include "benchmarks/drivers/text.h"
#include "erelong/executors/executor.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/timer.h"

namespace erelong::bench {
namespace {

struct PooledRequest : PromiseClient {
  void Start(Slot& slot, Tally& tally) const {
    CountIn(tally, Within(Renew(slot), kLimit).Then(pool, kIncrement));
  }

  ThreadPool pool{{.threads = 1}};
};

struct TextRequest {
  using Slot = Promise<std::string>;

  static void Start(Slot& slot, Tally& tally) {
    auto [promise, future] = MakePromise<std::string>();
    slot = std::move(promise);
    Within(std::move(future), kLimit)
        .Then(Inline(), kPassOn)
        .Finally(Inline(), [&tally](absl::StatusOr<std::string> text) {
          tally.Add(text.ok() && IsWhole(*text));
        });
  }
  static void Finish(Slot& slot, int, Tally&) { slot.Set(NewText()); }
  static void CatchUp() { WaitForTheTimerThread(); }
};

struct BareTimer {
  using Slot = TimerHandle;

  void Start(Slot& slot, Tally&) {
    slot = timer.Schedule(kLimit, [] {}).value();
  }
  static void Finish(Slot& slot, int, Tally& tally) {
    tally.Add(slot.Cancel());
  }
  static void CatchUp() { WaitForTheTimerThread(); }

  Timer& timer = DefaultTimer();
};

class Timeouts {
 public:
  explicit Timeouts(int count) : promises_(count) { WaitForTheTimerThread(); }

  void Start(int index, Clock::duration limit, Expiry& expiry) {
    Within(PromiseClient::Renew(promises_[index]), limit)
        .Then(Inline(), kIncrement)
        .Finally(Inline(), [&expiry, index](absl::StatusOr<int>) {
          expiry.Fired(index);
        });
  }

 private:
  std::vector<Promise<int>> promises_;
};

class Workers {
 public:
  explicit Workers(int threads) : pool_({.threads = threads}) {}

  void Submit(auto task) {
    Require(pool_.Execute(task).ok(), "the pool would accept the task");
  }

 private:
  ThreadPool pool_;
};

}  // namespace

void RegisterWorkloads() {
  RegisterMainJob<Request, PooledRequest, TextRequest>(/*steps=*/3'000'000);
  RegisterExpiry<Timeouts>();
  RegisterScheduleAndCancel<BareTimer>(/*steps=*/5'000'000);
  RegisterChains<Futures>(/*operations=*/15'000'000);
  RegisterPool<Workers>(/*hops=*/100'000);
  Family::RegisterAll();
}

}  // namespace erelong::bench
