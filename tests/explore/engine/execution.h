// Runs a program under one schedule after another, and checks each step.

#ifndef ERELONG_TESTS_EXPLORE_ENGINE_EXECUTION_H_
#define ERELONG_TESTS_EXPLORE_ENGINE_EXECUTION_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tests/explore/engine/arena.h"
#include "tests/explore/engine/atomics.h"
#include "tests/explore/engine/runtime.h"
#include "tests/explore/engine/scheduler.h"
#include "tests/explore/engine/search.h"
#include "tests/explore/engine/shadow.h"

namespace erelong::explore {

// One may exist at a time, on the main thread.
class Execution {
 public:
  // Held while the program calls the explorer, whose own allocations and
  // accesses are then not taken for the program's.
  class Call {
   public:
    Call() : execution_(std::exchange(watching_, nullptr)) {}
    explicit Call(Site site) : Call() {
      execution_->scheduler_.current().site = site;
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() { watching_ = execution_; }

    // False if the caller is not the program.
    explicit operator bool() const { return execution_ != nullptr; }
    Execution* operator->() const { return execution_; }

   private:
    Execution* const execution_;
  };

  // Unless `trace` is null, each step appends a line to it.
  Execution(Search& search, std::vector<std::string>* trace);
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;
  ~Execution();

  // Runs the search's current schedule. Returns what went wrong, if anything.
  std::string Run(void (*program)());

  Scheduler& scheduler() { return scheduler_; }

  // Until a second thread starts nothing can race, and setting up is faster.
  static bool ChecksAccesses() { return checks_accesses_; }
  int Spawn(void (*body)(void*), void* argument);

  // See runtime.h.
  uint64_t Load(const Cell& cell, std::memory_order order);
  void Store(Cell& cell, uint64_t value, std::memory_order order);
  void Destroy(Cell& cell, const void* code);
  uint64_t BeginUpdate(Cell& cell);
  void CommitUpdate(Cell& cell, uint64_t value, std::memory_order order);
  void AbandonUpdate(Cell& cell, std::memory_order order);
  int64_t Now();
  void Wait(Cell& cell, uint64_t expected, int64_t deadline);
  void Wake(const Cell* cell, int count);

  // For std::atomic and its like, as in std::shared_ptr and absl::Status. Each
  // comes just before the real operation.
  void ForeignLoad(const void* address, std::memory_order order);
  void ForeignUpdate(const void* address, std::memory_order order);

  // `code` is the caller's address.
  void Access(Use use, const void* address, size_t bytes, const void* code);
  void* Allocate(size_t bytes, size_t alignment, const void* code);
  void Free(void* address, const void* code);

 private:
  static void RunThread();
  static void OnCrash(int signal);

  void BeginStep(const Cell& cell, bool writes);
  void EndStep(const Cell& cell, std::string_view verb, uint64_t value);
  void Trace(std::string_view verb, uint32_t atomic, uint64_t value);

  static inline Execution* instance_ = nullptr;
  static inline Execution* watching_ = nullptr;
  static inline bool checks_accesses_ = false;

  Search& search_;
  std::vector<std::string>* const trace_;
  Scheduler scheduler_;
  Arena arena_;
  Shadow shadow_;
  Atomics atomics_;
  absl::flat_hash_map<const void*, Cell> foreign_cells_;
  int64_t accesses_ = 0;
  std::vector<char> initial_globals_;
  std::vector<char> crash_stack_;
};

}  // namespace erelong::explore

#endif  // ERELONG_TESTS_EXPLORE_ENGINE_EXECUTION_H_
