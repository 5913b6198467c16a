#include "tests/compose/support.h"

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

// g++ ships no header for it.
extern "C" size_t __sanitizer_get_current_allocated_bytes();

namespace erelong {

int64_t MemoryWatch::InUse() {
  if constexpr (kSanitized) {
    // Sanitizers keep freed memory resident.
    return static_cast<int64_t>(__sanitizer_get_current_allocated_bytes());
  } else {
    return ResidentBytes();
  }
}

ComposeTest::~ComposeTest() {
  // By index, since finishing one may add another.
  for (int i = 0; i < std::ssize(producers_); ++i) Finish(i, 0);
  simulation_.RunUntilIdle();
}

Future<int> ComposeTest::Produce() {
  auto [promise, future] = MakePromise<int>();
  Producer& producer = producers_.emplace_back();
  producer.promise = promise;
  promise.OnCancel([&producer](absl::Status reason) {
    producer.reason = std::move(reason);
  });
  return std::move(future);
}

std::vector<Future<int>> ComposeTest::Produce(int count) {
  std::vector<Future<int>> futures(count);
  for (Future<int>& future : futures) future = Produce();
  return futures;
}

std::vector<int> ComposeTest::Cancelled() const {
  std::vector<int> indexes;
  for (int i = 0; i < std::ssize(producers_); ++i) {
    if (!producers_[i].reason.ok()) indexes.push_back(i);
  }
  return indexes;
}

void ComposeTest::Finish(int producer, absl::StatusOr<int> result) {
  producers_.at(producer).promise.Set(std::move(result));
  simulation_.RunUntilIdle();
}

}  // namespace erelong
