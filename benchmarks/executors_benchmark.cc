// Each executor through Execute(), Async() and a stage: flooded, and one task
// at a time. Also many threads on few cores, and oneTBB with and without
// erelong.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "benchmarks/drivers/harness.h"
#include "benchmarks/drivers/tasks.h"
#include "benchmarks/peers/tbb_workers.h"
#include "erelong/executors/default.h"
#include "erelong/executors/executor.h"
#include "erelong/executors/serial.h"
#include "erelong/executors/tbb_arena.h"
#include "erelong/executors/thread_pool.h"
#include "erelong/futures/future.h"

namespace erelong::bench {
namespace {

constexpr int64_t kTasks = 500'000;
constexpr int64_t kHops = 30'000;

// The kinds of executor. Each is made from a number of workers.

template <Executor (*kGet)()>
struct Global {
  explicit Global(int /*threads*/) {}
  const Executor executor = kGet();
};

template <typename Owner>
struct Owned {
  explicit Owned(int threads) : owner({.threads = threads}) {}
  Owner owner;
  const Executor executor = owner;
};

struct BoundedPool {
  explicit BoundedPool(int threads)
      : pool({.threads = threads, .max_queued = kTasks}) {}
  ThreadPool pool;
  const Executor executor = pool;
};

struct SerialOnPool {
  explicit SerialOnPool(int threads) : pool({.threads = threads}) {}
  ThreadPool pool;
  const Executor executor = Serial(pool);
};

// The ways to get a task onto an executor.

template <typename Kind>
struct ByExecute : Kind {
  using Kind::Kind;
  void Submit(auto task) {
    Require(this->executor.Execute(task).ok(), "the task would be accepted");
  }
};

template <typename Kind>
struct ByAsync : Kind {
  using Kind::Kind;
  void Submit(auto task) { Async(this->executor, task).Detach(); }
};

template <typename Kind>
struct ByStage : Kind {
  using Kind::Kind;
  void Submit(auto task) {
    auto [promise, future] = MakePromise<void>();
    std::move(future).Then(this->executor, task).Detach();
    promise.Set();
  }
};

template <size_t kBytes>
struct WithCapture : ByExecute<Owned<ThreadPool>> {
  using ByExecute::ByExecute;
  void Submit(auto task) {
    ByExecute::Submit([task, capture = std::array<char, kBytes>()] {
      Keep(capture);
      task();
    });
  }
};

template <typename Kind>
Workload RoundTrips(int threads) {
  return [=](Meter& meter) {
    const Kind kind(threads);
    Repeatedly(10'000, [&](int i) {
      Keep(Async(kind.executor, [i] { return i; }).BlockingGet().value());
    })(meter);
  };
}

template <typename Kind>
void RegisterExecutor(const std::string& name, int threads) {
  Register(name + "/execute", Flood<ByExecute<Kind>>(threads, kTasks));
  Register(name + "/async", Flood<ByAsync<Kind>>(threads, kTasks));
  Register(name + "/stage", Flood<ByStage<Kind>>(threads, kTasks));
  Register(name + "/blocking_round_trip", RoundTrips<Kind>(threads));
}

}  // namespace

void RegisterWorkloads() {
  using Threads = Owned<ThreadPool>;
  AllowTwoTbbWorkers();

  RegisterExecutor<Global<Inline>>("inline", 0);
  RegisterExecutor<Global<DefaultExecutor>>("default", 0);
  RegisterExecutor<BoundedPool>("bounded_pool/2_workers", 2);
  RegisterExecutor<SerialOnPool>("serial_on_pool/2_workers", 2);
  for (const int threads : {1, 2, 8, 64}) {
    RegisterExecutor<Threads>(absl::StrCat("pool/", threads, "_workers"),
                              threads);
  }
  for (const int threads : {8, 64}) {
    Register(absl::StrCat("pool/2_workers/", threads, "_submitters"),
             Flood<ByExecute<Threads>>(2, kTasks, threads));
    Register(absl::StrCat("pool/", threads, "_workers/as_many_submitters"),
             Flood<ByExecute<Threads>>(threads, kTasks, threads));
    Register(absl::StrCat("serial_on_pool/2_workers/", threads, "_submitters"),
             Flood<ByExecute<SerialOnPool>>(2, kTasks, threads));
  }
  Register("pool/1_workers/capture_64B", Flood<WithCapture<64>>(1, kTasks));
  Register("pool/1_workers/capture_1KB", Flood<WithCapture<1024>>(1, kTasks));
  Register("pool/hop_by_stage", Hops<ByStage<Threads>>(kHops));

  for (const int threads : {1, 2}) {
    const std::string name = absl::StrCat("tbb/", threads, "_workers");
    Register(name + "/raw_enqueue", Flood<TbbWorkers>(threads, kTasks));
    RegisterExecutor<Owned<TbbArena>>(name, threads);
  }
  Register("tbb/hop_by_raw_enqueue", Hops<TbbWorkers>(kHops));
  Register("tbb/hop_by_execute", Hops<ByExecute<Owned<TbbArena>>>(kHops));
}

}  // namespace erelong::bench
