// Decides which schedules to run. It knows nothing of threads.
//
// An execution meets a series of choices, and takes option 0 at each unless its
// schedule says otherwise. Each other option that it passes becomes a schedule
// to run later, the cheapest first, unless:
//
//  1. its cost would exceed the bound;
//  2. it leads to a state that was reached before at no greater cost; or
//  3. it preempts an access to an atomic that no threads have contended for,
//     which is the same as preempting the next access. It waits, in case some
//     later execution shows contention.

#ifndef ERELONG_TESTS_EXPLORE_ENGINE_SEARCH_H_
#define ERELONG_TESTS_EXPLORE_ENGINE_SEARCH_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace erelong::explore {

// Takes `option` at the choice with the number `choice`.
struct Turn {
  uint32_t choice;
  uint32_t option;
};
using Schedule = std::vector<Turn>;

class Search {
 public:
  static constexpr uint64_t kUnknownState = 0;

  struct Option {
    int cost = 0;
    uint64_t state = kUnknownState;
  };

  // Over every schedule that costs at most `bound`.
  explicit Search(int bound);
  // Over `schedule` alone.
  explicit Search(Schedule schedule);

  // Moves on to the next schedule. False if none is left.
  bool Advance();
  const Schedule& schedule() const { return schedule_; }

  // The option to take, or nothing if the rest of this execution would repeat
  // another. `atomic` is the one whose access the other options preempt.
  std::optional<size_t> Choose(std::span<const Option> options,
                               const void* atomic = nullptr);

  void NoteContention(const void* atomic);

  // Whether the execution has met every choice that its schedule names.
  bool followed() const { return turns_taken_ == schedule_.size(); }

 private:
  struct Branch {
    uint32_t parent;
    Turn turn;
    int cost;
    uint64_t state;
  };

  struct Contention {
    bool seen = false;
    std::vector<uint32_t> waiting;
  };

  static constexpr uint32_t kRoot = 0;

  bool WasReached(uint64_t state, int cost) const;
  // False if WasReached().
  bool Reach(uint64_t state, int cost);

  const int bound_;
  std::vector<Branch> branches_;
  std::vector<std::vector<uint32_t>> queued_by_cost_;
  absl::flat_hash_map<uint64_t, int> cheapest_;
  absl::flat_hash_map<const void*, Contention> contention_;

  uint32_t branch_ = kRoot;
  Schedule schedule_;
  size_t turns_taken_ = 0;
  uint32_t choices_ = 0;
};

}  // namespace erelong::explore

#endif  // ERELONG_TESTS_EXPLORE_ENGINE_SEARCH_H_
