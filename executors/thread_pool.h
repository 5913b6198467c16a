// ThreadPool: a fixed number of named threads that run tasks.
//
//   erelong::ThreadPool pool({.name = "send", .threads = 4});
//   if (!pool.status().ok()) return pool.status();
//   absl::Status accepted = pool.Execute([] { Flush(); });
//   Fetch().Then(pool, Send).Detach();  // It converts to Executor.
//
// A task may block: the others go on while any thread is free. A pool of one
// thread runs its tasks in the order in which it accepted them, and never two
// at once. An idle pool uses no CPU.
//
// All methods are thread-safe.

#ifndef ERELONG_EXECUTORS_THREAD_POOL_H_
#define ERELONG_EXECUTORS_THREAD_POOL_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/executors/executor.h"
#include "erelong/executors/internal/owner.h"
#include "erelong/executors/stats.h"

namespace erelong {

struct ThreadPoolOptions {
  // Appears in errors. The threads are called `name`-0, `name`-1 and so on.
  std::string name = "pool";

  // From 1 to 32,768. By default, one for each core that the process may use,
  // within its CPU quota.
  int threads = internal::UsableCores();

  // While this many tasks wait to start, more are refused with
  // kResourceExhausted. At least 1. By default there is no bound.
  std::optional<int64_t> max_queued = std::nullopt;

  // While a task waits in BlockingGet(), or for a Scope, a spare thread takes
  // its place. They start as they are needed, and with this many in use, such a
  // wait fails with kResourceExhausted. At least 0.
  int max_spare_threads = 64;
};

// Has Execute(), and converts to Executor.
class ThreadPool : public internal::ExecutorOwner {
 public:
  // Starts the threads. If that fails, see status().
  explicit ThreadPool(const ThreadPoolOptions& options = {});

  // Calls Shutdown().
  ~ThreadPool();

  // Not OK if an option was invalid or a thread could not be created. The pool
  // has then logged this error, and refuses every task with it.
  absl::Status status() const;

  // Refuses new tasks with kUnavailable, and waits until those accepted have
  // run. On one of the pool's own threads it does not wait, and they still run.
  // May be called more than once.
  void Shutdown();

  ExecutorStats stats() const;

 private:
  class Backend;
};

}  // namespace erelong

#endif  // ERELONG_EXECUTORS_THREAD_POOL_H_
