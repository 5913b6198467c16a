// What the layers keep for each thread, together so that a stage touches one
// cache line. It needs no construction or destruction, so it works from static
// and thread-local constructors and destructors.

#ifndef ERELONG_BASE_THREAD_STATE_H_
#define ERELONG_BASE_THREAD_STATE_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace erelong::internal {

class Context;
class ExecutorBackend;
class TimerCore;

// Stands in for the process-wide defaults on one thread, during a simulation.
class SimulationHooks {
 public:
  virtual ExecutorBackend& executor() = 0;
  virtual TimerCore& timer() = 0;
  virtual uint64_t RandomBits() = 0;

  // Runs tasks and moves time on until `done()`, or says why that never comes.
  virtual absl::Status RunUntil(absl::FunctionRef<bool()> done) = 0;

 protected:
  ~SimulationHooks() = default;
};

struct ThreadState {
  // The context of the running stage or coroutine. Borrowed.
  const Context* context = nullptr;
  // The executor whose task is running. Borrowed.
  ExecutorBackend* executor = nullptr;
  SimulationHooks* simulation = nullptr;
  // Zero until ThreadNumber() is first called.
  uint32_t number = 0;
  uint16_t detours = 0;  // See RoamingNumber().
  bool serves_timer = false;
};

extern constinit thread_local ThreadState thread_state;

uint32_t AssignThreadNumber();

// A small positive number for spreading threads over shards. Threads take
// consecutive numbers.
inline uint32_t ThreadNumber() {
  const uint32_t number = thread_state.number;
  return number != 0 ? number : AssignThreadNumber();
}

// For shards where one thread adds and another removes, such as a request that
// starts here and ends on a pool. It moves on when this thread finds its shard
// busy, so the remover is soon left with a shard, and a cache line, of its own.
inline uint32_t RoamingNumber() {
  return ThreadNumber() + thread_state.detours;
}

}  // namespace erelong::internal

#endif  // ERELONG_BASE_THREAD_STATE_H_
