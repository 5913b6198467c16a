#ifndef ERELONG_FUTURES_INTERNAL_CANCELLATION_H_
#define ERELONG_FUTURES_INTERNAL_CANCELLATION_H_

#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/futures/internal/source.h"

namespace erelong::internal {

// `reason`, from a user, as an error.
inline absl::Status AsCancelReason(absl::Status reason) {
  return reason.ok() ? absl::CancelledError() : std::move(reason);
}

// One signal on its way upstream. It first marks every source that it reaches,
// in a loop and with no user code, and only then runs hooks and answers
// consumers. So a hook that blocks cannot leave other work unmarked, and a
// consumer that hears finds all its work marked.
class Cancellation {
 public:
  explicit Cancellation(absl::Status reason) : reason_(std::move(reason)) {}

  const absl::Status& reason() const { return reason_; }

  // The caller keeps `source` alive during this call.
  void Add(Source& source) { unmarked_.push_back(NewRef(source)); }

  // Runs `task` after the marking. The last one added runs first, which puts
  // producers ahead of their consumers.
  void Later(TaskNode* task) { tasks_.PushFront(task); }

  // Fails `source`, which the caller alone may complete, with the reason.
  void Answer(Source& source) {
    Later(NewTask([&source, reason = reason_]() mutable {
      source.Complete(Outcome::Error(std::move(reason)));
    }));
  }

  // Marks all that was added, and returns the tasks for the caller to run.
  TaskList MarkAll() && {
    while (!unmarked_.empty()) {
      const SourceRef source = std::move(unmarked_.back());
      unmarked_.pop_back();
      source->Mark(*this);
    }
    return std::move(tasks_);
  }

  // Marks all that was added, and runs the tasks on this thread.
  void Deliver() && { RunAllInline(std::move(*this).MarkAll()); }

  static void RunAllInline(TaskList tasks) {
    while (TaskNode* task = tasks.PopFront()) RunInline(task);
  }

 private:
  absl::Status reason_;
  absl::InlinedVector<SourceRef, 4> unmarked_;
  TaskList tasks_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CANCELLATION_H_
