// Registers one piece of erelong at several sizes and numbers of threads.

#ifndef ERELONG_BENCHMARKS_SHAPES_H_
#define ERELONG_BENCHMARKS_SHAPES_H_

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "benchmarks/clients.h"
#include "benchmarks/drivers/chains.h"
#include "benchmarks/drivers/completion.h"
#include "benchmarks/drivers/harness.h"
#include "benchmarks/drivers/in_flight.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"

namespace erelong::bench {

inline constexpr int64_t kSteps = 1'000'000;

// Times `step(size)`, for each of its `size` stages, inputs or consumers.
template <typename Step>
void RegisterSizes(const std::string& name, int small, int large, Step step) {
  for (const int size : {small, large}) {
    Register(absl::StrCat(name, "/", size),
             Repeatedly(kSteps / size, [=](int) { step(size); }, size));
  }
}

template <typename T>
void RequireSuccess(Future<T> future) {
  Require(future.BlockingGet().ok(), "the future would succeed");
}

// The main job inside `Surround`, which calls the function that it is given.
template <auto Surround>
struct Surrounded : PromiseClient {
  static void Start(Slot& slot, Tally& tally) {
    CountIn(tally, Surround([&slot] {
              return Within(Renew(slot), kLimit).Then(Inline(), kIncrement);
            }));
  }
};

// With one request in flight, with many, and with many threads on few cores.
template <Client C>
void RegisterShapes(const std::string& name) {
  constexpr int64_t kInFlight = 10'000;
  Register(name + "/1_in_flight", InFlight<C>(1, kSteps));
  Register(name + "/10k_in_flight", InFlight<C>(kInFlight, kSteps));
  for (const int threads : {8, 64}) {
    Register(absl::StrCat(name, "/", threads, "_threads"),
             InFlight<C>(kInFlight / threads, kSteps, threads));
  }
}

}  // namespace erelong::bench

#endif  // ERELONG_BENCHMARKS_SHAPES_H_
