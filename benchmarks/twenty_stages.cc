// Compiled, never run, by `benchmarks/compare --compile-cost`. Keep it in step
// with peers/folly_twenty_stages.cc.

#include <chrono>
#include <cstddef>
#include <string>
#include <utility>

#include "erelong/executors/executor.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"

erelong::Future<int> TwentyStages(erelong::Future<int> input,
                                  const erelong::Executor& pool) {
  return erelong::Within(std::move(input), std::chrono::seconds(1))
      .Then(pool, [](int n) { return n + 1; })
      .Then(pool, [](int n) { return std::to_string(n); })
      .Then(pool, [](std::string text) { return text + "1"; })
      .Then(pool, [](std::string text) { return text.size(); })
      .Then(pool, [](size_t size) { return static_cast<int>(size) * 2; })
      .Then(pool, [](int n) { return n + 2; })
      .Then(pool, [](int n) { return std::to_string(n); })
      .Then(pool, [](std::string text) { return text + "2"; })
      .Then(pool, [](std::string text) { return text.size(); })
      .Then(pool, [](size_t size) { return static_cast<int>(size) * 3; })
      .Then(pool, [](int n) { return n + 3; })
      .Then(pool, [](int n) { return std::to_string(n); })
      .Then(pool, [](std::string text) { return text + "3"; })
      .Then(pool, [](std::string text) { return text.size(); })
      .Then(pool, [](size_t size) { return static_cast<int>(size) * 4; })
      .Then(pool, [](int n) { return n + 4; })
      .Then(pool, [](int n) { return std::to_string(n); })
      .Then(pool, [](std::string text) { return text + "4"; })
      .Then(pool, [](std::string text) { return text.size(); })
      .Then(pool, [](size_t size) { return static_cast<int>(size) * 5; });
}
