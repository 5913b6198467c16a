#ifndef ERELONG_TESTS_COMPOSE_SUPPORT_H_
#define ERELONG_TESTS_COMPOSE_SUPPORT_H_

#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "absl/base/config.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/future.h"
#include "erelong/futures/matchers.h"
#include "erelong/futures/simulation.h"
#include "gmock/gmock.h"
#include "tests/support/fixtures.h"
#include "tests/support/helpers.h"

namespace erelong {

using enum absl::StatusCode;

// Tells whether the process's memory has grown since construction.
class MemoryWatch {
 public:
  // By more than `rounds` rounds would take, if each kept 16 bytes.
  bool GrewWith(int64_t rounds) const { return InUse() - start_ > rounds * 16; }

 private:
  static int64_t InUse();

  const int64_t start_ = InUse();
};

// Work that the test finishes. It notes cancellation, and does not answer it.
struct Producer {
  Promise<int> promise;
  absl::Status reason;
};

class ComposeTest : public SimulatedTest {
 protected:
  ~ComposeTest() override;

  // Adds to `producers_`.
  Future<int> Produce();
  std::vector<Future<int>> Produce(int count);

  // The indexes of the producers that have heard of cancellation.
  std::vector<int> Cancelled() const;

  // Completes a producer, and runs what follows from it.
  void Finish(int producer, absl::StatusOr<int> result);

  std::deque<Producer> producers_;
};

}  // namespace erelong

#endif  // ERELONG_TESTS_COMPOSE_SUPPORT_H_
