// Each part of futures/sync/, when it succeeds at once and when calls wait. The
// figures are for one call, so work that is quadratic shows between the sizes.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "benchmarks/drivers/harness.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/batcher.h"
#include "erelong/futures/sync/event.h"
#include "erelong/futures/sync/resource_pool.h"
#include "erelong/futures/sync/semaphore.h"
#include "erelong/futures/sync/single_flight.h"
#include "erelong/futures/sync/work_gate.h"

namespace erelong::bench {
namespace {

constexpr int kCalls = 200'000;

using IntBatcher = Batcher<int, int>;

template <typename T>
void Take(Future<T> future) {
  Require(future.ready() && future.BlockingGet().ok(), "it would succeed");
}

IntBatcher::Reply Echo(const std::vector<int>& keys) {
  IntBatcher::Reply reply(keys.size());
  for (const int key : keys) reply.emplace(key, key);
  return reply;
}

// Each of these holds `size` calls back until Release().

struct SemaphoreQueue {
  explicit SemaphoreQueue(int /*size*/) {}
  Future<Permit> Call(int /*index*/) { return semaphore.Acquire(); }
  void Release() { held.Release(); }

  Semaphore semaphore{1};
  Permit held = semaphore.TryAcquire().value();
};

struct EventQueue {
  explicit EventQueue(int /*size*/) {}
  Future<void> Call(int /*index*/) const { return event.Wait(); }
  void Release() { event.Set(); }

  Event event;
};

struct GateQueue {
  explicit GateQueue(int /*size*/) {}
  Future<void> Call(int /*index*/) { return gate.Join(); }
  void Release() { ticket = {}; }

  WorkGate gate;
  WorkGate::Ticket ticket = *gate.Enter();
};

struct PoolQueue {
  explicit PoolQueue(int size)
      : pool(Inline(), {.max_size = 1, .max_waiting = size}, [] { return 0; }) {
  }
  Future<Lease<int>> Call(int /*index*/) { return pool.Acquire(); }
  void Release() { held.Return(); }

  ResourcePool<int> pool;
  Lease<int> held = *pool.Acquire().BlockingGet();
};

template <bool kOneKey>
struct FlightQueue {
  explicit FlightQueue(int /*size*/) {}
  Future<int> Call(int index) {
    return flights.Run(kOneKey ? 0 : index, [this] {
      auto [promise, future] = MakePromise<int>();
      calls.push_back(std::move(promise));
      return std::move(future);
    });
  }
  void Release() const {
    for (const Promise<int>& call : calls) call.Set(1);
  }

  SingleFlight<int, int> flights;
  std::vector<Promise<int>> calls;
};

struct BatchQueue {
  explicit BatchQueue(int size)
      : batcher(Inline(), {.max_size = size + 1, .max_delay = absl::Hours(1)},
                Echo) {}
  Future<int> Call(int index) { return batcher.Load(index); }
  void Release() { batcher.Flush(); }

  IntBatcher batcher;
};

template <typename Queue>
void RegisterQueue(const std::string& name) {
  for (const int size : {100, 100'000}) {
    const auto served = [size](int) {
      Queue queue(size);
      int successes = 0;
      for (int i = 0; i < size; ++i) {
        queue.Call(i).Finally(Inline(), [&successes](auto result) {
          successes += result.ok() ? 1 : 0;
        });
      }
      queue.Release();
      Require(successes == size, "every waiter would be served");
    };
    const auto cancelled = [size](int) {
      Queue queue(size);
      std::vector<decltype(queue.Call(0))> waiters(size);
      for (int i = 0; i < size; ++i) waiters[i] = queue.Call(i);
      // The newest first, which a search from the front would find last.
      while (!waiters.empty()) waiters.pop_back();
    };
    const int rounds = size < 1000 ? kCalls / size : 10;
    Register(absl::StrCat(name, "/", size, "_served"),
             Repeatedly(rounds, served, size));
    Register(absl::StrCat(name, "/", size, "_cancelled"),
             Repeatedly(rounds, cancelled, size));
  }
}

void RegisterAtOnce() {
  Register("semaphore/at_once", Repeatedly(kCalls, [](int) {
             static Semaphore semaphore(1);
             Take(semaphore.Acquire());
           }));
  Register("event/at_once", Repeatedly(kCalls, [](int i) {
             static Event event;
             if (i == 0) event.Set();
             Take(event.Wait());
           }));
  Register("work_gate/at_once", Repeatedly(kCalls, [](int) {
             static WorkGate gate;
             Require(gate.Enter().ok(), "the gate would be open");
           }));
  Register("resource_pool/at_once", Repeatedly(kCalls, [](int) {
             static ResourcePool<int> pool(Inline(), {.max_size = 1},
                                           [] { return 0; });
             Take(pool.Acquire());
           }));
  Register("single_flight/at_once", Repeatedly(kCalls, [](int i) {
             static SingleFlight<int, int> flights;
             Take(flights.Run(i, [i] { return i; }));
           }));
  Register("batcher/at_once", Repeatedly(kCalls, [](int i) {
             static IntBatcher batcher(Inline(), {.max_size = 1}, Echo);
             Take(batcher.Load(i));
           }));
}

}  // namespace

void RegisterWorkloads() {
  RegisterAtOnce();
  RegisterQueue<SemaphoreQueue>("semaphore");
  RegisterQueue<EventQueue>("event");
  RegisterQueue<GateQueue>("work_gate");
  RegisterQueue<PoolQueue>("resource_pool");
  RegisterQueue<FlightQueue<true>>("single_flight/one_key");
  RegisterQueue<FlightQueue<false>>("single_flight/a_key_each");
  RegisterQueue<BatchQueue>("batcher");
}

}  // namespace erelong::bench
