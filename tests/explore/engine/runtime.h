// What the code under test calls, through platform.h. Only for use inside an
// execution. A function that takes a site may run other threads first.

#ifndef ERELONG_TESTS_EXPLORE_ENGINE_RUNTIME_H_
#define ERELONG_TESTS_EXPLORE_ENGINE_RUNTIME_H_

#include <atomic>
#include <cstdint>
#include <source_location>

namespace erelong::explore {

using Site = std::source_location;

// The storage of an atomic variable.
struct Cell {
  uint64_t value = 0;
  mutable uint32_t number = 0;  // Zero until its first use.
  bool destroyed = false;
};

uint64_t Load(const Cell& cell, std::memory_order order, Site site);
void Store(Cell& cell, uint64_t value, std::memory_order order, Site site);
void Destroy(Cell& cell);

// A read-modify-write: BeginUpdate() returns the value, and then comes one of
// the other two.
uint64_t BeginUpdate(Cell& cell, Site site);
void CommitUpdate(Cell& cell, uint64_t value, std::memory_order order);
void AbandonUpdate(Cell& cell, std::memory_order order);
bool FailsSpuriously();

int64_t Now(Site site);
void Wait(Cell& cell, uint64_t expected, int64_t deadline, Site site);
void Wake(const Cell* cell, int count, Site site);
void Spin(Site site);

// Threads are numbered from zero, in the order in which they start.
int Spawn(void (*body)(void*), void* argument);
void Join(int thread, Site site = Site::current());
int CurrentThread();
int CountThreads();

// The nanoseconds that have passed while every thread slept. Time that passes
// because a thread is slow is left out, so this shows who overslept.
int64_t IdleTime();

// Unless `condition` holds, ends the exploration with a report.
void Require(bool condition, Site site = Site::current());

}  // namespace erelong::explore

#endif  // ERELONG_TESTS_EXPLORE_ENGINE_RUNTIME_H_
