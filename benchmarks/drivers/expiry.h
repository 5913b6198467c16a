// Workloads in which every timeout fires. All are started first, with deadlines
// spread evenly over one second. Their wall time is fixed, and so says nothing.

#ifndef ERELONG_BENCHMARKS_DRIVERS_EXPIRY_H_
#define ERELONG_BENCHMARKS_DRIVERS_EXPIRY_H_

#include <algorithm>
#include <atomic>
#include <chrono>
#include <string>
#include <vector>

#include "benchmarks/drivers/completion.h"
#include "benchmarks/drivers/harness.h"

namespace erelong::bench {

class Expiry {
 public:
  // The first deadline comes after `lead`, by when all must have been started.
  Expiry(int count, Clock::duration lead)
      : count_(count), lead_(lead), lateness_(count) {}

  // For the handler of timeout `index` to call.
  void Fired(int index) {
    lateness_[index] = Clock::now() - DeadlineOf(index);
    if (++fired_ == count_) all_fired_.Notify();
  }

  template <typename Timeouts>
  void Measure(Meter& meter) {
    Timeouts timeouts(count_);
    meter.Time(count_, [&] {
      first_ = Clock::now() + lead_;
      for (int i = 0; i < count_; ++i) {
        timeouts.Start(i, DeadlineOf(i) - Clock::now(), *this);
      }
      Require(Clock::now() < first_, "set-up would end before any deadline");
      all_fired_.Wait();
    });
    std::ranges::sort(lateness_);
    meter.Report(
        "early",
        static_cast<double>(std::ranges::count_if(
            lateness_, [](Lateness late) { return late < Lateness::zero(); })));
    meter.Report("p50_us", lateness_[count_ / 2].count());
    meter.Report("p99_us", lateness_[count_ * 99 / 100].count());
    meter.Report("max_us", lateness_.back().count());
  }

 private:
  using Lateness = std::chrono::duration<double, std::micro>;

  Clock::time_point DeadlineOf(int index) const {
    return first_ + Clock::duration(std::chrono::seconds(1)) / count_ * index;
  }

  const int count_;
  const Clock::duration lead_;
  Clock::time_point first_;
  std::vector<Lateness> lateness_;
  std::atomic<int> fired_ = 0;
  Event all_fired_;
};

// `Timeouts(count)` makes room for that many and starts the timer's thread.
template <typename Timeouts>
  requires requires(Timeouts timeouts, Clock::duration limit, Expiry expiry) {
    timeouts.Start(0, limit, expiry);
  }
void RegisterExpiry(const std::string& variant = "") {
  Register("expiry/200k_a_second" + variant, [](Meter& meter) {
    Expiry(200'000, std::chrono::milliseconds(1500)).Measure<Timeouts>(meter);
  });
  Register("expiry/200_a_second" + variant, [](Meter& meter) {
    Expiry(200, std::chrono::milliseconds(50)).Measure<Timeouts>(meter);
  });
}

}  // namespace erelong::bench

#endif  // ERELONG_BENCHMARKS_DRIVERS_EXPIRY_H_
