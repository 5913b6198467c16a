// What joins a workload to the program that times it: Google Benchmark for
// erelong, and peers/main.cc for the peers.
//
//   void erelong::bench::RegisterWorkloads() {
//     Register("clock", Repeatedly(1000, [](int) { Keep(Clock::now()); }));
//   }
//
// The drivers use the standard library only, so that every peer can share them.

#ifndef ERELONG_BENCHMARKS_DRIVERS_HARNESS_H_
#define ERELONG_BENCHMARKS_DRIVERS_HARNESS_H_

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>

namespace erelong::bench {

class Meter {
 public:
  virtual ~Meter() = default;

  // Calls `body`, and reports its wall time and the CPU time of all threads,
  // each divided by `operations`. A workload calls this once.
  virtual void Time(int64_t operations, const std::function<void()>& body) = 0;

  // Reports a figure other than those times.
  virtual void Report(const std::string& name, double value) = 0;
};

using Workload = std::function<void(Meter&)>;

// Defined by each benchmark, which calls Register() from it.
void RegisterWorkloads();

// Defined beside main(). A peer that can do a workload in several ways adds a
// variant to the name, such as ":heap".
void Register(const std::string& name, Workload workload);

// Lets a program keep each family of workloads in a file of its own:
//
//   const Family kFamily([] { Register("mutex/uncontended", ...); });
class Family {
 public:
  explicit Family(void (*add)()) : add_(add), next_(first_) { first_ = this; }

  // For RegisterWorkloads() to call.
  static void RegisterAll() {
    for (const Family* at = first_; at != nullptr; at = at->next_) at->add_();
  }

 private:
  static inline const Family* first_ = nullptr;
  void (*const add_)();
  const Family* const next_;
};

using Clock = std::chrono::steady_clock;

// glibc and libstdc++ skip their atomics until a process has had a second
// thread, which a service always has.
inline void LeaveSingleThreadedMode() {
  std::thread([] {}).join();
}

// Stops the compiler from removing the work that made `value`.
template <typename T>
void Keep(const T& value) {
  asm volatile("" : : "r,m"(value) : "memory");
}

// A workload that went wrong must not yield a figure.
inline void Require(bool condition, const char* expectation) {
  if (condition) [[likely]] {
    return;
  }
  std::fprintf(stderr, "The workload expected that %s.\n", expectation);
  std::_Exit(EXIT_FAILURE);
}

// Times `body(count)`, after a tenth as much to warm up. Each of the `count`
// steps is worth `weight` operations.
template <typename Body>
void TimeWarm(Meter& meter, int64_t count, Body body, int64_t weight = 1) {
  body(count / 10);
  meter.Time(count * weight, [&] { body(count); });
}

// Times `count` calls of `step(index)`, each worth `weight` operations.
template <typename Step>
Workload Repeatedly(int64_t count, Step step, int64_t weight = 1) {
  return [=](Meter& meter) {
    auto steps = [own = step](int64_t n) mutable {
      for (int i = 0; i < n; ++i) own(i);
    };
    TimeWarm(meter, count, steps, weight);
  };
}

}  // namespace erelong::bench

#endif  // ERELONG_BENCHMARKS_DRIVERS_HARNESS_H_
