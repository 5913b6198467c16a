#include "tests/explore/engine/atomics.h"

#include <utility>

namespace erelong::explore {
namespace {

bool Acquires(std::memory_order order) {
  return order != std::memory_order_relaxed &&
         order != std::memory_order_release;
}

bool Releases(std::memory_order order) {
  return order >= std::memory_order_release;
}

}  // namespace

bool Atomics::Contends(const Actor& actor, const Cell& cell, bool writes) {
  Variable& variable = VariableOf(cell);
  (writes ? variable.writes : variable.reads).ticks[actor.id] = actor.tick();
  return !actor.clock.CoversAll(variable.writes) ||
         (writes && !actor.clock.CoversAll(variable.reads));
}

int Atomics::CountReadable(const Actor& actor, const Cell& cell,
                           std::memory_order order) {
  uint32_t at = VariableOf(cell).newest;
  for (int count = 1;; ++count) {
    const Store& store = stores_[at];
    at = store.previous;
    // Coherence: no load goes back behind a store that is known to it.
    if (count == kMaxReadable || at == kNone ||
        actor.clock.CoversAny(store.first_seen) ||
        (store.sequential && order == std::memory_order_seq_cst)) {
      return count;
    }
  }
}

uint64_t Atomics::Read(Actor& actor, const Cell& cell, std::memory_order order,
                       int age) {
  Variable& variable = VariableOf(cell);
  variable.readers |= 1U << actor.id;
  Store* store = &stores_[variable.newest];
  for (; age > 0; --age) store = &stores_[store->previous];
  uint32_t& first_seen = store->first_seen.ticks[actor.id];
  if (first_seen == 0) first_seen = actor.tick();
  if (Acquires(order)) actor.clock.Join(store->released);
  actor.Note(store->history);
  return store->value;
}

uint32_t Atomics::Write(Actor& actor, Cell& cell, uint64_t value,
                        std::memory_order order, bool continues) {
  Variable& variable = VariableOf(cell);
  const Store& previous = stores_[variable.newest];
  actor.Note(previous.history);
  Store store = {.value = value,
                 .history = actor.history,
                 .previous = variable.newest,
                 .sequential = order == std::memory_order_seq_cst};
  if (continues) store.released = previous.released;
  if (Releases(order)) store.released.Join(actor.clock);
  store.first_seen.ticks[actor.id] = actor.tick();
  variable.newest = stores_.size();
  stores_.push_back(store);
  if (std::exchange(cell.value, value) == value) return 0;
  return std::exchange(variable.readers, 0);
}

void Atomics::Clear() {
  variables_.resize(1);
  stores_.resize(1);
}

Atomics::Variable& Atomics::VariableOf(const Cell& cell) {
  if (cell.number == kNone) {
    cell.number = variables_.size();
    variables_.push_back({.newest = static_cast<uint32_t>(stores_.size())});
    stores_.push_back({.value = cell.value});
  }
  return variables_[cell.number];
}

}  // namespace erelong::explore
