// Runs the threads of an execution one at a time, on a virtual clock.
//
// When a thread blocks or ends, any other may follow at no cost. Each of these
// costs one: preempting a thread, and letting a sleeper's time run out while
// another thread could run.

#ifndef ERELONG_TESTS_EXPLORE_ENGINE_SCHEDULER_H_
#define ERELONG_TESTS_EXPLORE_ENGINE_SCHEDULER_H_

#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <string>

#include "tests/explore/engine/actor.h"
#include "tests/explore/engine/process.h"
#include "tests/explore/engine/runtime.h"
#include "tests/explore/engine/search.h"

namespace erelong::explore {

class Scheduler {
 public:
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

  enum class State : uint8_t { kReady, kSpinning, kAsleep, kJoining, kEnded };

  struct Thread : Actor {
    State state = State::kReady;
    const void* awaited = nullptr;  // A word, or a thread.
    int64_t deadline = kNever;
    // It has done nothing that others can see since it was last chosen.
    bool fresh = true;
    Site site;
    void (*body)(void*) = nullptr;
    void* argument = nullptr;
  };

  // Each thread starts in `entry`, which calls its body and then Exit().
  Scheduler(Search& search, void (*entry)()) : search_(search), entry_(entry) {}

  // Runs `body` as thread 0, until all threads end or Stop() is called. True in
  // the first case.
  bool Run(void (*body)(void*), void* argument);

  // Abandons the execution, with what went wrong, if anything.
  [[noreturn]] void Stop(std::string failure = "");
  const std::string& failure() const { return failure_; }

  Thread& current() { return *current_; }
  int thread_count() const { return thread_count_; }
  int64_t now() const { return now_; }
  int64_t idle_time() const { return idle_time_; }

  // One of `count` options, of which all but the first cost `cost`.
  int Choose(int count, int cost);

  // Comes before each step that other threads can see. `atomic` is what the
  // step accesses, if that is all it does.
  void Step(const void* atomic = nullptr);

  // Runs others until Nudge() names this thread, or none of them can run.
  void Spin();
  void Nudge(uint32_t named);  // A bit for each thread.

  void Sleep(const void* word, int64_t deadline);
  void Wake(const void* word, int count);

  int Spawn(void (*body)(void*), void* argument);
  void Join(int id);
  void Exit();

 private:
  std::span<Thread> threads() { return {threads_.begin(), 0U + thread_count_}; }

  void Block(State state);
  void Reschedule(const void* atomic);
  void Unstall();
  Thread* FirstToTimeOut();
  void MoveClockTo(int64_t time);
  uint64_t HashState();
  std::string DescribeThreads();

  Search& search_;
  void (*const entry_)();
  Fiber home_;
  std::array<Fiber, kMaxThreads> fibers_;

  std::array<Thread, kMaxThreads> threads_;
  int thread_count_ = 0;
  Thread* current_ = nullptr;
  int64_t now_ = 0;
  int64_t idle_time_ = 0;
  int steps_ = 0;
  std::string failure_;
};

}  // namespace erelong::explore

#endif  // ERELONG_TESTS_EXPLORE_ENGINE_SCHEDULER_H_
