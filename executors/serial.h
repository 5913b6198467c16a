// Serial: runs tasks one at a time, in order, on another executor's threads.
//
//   erelong::Serial serial(pool);
//   absl::Status accepted = serial.Execute([&] { ++count; });  // No lock.
//   Fetch().Then(serial, Record).Detach();  // It converts to Executor.
//
// Each task sees all that the ones before it did. A Serial has no thread and
// costs one small allocation, so every connection can have its own. A busy one
// goes to the back of the other executor's queue after every few tasks.
//
// An idle Serial refuses a task when the other executor refuses to start it. A
// busy one takes a single place there, and its own queue has no bound. What it
// has accepted runs even if it is destroyed, or that executor shuts down.
//
// All methods are thread-safe.

#ifndef ERELONG_EXECUTORS_SERIAL_H_
#define ERELONG_EXECUTORS_SERIAL_H_

#include "erelong/executors/executor.h"
#include "erelong/executors/internal/owner.h"
#include "erelong/executors/stats.h"

namespace erelong {

// Has Execute(), and converts to Executor. Its handles work on after it is
// gone.
class Serial : public internal::ExecutorOwner {
 public:
  explicit Serial(Executor underlying);

  ExecutorStats stats() const;

 private:
  class Backend;
};

}  // namespace erelong

#endif  // ERELONG_EXECUTORS_SERIAL_H_
