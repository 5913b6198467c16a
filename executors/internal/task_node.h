// The unit of work that executors queue.

#ifndef ERELONG_EXECUTORS_INTERNAL_TASK_NODE_H_
#define ERELONG_EXECUTORS_INTERNAL_TASK_NODE_H_

#include <cstdint>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/internal/guard.h"

namespace erelong::internal {

// Whoever holds a task calls Run() or Abandon(), once. Either frees it.
class TaskNode {
 public:
  virtual void Run() noexcept = 0;

  // For a task that was accepted and now can never run.
  virtual void Abandon(absl::Status why) noexcept = 0;

  // True once the task is a husk: cancelled in its queue, so that Run() and
  // Abandon() only free it. Any thread may ask while the task is queued, under
  // the queue's lock. See ExecutorBackend::NoteWithdrawn().
  virtual bool withdrawn() const noexcept { return false; }

  // For the use of whichever queue holds the task.
  TaskNode* next = nullptr;

 protected:
  ~TaskNode() = default;
};

// A first-in, first-out list of tasks. Not thread-safe.
class TaskList {
 public:
  constexpr TaskList() = default;
  TaskList(TaskList&& other) noexcept
      : head_(std::exchange(other.head_, nullptr)), tail_(other.tail_) {}

  bool empty() const { return head_ == nullptr; }

  void PushBack(TaskNode* task) {
    task->next = nullptr;
    (empty() ? head_ : tail_->next) = task;
    tail_ = task;
  }

  void PushFront(TaskNode* task) {
    if (empty()) tail_ = task;
    task->next = std::exchange(head_, task);
  }

  // Null when the list is empty.
  TaskNode* PopFront() {
    return empty() ? nullptr : std::exchange(head_, head_->next);
  }

  // Moves every task of `other` to the back of this list.
  void Splice(TaskList& other) {
    if (other.empty()) return;
    (empty() ? head_ : tail_->next) = std::exchange(other.head_, nullptr);
    tail_ = other.tail_;
  }

  // Moves the husks to `husks`, and returns how many there were.
  int64_t MoveHusksTo(TaskList& husks) {
    int64_t count = 0;
    TaskList all(std::move(*this));
    while (TaskNode* task = all.PopFront()) {
      const bool husk = task->withdrawn();
      (husk ? husks : *this).PushBack(task);
      count += husk ? 1 : 0;
    }
    return count;
  }

 private:
  TaskNode* head_ = nullptr;
  TaskNode* tail_ = nullptr;  // Meaningless while the list is empty.
};

// A Future, which has this member so that the layers below it can tell.
template <typename T>
concept FutureLike =
    requires { typename std::remove_cvref_t<T>::erelong_future_tag; };

// For a function whose result is dropped.
// Whatever stores it calls this from its constructor too, since g++ cannot
// trace an error in a virtual function back to the user's line.
template <typename Fn, typename Returned>
void CheckReturnsNoFuture() {
  static_assert(!FutureLike<Returned>,
                "erelong: this function returns a Future, which would be "
                "dropped and so cancelled; start it with "
                "Async(executor, fn).Detach()");
}

// The same, for a function that is called with a Status if it takes one.
template <typename Fn>
void CheckCallbackReturnsNoFuture() {
  if constexpr (std::is_invocable_v<Fn, absl::Status>) {
    CheckReturnsNoFuture<Fn, std::invoke_result_t<Fn, absl::Status>>();
  } else {
    CheckReturnsNoFuture<Fn, std::invoke_result_t<Fn>>();
  }
}

// Calls `fn`. What it throws, or an error that it returns as a Status, goes to
// the handler of unhandled errors. If `fn` wraps a user's function, `Wrapped`
// may name that, so that a misuse gives one error.
template <typename Wrapped = void, typename Fn>
void CallAndReport(Fn&& fn) noexcept {
  using Returned = std::invoke_result_t<Fn>;
  if constexpr (FutureLike<Returned>) {
    CheckReturnsNoFuture<
        std::conditional_t<std::is_void_v<Wrapped>, Fn, Wrapped>, Returned>();
  }
  Guard(
      [&] {
        if constexpr (std::is_same_v<Returned, absl::Status>) {
          ReportUnhandledError(std::forward<Fn>(fn)());
        } else if constexpr (!FutureLike<Returned>) {
          std::forward<Fn>(fn)();
        }
      },
      ReportUnhandledError);
}

// Calls a function that has nobody to return an error to.
template <typename Fn>
class FunctionTask final : public TaskNode, public Pooled {
 public:
  template <typename From>
  FunctionTask(std::in_place_t, From&& fn) : fn_(std::forward<From>(fn)) {
    CheckReturnsNoFuture<Fn, std::invoke_result_t<Fn>>();
  }

  void Run() noexcept override {
    CallAndReport(std::move(fn_));
    delete this;
  }

  void Abandon(absl::Status why) noexcept override {
    ReportUnhandledError(why);
    delete this;
  }

 private:
  [[no_unique_address]] Fn fn_;
};

template <typename Fn>
FunctionTask<std::decay_t<Fn>>* NewTask(Fn&& fn) {
  return new FunctionTask<std::decay_t<Fn>>(std::in_place,
                                            std::forward<Fn>(fn));
}

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_TASK_NODE_H_
