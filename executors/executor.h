// Executor: a cheap, copyable handle to a place where work runs.
//
//   erelong::ThreadPool pool({.name = "send", .threads = 4});
//   erelong::Executor executor = pool;
//   absl::Status accepted = executor.Execute([] { Flush(); });
//
// A handle may outlive its pool, which then refuses work. Its const methods are
// thread-safe. To add a kind of executor, see plugin.h.

#ifndef ERELONG_EXECUTORS_EXECUTOR_H_
#define ERELONG_EXECUTORS_EXECUTOR_H_

#include <concepts>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/executors/internal/trampoline.h"

namespace erelong {

// A function that takes no arguments, and can be stored and then called once.
template <typename Fn>
concept Nullary = std::constructible_from<std::decay_t<Fn>, Fn> &&
                  std::invocable<std::decay_t<Fn>>;

class Executor;

namespace internal {
// From a backend to a new handle, and back. Null stands for Inline().
inline Executor HandleTo(ExecutorBackend* backend);
inline ExecutorBackend* BackendOf(const Executor& executor);
}  // namespace internal

class Executor {
 public:
  Executor(const Executor& other) : Executor(other.backend_) {}
  // Leaves `other` equal to Inline().
  Executor(Executor&& other) noexcept
      : backend_(std::exchange(other.backend_, nullptr)) {}
  Executor& operator=(Executor other) noexcept {
    std::swap(backend_, other.backend_);

    return *this;
  }
  ~Executor() {
    if (backend_ != nullptr) backend_->Release();
  }

  // Runs `fn` here, or refuses it: kUnavailable after shutdown, and
  // kResourceExhausted when a bounded queue is full. What `fn` throws, or an
  // error that it returns as a Status, goes to the handler of unhandled errors.
  // `fn` does not see the caller's context; Async() carries that.
  template <Nullary Fn>
  absl::Status Execute(Fn&& fn) const {
    auto* task = internal::NewTask(std::forward<Fn>(fn));
    if (backend_ == nullptr) {
      internal::RunInline(task);
      return absl::OkStatus();
    }
    absl::Status status =
        backend_->Enqueue(task, internal::Admission::kBounded);
    if (!status.ok()) delete task;
    return status;
  }

  // For errors and traces. Valid while this handle is.
  std::string_view name() const {
    return backend_ != nullptr ? backend_->name() : "inline";
  }

  friend bool operator==(const Executor& a, const Executor& b) {
    return a.backend_ == b.backend_;
  }

 private:
  friend Executor internal::HandleTo(internal::ExecutorBackend*);
  friend internal::ExecutorBackend* internal::BackendOf(const Executor&);

  explicit Executor(internal::ExecutorBackend* backend) : backend_(backend) {
    if (backend != nullptr) backend->Acquire();
  }

  internal::ExecutorBackend* backend_;
};

inline Executor internal::HandleTo(ExecutorBackend* backend) {
  return Executor(backend);
}

inline internal::ExecutorBackend* internal::BackendOf(
    const Executor& executor) {
  return executor.backend_;
}

// Runs work on the thread that submits it, in bounded stack: work nested more
// than 32 deep waits until the outermost call unwinds.
inline Executor Inline() { return internal::HandleTo(nullptr); }

}  // namespace erelong

#endif  // ERELONG_EXECUTORS_EXECUTOR_H_
