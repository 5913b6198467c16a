// Event: something that happens once, and for which any number may wait.
//
//   erelong::Event warmed_up;
//   co_await erelong::Try(warmed_up.Wait());  // In each request.
//   warmed_up.Set();                          // Later, from any thread.
//
// Thread-safe. If it is destroyed unset, its waiters fail with kAborted.

#ifndef ERELONG_FUTURES_SYNC_EVENT_H_
#define ERELONG_FUTURES_SYNC_EVENT_H_

#include <cstdint>
#include <memory>
#include <source_location>

#include "absl/status/status.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/wait_stats.h"  // IWYU pragma: export

namespace erelong {

struct EventOptions {
  int64_t max_waiting = kDefaultMaxWaiting;
};

class Event {
 public:
  Event() : Event(EventOptions()) {}
  explicit Event(EventOptions options);
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  // kInvalidArgument if an option is invalid. Wait() then fails with it.
  const absl::Status& status() const;

  // Wakes the waiters in order, and runs their inline stages. The event stays
  // set.
  void Set();

  // Succeeds once the event is set, and then sees what came before Set(). Fails
  // with kResourceExhausted if the queue is full. A waiter that is cancelled,
  // or reaches the current deadline, leaves at once.
  Future<void> Wait(
      std::source_location site = std::source_location::current()) const;

  bool is_set() const;
  WaitStats stats() const;

 private:
  struct State;

  const std::shared_ptr<State> state_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_SYNC_EVENT_H_
