#include "tests/explore/engine/search.h"

#include <algorithm>
#include <utility>

namespace erelong::explore {

Search::Search(int bound)
    : bound_(bound), branches_(1), queued_by_cost_(bound + 1) {}

Search::Search(Schedule schedule) : Search(-1) {
  schedule_ = std::move(schedule);
}

bool Search::Advance() {
  for (std::vector<uint32_t>& queued : queued_by_cost_) {
    while (!queued.empty()) {
      branch_ = queued.back();
      queued.pop_back();
      if (!Reach(branches_[branch_].state, branches_[branch_].cost)) continue;
      schedule_.clear();
      for (uint32_t at = branch_; at != kRoot; at = branches_[at].parent) {
        schedule_.push_back(branches_[at].turn);
      }
      std::ranges::reverse(schedule_);
      turns_taken_ = choices_ = 0;
      return true;
    }
  }
  return false;
}

std::optional<size_t> Search::Choose(std::span<const Option> options,
                                     const void* atomic) {
  if (options.size() == 1) return 0;
  const uint32_t choice = choices_++;
  if (!followed()) {
    const Turn turn = schedule_[turns_taken_];
    if (turn.choice != choice || turn.option >= options.size()) return 0;
    ++turns_taken_;
    return turn.option;
  }

  const int spent = branches_[branch_].cost;
  if (spent + options[1].cost > bound_) return 0;
  Contention* contention = atomic != nullptr ? &contention_[atomic] : nullptr;
  const bool waits = contention != nullptr && !contention->seen;
  for (uint32_t option = 1; option < options.size(); ++option) {
    const int cost = spent + options[option].cost;
    if (cost > bound_ || WasReached(options[option].state, cost)) continue;
    (waits ? contention->waiting : queued_by_cost_[cost])
        .push_back(branches_.size());
    branches_.push_back(
        {branch_, {choice, option}, cost, options[option].state});
  }
  if (!waits && !Reach(options[0].state, spent)) return std::nullopt;
  return 0;
}

void Search::NoteContention(const void* atomic) {
  Contention& contention = contention_[atomic];
  contention.seen = true;
  for (const uint32_t branch : std::exchange(contention.waiting, {})) {
    queued_by_cost_[branches_[branch].cost].push_back(branch);
  }
}

bool Search::WasReached(uint64_t state, int cost) const {
  const auto found = cheapest_.find(state);
  return found != cheapest_.end() && found->second <= cost;
}

bool Search::Reach(uint64_t state, int cost) {
  if (state == kUnknownState) return true;
  if (WasReached(state, cost)) return false;
  cheapest_[state] = cost;
  return true;
}

}  // namespace erelong::explore
