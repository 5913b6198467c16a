// Workloads that keep a steady number of requests or timers in flight: each
// step finishes the oldest and starts a new one.

#ifndef ERELONG_BENCHMARKS_DRIVERS_IN_FLIGHT_H_
#define ERELONG_BENCHMARKS_DRIVERS_IN_FLIGHT_H_

#include <unistd.h>

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "benchmarks/drivers/completion.h"
#include "benchmarks/drivers/harness.h"

namespace erelong::bench {

// Long enough that no timeout of these workloads fires.
inline constexpr std::chrono::seconds kLimit(10);

// One thread's way to do the work. Finishing a slot must add one to the tally,
// then or later. CatchUp() waits for whatever a timer thread has left to do.
template <typename T>
concept Client = requires(T client, typename T::Slot slot, Tally tally) {
  client.Start(slot, tally);
  client.Finish(slot, 0, tally);
  client.CatchUp();
};

// One thread's requests in flight.
template <Client C>
class Ring {
 public:
  explicit Ring(int64_t size) : slots_(size) {}

  void Fill() {
    for (auto& slot : slots_) client_.Start(slot, tally_);
    client_.CatchUp();
  }

  // Returns once every handler has run and the timer has caught up.
  void Turn(int64_t steps) {
    size_t oldest = oldest_;
    for (int i = 0; i < steps; ++i) {
      client_.Finish(slots_[oldest], i, tally_);
      client_.Start(slots_[oldest], tally_);
      if (++oldest == slots_.size()) oldest = 0;
    }
    oldest_ = oldest;
    Settle(steps);
  }

  void Empty() {
    for (auto& slot : slots_) client_.Finish(slot, 0, tally_);
    Settle(std::ssize(slots_));
  }

 private:
  void Settle(int64_t newly_finished) {
    finished_ += newly_finished;
    client_.CatchUp();
    PollUntil([this] { return tally_.count() == finished_; });
    client_.CatchUp();
  }

  Tally tally_;
  C client_;
  std::vector<typename C::Slot> slots_;
  size_t oldest_ = 0;
  int64_t finished_ = 0;
};

// Times `steps` steps, shared among threads that each keep `in_flight` going.
template <Client C>
Workload InFlight(int64_t in_flight, int64_t steps, int threads = 1) {
  return [=, each = steps / threads](Meter& meter) {
    std::barrier together(threads);
    auto work = [&](bool holds_the_meter) {
      Ring<C> ring(in_flight);
      ring.Fill();
      ring.Turn(each / 5);
      auto timed = [&] {
        together.arrive_and_wait();
        ring.Turn(each);
        together.arrive_and_wait();
      };
      together.arrive_and_wait();
      holds_the_meter ? meter.Time(each * threads, timed) : timed();
      together.arrive_and_wait();  // Keeps the tidying out of the timing.
      ring.Empty();
    };
    std::vector<std::jthread> others;
    for (int i = 1; i < threads; ++i) others.emplace_back(work, false);
    work(true);
  };
}

inline double ResidentBytes() {
  double total_pages = 0;
  double resident_pages = 0;
  std::ifstream statm("/proc/self/statm");
  statm >> total_pages >> resident_pages;
  Require(statm.good(), "/proc/self/statm could be read");
  return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

// Memory that the process already holds would be reused unseen, so this must be
// its first workload.
template <Client C>
void MeasureMemory(Meter& meter) {
  constexpr int64_t kInFlight = 1'000'000;
  Ring<C> ring(kInFlight);
  const double before = ResidentBytes();
  meter.Time(kInFlight, [&] { ring.Fill(); });
  meter.Report("bytes", (ResidentBytes() - before) / kInFlight);
  ring.Empty();
}

// The main job is a promise, a timeout, a stage and a handler. `Request` runs
// the stage inline, and `PooledRequest` on a pool of one thread. `TextRequest`
// is `Request` with the value and the stage of text.h in place of an int's.
template <Client Request, Client PooledRequest, Client TextRequest>
void RegisterMainJob(int64_t steps, const std::string& variant = "") {
  Register("memory/1M_in_flight" + variant, MeasureMemory<Request>);
  Register("main_job/1_in_flight" + variant, InFlight<Request>(1, steps));
  Register("main_job/10k_in_flight" + variant,
           InFlight<Request>(10'000, steps));
  Register("main_job/1M_in_flight" + variant,
           InFlight<Request>(1'000'000, std::max<int64_t>(steps, 1'000'000)));
  Register("main_job/2_threads" + variant,
           InFlight<Request>(10'000, steps, /*threads=*/2));
  Register("main_job/stage_on_a_pool" + variant,
           InFlight<PooledRequest>(10'000, steps));
  Register("main_job/string_value" + variant,
           InFlight<TextRequest>(10'000, steps));
}

template <Client BareTimer>
void RegisterScheduleAndCancel(int64_t steps, const std::string& variant = "") {
  Register("schedule_and_cancel/10k_pending" + variant,
           InFlight<BareTimer>(10'000, steps));
  Register("schedule_and_cancel/1M_pending" + variant,
           InFlight<BareTimer>(1'000'000, std::max<int64_t>(steps, 1'000'000)));
}

}  // namespace erelong::bench

#endif  // ERELONG_BENCHMARKS_DRIVERS_IN_FLIGHT_H_
