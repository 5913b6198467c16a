// ExecutorPlugin: how to make an Executor of any queue or event loop.
//
//   class LoopPlugin : public erelong::ExecutorPlugin {
//    public:
//     explicit LoopPlugin(EventLoop& loop) : loop_(loop) {}
//
//     absl::Status Submit(erelong::Task& task) override {
//       if (loop_.stopped()) return absl::UnavailableError("loop stopped");
//       if (loop_.full() && !task.ignores_bounds()) {
//         return absl::ResourceExhaustedError("loop is full");
//       }
//       loop_.Post(std::move(task));  // Later, the loop calls task().
//       return absl::OkStatus();
//     }
//
//    private:
//     EventLoop& loop_;
//   };
//
//   erelong::Executor executor =
//       erelong::MakeExecutor("loop", std::make_shared<LoopPlugin>(loop));
//
// conformance.h has the tests that every executor should pass.

#ifndef ERELONG_EXECUTORS_PLUGIN_H_
#define ERELONG_EXECUTORS_PLUGIN_H_

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/executor.h"

namespace erelong {
namespace internal {
class Submission;
}  // namespace internal

// A piece of work to be called once, on any thread. Until then it keeps its
// plugin alive. Calling it and destroying it both run user code, so do neither
// under a lock that Submit() takes.
class Task {
 public:
  // An empty task, as is one that was moved from or called.
  Task() = default;

  Task(Task&& other) noexcept { Swap(other); }
  Task& operator=(Task&& other) noexcept {
    Task(std::move(other)).Swap(*this);
    return *this;
  }

  // If the task was never called, whoever waits for it gets kUnavailable.
  ~Task() {
    if (node_ != nullptr) Drop();
  }

  // Runs the work, and leaves the task empty. It must not be empty already.
  void operator()() noexcept;

  explicit operator bool() const { return node_ != nullptr; }

  // True for work that must run, such as a Finally stage: a plugin refuses it
  // only if it has shut down, never because a queue is full.
  bool ignores_bounds() const {
    return admission_ == internal::Admission::kUnbounded;
  }

 private:
  friend class internal::Submission;

  void Swap(Task& other) noexcept {
    std::swap(node_, other.node_);
    std::swap(executor_, other.executor_);
    std::swap(origin_, other.origin_);
    std::swap(admission_, other.admission_);
  }

  void Drop() noexcept;

  internal::TaskNode* node_ = nullptr;
  Executor executor_ = Inline();
  const void* origin_ = nullptr;  // The Submission that made it; may be gone.
  internal::Admission admission_ = internal::Admission::kBounded;
};

class ExecutorPlugin {
 public:
  virtual ~ExecutorPlugin() = default;

  // To accept `task`, move from it and return OK. To refuse it, leave it and
  // return why: kUnavailable after shutdown, kResourceExhausted when full. An
  // exception counts as a refusal with kUnknown. Called from many threads at
  // once, and from the plugin's own tasks.
  virtual absl::Status Submit(Task& task) = 0;
};

// An executor that gives its tasks to `plugin`. Handles and tasks share the
// plugin, so its last owner may be a task that ends on one of its threads: stop
// and join those from a method of your own, not from the destructor.
Executor MakeExecutor(std::string name, std::shared_ptr<ExecutorPlugin> plugin);

}  // namespace erelong

#endif  // ERELONG_EXECUTORS_PLUGIN_H_
