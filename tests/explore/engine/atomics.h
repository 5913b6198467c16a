// The C++ memory model, as far as one order of steps can show it: which stores
// a load may read, and what then happens before what.

#ifndef ERELONG_TESTS_EXPLORE_ENGINE_ATOMICS_H_
#define ERELONG_TESTS_EXPLORE_ENGINE_ATOMICS_H_

#include <atomic>
#include <cstdint>
#include <vector>

#include "tests/explore/engine/actor.h"
#include "tests/explore/engine/runtime.h"

namespace erelong::explore {

class Atomics {
 public:
  // The most stores that a load chooses from.
  static constexpr int kMaxReadable = 3;

  // Notes an access that is about to happen. True if it conflicts with an
  // earlier one that does not happen before it.
  bool Contends(const Actor& actor, const Cell& cell, bool writes);

  // How many of the newest stores a load may read.
  int CountReadable(const Actor& actor, const Cell& cell,
                    std::memory_order order);

  // Reads the store that `age` others have followed.
  uint64_t Read(Actor& actor, const Cell& cell, std::memory_order order,
                int age = 0);

  // A write that is part of a read-modify-write `continues` a release sequence.
  // Returns a bit for each thread that has read the value which this changes.
  uint32_t Write(Actor& actor, Cell& cell, uint64_t value,
                 std::memory_order order, bool continues);

  void Clear();

 private:
  static constexpr uint32_t kNone = 0;

  struct Store {
    uint64_t value = 0;
    uint64_t history = 0;
    uint32_t previous = kNone;
    bool sequential = false;
    VectorClock released = {};
    VectorClock first_seen = {};
  };

  struct Variable {
    uint32_t newest = kNone;
    uint32_t readers = 0;
    VectorClock reads = {};
    VectorClock writes = {};
  };

  Variable& VariableOf(const Cell& cell);

  std::vector<Variable> variables_{1};
  std::vector<Store> stores_{1};
};

}  // namespace erelong::explore

#endif  // ERELONG_TESTS_EXPLORE_ENGINE_ATOMICS_H_
