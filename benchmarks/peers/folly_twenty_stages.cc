// The counterpart of ../twenty_stages.cc.

#include <folly/futures/Future.h>

#include <chrono>
#include <cstddef>
#include <string>
#include <utility>

folly::Future<int> TwentyStages(folly::SemiFuture<int> input,
                                folly::Executor* pool) {
  return std::move(input)
      .within(std::chrono::seconds(1))
      .via(pool)
      .thenValue([](int n) { return n + 1; })
      .thenValue([](int n) { return std::to_string(n); })
      .thenValue([](std::string text) { return text + "1"; })
      .thenValue([](std::string text) { return text.size(); })
      .thenValue([](size_t size) { return static_cast<int>(size) * 2; })
      .thenValue([](int n) { return n + 2; })
      .thenValue([](int n) { return std::to_string(n); })
      .thenValue([](std::string text) { return text + "2"; })
      .thenValue([](std::string text) { return text.size(); })
      .thenValue([](size_t size) { return static_cast<int>(size) * 3; })
      .thenValue([](int n) { return n + 3; })
      .thenValue([](int n) { return std::to_string(n); })
      .thenValue([](std::string text) { return text + "3"; })
      .thenValue([](std::string text) { return text.size(); })
      .thenValue([](size_t size) { return static_cast<int>(size) * 4; })
      .thenValue([](int n) { return n + 4; })
      .thenValue([](int n) { return std::to_string(n); })
      .thenValue([](std::string text) { return text + "4"; })
      .thenValue([](std::string text) { return text.size(); })
      .thenValue([](size_t size) { return static_cast<int>(size) * 5; });
}
