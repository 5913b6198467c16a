// What the checkers know of a thread: what happens before it, and what it saw.

#ifndef ERELONG_TESTS_EXPLORE_ENGINE_ACTOR_H_
#define ERELONG_TESTS_EXPLORE_ENGINE_ACTOR_H_

#include <algorithm>
#include <array>
#include <cstdint>

namespace erelong::explore {

inline constexpr int kMaxThreads = 8;

// For each thread, the last of its ticks that is known. Ticks start at one.
struct VectorClock {
  void Join(const VectorClock& other) {
    for (int i = 0; i < kMaxThreads; ++i) {
      ticks[i] = std::max(ticks[i], other.ticks[i]);
    }
  }

  bool CoversAll(const VectorClock& events) const {
    for (int i = 0; i < kMaxThreads; ++i) {
      if (events.ticks[i] > ticks[i]) return false;
    }
    return true;
  }

  bool CoversAny(const VectorClock& events) const {
    for (int i = 0; i < kMaxThreads; ++i) {
      if (events.ticks[i] != 0 && events.ticks[i] <= ticks[i]) return true;
    }
    return false;
  }

  std::array<uint32_t, kMaxThreads> ticks = {};
};

// Not absl::Hash, whose seed changes from run to run.
constexpr uint64_t Mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ (hash >> 31)) * 0x9e3779b97f4a7c15 + value + 1;
  return (hash ^ (hash >> 29)) * 0xbf58476d1ce4e5b9;
}

struct Actor {
  uint32_t tick() const { return clock.ticks[id]; }
  void Tick() { ++clock.ticks[id]; }
  void Note(uint64_t event) { history = Mix(history, event); }

  int id = 0;
  VectorClock clock;
  // A hash of all that the thread has learned from others. Without data races,
  // schedules that give every thread the same history reach the same state.
  uint64_t history = 0;
};

}  // namespace erelong::explore

#endif  // ERELONG_TESTS_EXPLORE_ENGINE_ACTOR_H_
