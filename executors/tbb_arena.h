// TbbArena: runs tasks on oneTBB's workers, where they can use its parallel
// algorithms.
//
//   erelong::TbbArena arena({.name = "compute", .threads = 4});
//   Fetch().Then(arena, Rank).Detach();  // It converts to Executor.
//
//   erelong::TbbArena shared(application_arena);  // A tbb::task_arena.
//
// Tasks run in no set order. They should not block: all arenas of a process
// share one worker fewer than it has cores, and at least one. If oneTBB cannot
// create a worker, it ends the process with a message that says so.
//
// All methods are thread-safe.

#ifndef ERELONG_EXECUTORS_TBB_ARENA_H_
#define ERELONG_EXECUTORS_TBB_ARENA_H_

#include <algorithm>
#include <string>

#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/executors/executor.h"
#include "erelong/executors/internal/owner.h"
#include "erelong/executors/stats.h"
#include "oneapi/tbb/task_arena.h"

namespace erelong {

struct TbbArenaOptions {
  // Appears in errors.
  std::string name = "tbb";

  // The most workers that it uses at once, from 1 to 32,768. By default, as
  // many as oneTBB has.
  int threads = std::max(1, internal::UsableCores() - 1);
};

// Has Execute(), and converts to Executor.
class TbbArena : public internal::ExecutorOwner {
 public:
  // Makes an arena of its own.
  explicit TbbArena(const TbbArenaOptions& options = {});

  // Uses and initializes `arena`, which must last until Shutdown() returns.
  explicit TbbArena(tbb::task_arena& arena, std::string name = "tbb");

  // Calls Shutdown().
  ~TbbArena();

  // Not OK if an option was invalid, or the arena has no slot for a worker. It
  // has then logged this error, and refuses every task with it.
  absl::Status status() const;

  // Refuses new tasks with kUnavailable, and waits until those accepted have
  // run. In a task of any TbbArena it does not wait, since they may need that
  // very worker, and they still run. Do not call it from other oneTBB tasks.
  // May be called more than once.
  void Shutdown();

  ExecutorStats stats() const;

 private:
  class Backend;
};

}  // namespace erelong

#endif  // ERELONG_EXECUTORS_TBB_ARENA_H_
