// Whether the calling thread may sleep until other work has run.
//
//   const BlockingSection section;
//   if (!section.status().ok()) return section.status();
//   WaitWhile(done, 0);

#ifndef ERELONG_EXECUTORS_INTERNAL_BLOCKING_H_
#define ERELONG_EXECUTORS_INTERNAL_BLOCKING_H_

#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "erelong/base/intrusive_list.h"
#include "erelong/executors/internal/backend.h"

namespace erelong::internal {

// The owner of a thread, if it can have another thread do that one's work.
class WaitHost {
 public:
  // The calling thread's. Borrowed.
  static inline constinit thread_local WaitHost* current = nullptr;

  // The executor whose tasks the thread runs, or null for a timer's thread.
  virtual const ExecutorBackend* executor() const = 0;

  // If this returns OK, the thread may sleep, and then calls EndWait().
  virtual absl::Status BeginWait() = 0;
  virtual void EndWait() = 0;

 protected:
  ~WaitHost() = default;
};

// Held while the calling thread sleeps. The holder calls RunDeferred() first,
// and runs no user code meanwhile: on a pool of one thread, other tasks run
// until the destructor, which waits for a gap between two of them.
class BlockingSection {
 public:
  BlockingSection();
  BlockingSection(const BlockingSection&) = delete;
  BlockingSection& operator=(const BlockingSection&) = delete;
  ~BlockingSection();

  // Unless this is OK, the thread must not sleep. kFailedPrecondition where a
  // wait could hold up the very work that it waits for, kResourceExhausted when
  // a pool or timer has no spare thread left, or why one could not start. It
  // names the executor, timer or event loop, and has not been reported.
  const absl::Status& status() const { return status_; }

 private:
  WaitHost* host_ = nullptr;  // Set if it is owed an EndWait().
  absl::Status status_;
};

// While it lives, a BlockingSection is refused wherever `is_running_here()`.
// That is for an event loop's own handlers, which are not erelong's tasks. It
// is called on any thread, under a lock, so it must be quick and use nothing of
// erelong's. The destructor waits for a call that is under way.
class EventLoopCheck : public ListNode {
 public:
  // `loop` ends the sentence "waiting here would block a thread of ...".
  EventLoopCheck(std::string loop,
                 absl::AnyInvocable<bool() const> is_running_here);
  ~EventLoopCheck();

 private:
  friend class BlockingSection;

  static absl::Status CheckAll();

  const std::string loop_;
  const absl::AnyInvocable<bool() const> is_running_here_;
};

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_BLOCKING_H_
