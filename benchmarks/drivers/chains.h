// Workloads on one thread and with no timer: chains of inline stages, and many
// futures into one.

#ifndef ERELONG_BENCHMARKS_DRIVERS_CHAINS_H_
#define ERELONG_BENCHMARKS_DRIVERS_CHAINS_H_

#include <cstdint>
#include <vector>

#include "benchmarks/drivers/harness.h"

namespace erelong::bench {

// The work of a stage, and of a chain's last stage.
inline constexpr auto kIncrement = [](int value) { return value + 1; };
inline constexpr auto kConsume = [](int value) { Keep(value); };

// RunChain(stages, value) attaches inline stages to a new promise and sets it.
// FailChain(stages) adds a handler, and fails the promise with a new error.
template <typename T>
concept FuturesLibrary = requires(std::vector<typename T::Promise> promises,
                                  std::vector<typename T::Future> futures) {
  T::RunChain(1, 0);
  T::FailChain(1);
  T::AddPair(promises, futures);
  T::Set(promises.front(), 0);
  T::IsReady(T::All(futures));
  T::IsReady(T::AwaitEach(futures));
};

// Makes `inputs` promises, hands their futures to `combine`, and sets each.
template <FuturesLibrary Library, typename Combine>
Workload FanIn(int inputs, int64_t rounds, Combine combine) {
  return [=](Meter& meter) {
    std::vector<typename Library::Promise> promises;
    std::vector<typename Library::Future> futures;
    auto round = [&](int) {
      promises.clear();
      futures.clear();
      for (int i = 0; i < inputs; ++i) Library::AddPair(promises, futures);
      auto result = combine(futures);
      Require(!Library::IsReady(result), "the result would wait for inputs");
      for (auto& promise : promises) Library::Set(promise, 1);
      Require(Library::IsReady(result), "the last input would end the wait");
    };
    Repeatedly(rounds, round, inputs)(meter);
  };
}

// `operations` is about how many stages or inputs each workload times.
template <FuturesLibrary Library>
void RegisterChains(int64_t operations) {
  Register("chain/1_stage",
           Repeatedly(operations, [](int i) { Library::RunChain(1, i); }));
  Register("chain/10_stages", Repeatedly(operations / 10, [](int i) {
             Library::RunChain(10, i);
           }));
  Register("chain/error_past_5_stages",
           Repeatedly(operations / 10, [](int) { Library::FailChain(5); }));
  Register("fan_in/all_of_1000",
           FanIn<Library>(1000, operations / 3000,
                          [](auto& futures) { return Library::All(futures); }));
  Register("fan_in/co_await_1000",
           FanIn<Library>(1000, operations / 3000, [](auto& futures) {
             return Library::AwaitEach(futures);
           }));
}

}  // namespace erelong::bench

#endif  // ERELONG_BENCHMARKS_DRIVERS_CHAINS_H_
