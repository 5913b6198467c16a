// The steps that a Trace has recorded.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_TRACE_LOG_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_TRACE_LOG_H_

#include <sys/types.h>

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <source_location>
#include <string>
#include <vector>

#include "erelong/base/platform.h"
#include "erelong/base/spin_lock.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/internal/request/recorder.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {

class TraceLog final : public StageRecorder {
 public:
  // A run that a thread is in.
  struct Running {
    const TraceLog* log = nullptr;
    Step step = 0;
  };

  struct Record {
    Role role = Role::kOther;
    std::source_location site = {};
    pid_t waiting_thread = 0;
    pid_t running_thread = 0;
    // Earlier steps: a coroutine's own last one, that of the stage or coroutine
    // which it waits for, and the run that began this wait.
    Step previous = 0;
    Step awaited = 0;
    Step starter = 0;
    // Each is zero until it has happened.
    Nanos began = 0;
    Nanos arrived = 0;
    Nanos started = 0;
    Nanos ended = 0;
    const std::string* executor = nullptr;  // The log owns it.
    Running interrupted = {};
  };

  explicit TraceLog(size_t capacity);

  Step Begin(const Wait& wait) noexcept override;
  void Arrive(Step step) noexcept override;
  void Start(Step step, const Executor& executor) noexcept override;
  void End(Step step) noexcept override;

  // Indexed by step, so the first is empty.
  std::vector<Record> Copy() const;
  size_t dropped() const;

 private:
  const size_t capacity_;
  mutable SpinLock lock_;  // Guards the rest.
  std::deque<Record> records_;
  size_t dropped_ = 0;
  std::set<std::string, std::less<>> executors_;
  // The latest step of the waiter at each address. A tree, since a table would
  // rehash under the lock.
  std::map<const Continuation*, Step> latest_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_TRACE_LOG_H_
