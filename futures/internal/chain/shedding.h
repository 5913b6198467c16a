// Refuses queued stages that can no longer meet their deadline.
//
// An overloaded queue that serves in order starts each task just before its
// deadline, so all of them are late. Nothing is measured until a stage's time
// runs out in a queue. From then on, while that keeps happening, the stages of
// the same line on the same executor are timed. One that has waited, and has
// less time left than twice what the others took, is refused.

#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_SHEDDING_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_SHEDDING_H_

#include <source_location>

#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/chain/link.h"

namespace erelong::internal {

// One stage's part in this. `request` may be null.
class Shedder {
 public:
  // A stage's time ran out in the queue.
  static void OnExpired(const ExecutorBackend* executor,
                        std::source_location site, const Request* request);

  void OnQueued(const ExecutorBackend* executor, std::source_location site,
                const Request* request);

  // As the stage leaves the queue: why it should not start, or OK.
  absl::Status Check(Continuation& stage, const Request* request) {
    return history_ == nullptr ? absl::OkStatus() : Judge(stage, request);
  }

  // The stage has run. Called in its frame.
  void OnRun() const {
    if (history_ != nullptr) Learn();
  }

 private:
  struct History;

  static History& HistoryOf(const ExecutorBackend* executor,
                            std::source_location site);
  absl::Status Judge(Continuation& stage, const Request* request);
  void Learn() const;

  History* history_ = nullptr;  // Null unless the stage is timed.
  Nanos since_ = 0;             // When it was queued, and then when it started.
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_SHEDDING_H_
