// Workloads that hand empty tasks to pools.

#ifndef ERELONG_BENCHMARKS_DRIVERS_TASKS_H_
#define ERELONG_BENCHMARKS_DRIVERS_TASKS_H_

#include <array>
#include <concepts>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "benchmarks/drivers/completion.h"
#include "benchmarks/drivers/harness.h"

namespace erelong::bench {

// A task that only counts itself, in a tally of the thread that runs it.
class CountedTask {
 public:
  void operator()() const {
    thread_local Tally* mine = nullptr;
    if (mine == nullptr) [[unlikely]] {
      const std::lock_guard lock(all().mutex);
      mine = &all().tallies.emplace_back();
    }
    mine->Add();
  }

  // How many have run in this process.
  static int64_t Total() {
    const std::lock_guard lock(all().mutex);
    int64_t total = 0;
    for (const Tally& tally : all().tallies) total += tally.count();
    return total;
  }

 private:
  struct Tallies {
    std::mutex mutex;
    std::deque<Tally> tallies;
  };

  static Tallies& all() {
    static auto* const tallies = new Tallies;
    return *tallies;
  }
};

// Made from a number of workers.
template <typename T>
concept Pool = std::constructible_from<T, int> &&
               requires(T pool) { pool.Submit(CountedTask()); };

// Submits `tasks` as fast as `submitters` threads can, and times them until the
// last has run.
template <Pool P>
Workload Flood(int workers, int64_t tasks, int submitters = 1) {
  return [=](Meter& meter) {
    P pool(workers);
    auto flood = [&](int64_t each) {
      const int64_t goal = CountedTask::Total() + each * submitters;
      auto submit = [&pool, each] {
        for (int64_t i = 0; i < each; ++i) pool.Submit(CountedTask());
      };
      std::vector<std::jthread> others;
      for (int i = 1; i < submitters; ++i) others.emplace_back(submit);
      submit();
      PollUntil([goal] { return CountedTask::Total() == goal; });
    };
    TimeWarm(meter, tasks / submitters, flood, submitters);
  };
}

// One task that goes to and fro between two pools of one worker.
template <Pool P>
class Rally {
 public:
  void Play(int64_t hops) {
    Hop(hops);
    over_.Wait();
  }

 private:
  void Hop(int64_t left) {
    if (left == 0) return over_.Notify();
    // The last task goes to the pool that is destroyed last, by when the call
    // that submitted it has returned.
    pools_[(left - 1) % 2].Submit([this, left] { Hop(left - 1); });
  }

  Event over_;
  std::array<P, 2> pools_ = {P(1), P(1)};
};

template <Pool P>
Workload Hops(int64_t hops) {
  return [=](Meter& meter) {
    Rally<P> rally;
    TimeWarm(meter, hops, [&](int64_t count) { rally.Play(count); });
  };
}

template <Pool P>
void RegisterPool(int64_t hops, const std::string& variant = "") {
  Register("pool/1_worker" + variant, Flood<P>(1, 1'000'000));
  Register("pool/2_workers" + variant, Flood<P>(2, 1'000'000));
  Register("pool/hop_between_two" + variant, Hops<P>(hops));
}

}  // namespace erelong::bench

#endif  // ERELONG_BENCHMARKS_DRIVERS_TASKS_H_
