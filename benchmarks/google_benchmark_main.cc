// Times a program's workloads with Google Benchmark.

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>
#include <utility>

#include "benchmark/benchmark.h"
#include "benchmarks/drivers/harness.h"

namespace erelong::bench {
namespace {

class StateMeter final : public Meter {
 public:
  explicit StateMeter(benchmark::State& state) : state_(state) {}

  void Time(int64_t operations, const std::function<void()>& body) override {
    while (state_.KeepRunningBatch(operations)) body();
  }

  void Report(const std::string& name, double value) override {
    state_.counters[name] = value;
  }

 private:
  benchmark::State& state_;
};

}  // namespace

void Register(const std::string& name, Workload workload) {
  auto run = [workload = std::move(workload)](benchmark::State& state) {
    StateMeter meter(state);
    workload(meter);
  };
  // One batch, whose size the workload chooses.
  benchmark::RegisterBenchmark(name, run)
      ->Iterations(1)
      ->MeasureProcessCPUTime()
      ->UseRealTime();
}

}  // namespace erelong::bench

int main(int argc, char** argv) {
  erelong::bench::LeaveSingleThreadedMode();
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return EXIT_FAILURE;
  erelong::bench::RegisterWorkloads();
  const bool matched = benchmark::RunSpecifiedBenchmarks() > 0;
  benchmark::Shutdown();
  return matched ? EXIT_SUCCESS : EXIT_FAILURE;
}
