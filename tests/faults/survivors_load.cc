// Measures the memory that a few long requests pin, once the rest of the wave
// in which they started has ended.

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/log/absl_check.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "tests/support/helpers.h"

namespace erelong {
namespace {

constexpr size_t kWave = 2'048'000;
constexpr size_t kOneSurvivorIn = 64;

void Run() {
  std::vector<Promise<void>> promises(kWave);
  const int64_t idle = ResidentBytes();
  const auto report = [idle](const char* when) {
    // Well beyond the time for which the pool keeps idle memory.
    ABSL_CHECK_OK(Sleep(absl::Seconds(12)).BlockingGet());
    absl::PrintF("%-16s %4d MiB\n", when, (ResidentBytes() - idle) >> 20);
  };
  const auto start = [](Promise<void>& stored) {
    auto [promise, future] = MakePromise<void>();
    stored = std::move(promise);
    Within(std::move(future), absl::Hours(1)).Then(Inline(), [] {}).Detach();
  };

  for (Promise<void>& promise : promises) start(promise);
  report("the wave");
  for (size_t i = 0; i < kWave; ++i) {
    if (i % kOneSurvivorIn != 0) std::exchange(promises[i], {}).Set();
  }
  report("its survivors");
  for (size_t i = 0; i < kWave; ++i) {
    if (i % kOneSurvivorIn != 0) start(promises[i]);
  }
  report("a second wave");
  for (Promise<void>& promise : promises) std::exchange(promise, {}).Set();
  report("none");
}

}  // namespace
}  // namespace erelong

int main() { erelong::Run(); }
