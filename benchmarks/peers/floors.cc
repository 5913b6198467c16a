// What the machine itself charges for the steps that every contestant takes.

#include <sched.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <thread>

#include "benchmarks/drivers/harness.h"

namespace erelong::bench {
namespace {

// Pins the calling thread to the `nth` of the cores that it may use.
void PinTo(int nth) {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  Require(CPU_COUNT(&cores) > nth, "the process could use two cores");
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &cores) && nth-- != 0) CPU_CLR(core, &cores);
  }
  sched_setaffinity(0, sizeof cores, &cores);
}

// A virtual machine's host may move its cores apart, which changes this figure,
// and every figure that crosses threads, several times over.
void CacheLineHop(Meter& meter) {
  alignas(64) std::atomic<bool> served = false;
  const std::jthread partner([&](const std::stop_token& stop) {
    PinTo(1);
    while (!stop.stop_requested()) {
      // Relaxed, as below: the line carries nothing but itself.
      if (served.load()) served.store(false, std::memory_order_relaxed);
    }
  });
  std::thread([&] {
    PinTo(0);
    auto there_and_back = [&](int) {
      served.store(true, std::memory_order_relaxed);
      while (served.load()) {
      }
    };
    Repeatedly(50'000, there_and_back, /*weight=*/2)(meter);
  }).join();
}

}  // namespace

void RegisterWorkloads() {
  constexpr int64_t kCount = 3'000'000;
  static std::atomic<int> word;
  Register("cache_line_hop", CacheLineHop);
  Register("atomic_exchange",
           Repeatedly(kCount, [](int i) { Keep(word.exchange(i)); }));
  Register("monotonic_clock",
           Repeatedly(kCount, [](int) { Keep(Clock::now()); }));
  Register("malloc_and_free", Repeatedly(kCount, [](int) {
             void* block = std::malloc(64);
             Keep(block);
             std::free(block);
           }));
}

}  // namespace erelong::bench
