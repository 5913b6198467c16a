// Times one workload of a peer and prints its figures as JSON, or with no
// argument lists the workloads. benchmarks/compare builds the peers, and not
// Bazel, so that the workspace needs none of them.

#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <utility>

#include "benchmarks/drivers/harness.h"

namespace erelong::bench {
namespace {

double Nanoseconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec * 1'000'000'000 + time.tv_nsec);
}

class JsonMeter final : public Meter {
 public:
  void Time(int64_t operations, const std::function<void()>& body) override {
    const double wall_before = Nanoseconds(CLOCK_MONOTONIC);
    const double cpu_before = Nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    body();
    const double cpu = Nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;
    const double wall = Nanoseconds(CLOCK_MONOTONIC) - wall_before;
    Report("wall", wall / static_cast<double>(operations));
    Report("cpu", cpu / static_cast<double>(operations));
  }

  void Report(const std::string& name, double value) override {
    if (!members_.empty()) members_ += ", ";
    members_ += '"' + name + "\": " + std::to_string(value);
  }

  std::string json() const { return '{' + members_ + '}'; }

 private:
  std::string members_;
};

std::map<std::string, Workload>& Workloads() {
  static auto* const workloads = new std::map<std::string, Workload>;
  return *workloads;
}

int Run(const std::string& name) {
  if (!Workloads().contains(name)) {
    std::cerr << "No workload is called " << name << ".\n";
    return EXIT_FAILURE;
  }
  JsonMeter meter;
  Workloads()[name](meter);
  std::cout << meter.json() << '\n' << std::flush;
  std::_Exit(EXIT_SUCCESS);  // The peers' threads are still running.
}

}  // namespace

void Register(const std::string& name, Workload workload) {
  Workloads()[name] = std::move(workload);
}

}  // namespace erelong::bench

int main(int argc, char** argv) {
  erelong::bench::LeaveSingleThreadedMode();
  erelong::bench::RegisterWorkloads();
  if (argc > 1) return erelong::bench::Run(argv[1]);
  for (const auto& [name, workload] : erelong::bench::Workloads()) {
    std::cout << name << '\n';
  }
}
