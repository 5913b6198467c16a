#include "erelong/executors/plugin.h"

#include <string_view>

#include "absl/log/absl_check.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/executors/internal/guard.h"
#include "erelong/executors/internal/refusals.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/executors/internal/turnstile.h"
#include "erelong/executors/refusal.h"

namespace erelong {
namespace internal {
namespace {

absl::Status DroppedError(const Executor& executor) {
  return ExecutorError(executor.name(),
                       absl::UnavailableError("it dropped the task unrun"));
}

// Offers a task to its executor again, once this thread's stack has unwound.
void ResubmitLater(const Executor& executor, TaskNode* node) {
  trampoline.deferred.PushBack(NewTask([executor, node] {
    absl::Status status =
        BackendOf(executor)->Enqueue(node, Admission::kUnbounded);
    if (!status.ok()) node->Abandon(std::move(status));
  }));
}

}  // namespace

// One call of ExecutorPlugin::Submit(). A task that the plugin destroys before
// it returns, as when it throws, comes back here as a refusal: abandoning it
// would run user code under the plugin's locks, and recurse along a chain.
class Submission {
 public:
  Submission(ExecutorBackend* backend, TaskNode* node)
      : executor_(internal::HandleTo(backend)),
        node_(node),
        outer_(std::exchange(current_, this)) {}
  ~Submission() { current_ = outer_; }

  // The call that is submitting `task`, if it is this thread's innermost.
  static Submission* Of(const Task& task) {
    return task.origin_ == current_ && task.node_ == current_->node_ ? current_
                                                                     : nullptr;
  }

  void TakeBack() { taken_back_ = true; }

  absl::Status Offer(ExecutorPlugin& plugin, Admission admission) {
    Task task;
    task.node_ = node_;
    task.executor_ = executor_;
    task.origin_ = this;
    task.admission_ = admission;
    absl::Status status = Guard([&] { return plugin.Submit(task); },
                                [](absl::Status thrown) { return thrown; });
    if (Of(task) == this) {
      task.node_ = nullptr;
      if (!status.ok()) return status;
      return ExecutorError(
          executor_.name(),
          absl::InternalError("Submit() returned OK but left the task"));
    }
    if (taken_back_) return status.ok() ? DroppedError(executor_) : status;
    // The plugin has the task, so its error cannot be a refusal.
    ReportUnhandledError(status);
    return absl::OkStatus();
  }

 private:
  static inline constinit thread_local Submission* current_ = nullptr;

  // Keeps the plugin alive, should the task end before Submit() returns.
  const Executor executor_;
  TaskNode* const node_;
  Submission* const outer_;
  bool taken_back_ = false;
};

namespace {

class PluginBackend final : public ExecutorBackend {
 public:
  PluginBackend(std::string name, std::shared_ptr<ExecutorPlugin> plugin)
      : name_(std::move(name)), plugin_(std::move(plugin)) {
    if (plugin_ == nullptr) {
      status_ =
          LogStartError(name_, absl::InvalidArgumentError("plugin is null"));
    }
  }

  absl::Status Enqueue(TaskNode* task, Admission admission) noexcept override {
    if (!status_.ok()) return status_;
    absl::Status status = Submission(this, task).Offer(*plugin_, admission);
    // That is how a plugin says that it has shut down.
    if (absl::IsUnavailable(status)) return AsRefusal(std::move(status));
    return status;
  }

  std::string_view name() const override { return name_; }

  void Run(TaskNode* task) {
    const ScopedExecutor scope(this);
    turnstile_.RunAccepted(task);
  }

 private:
  void RunInTurn(TaskNode* task) noexcept override {
    const ScopedExecutor scope(this);
    turnstile_.RunRefused(task);
  }

  const std::string name_;
  const std::shared_ptr<ExecutorPlugin> plugin_;
  absl::Status status_;
  Turnstile turnstile_;
};

}  // namespace
}  // namespace internal

void Task::operator()() noexcept {
  ABSL_CHECK(node_ != nullptr)
      << "erelong: this Task is empty: it was moved from or called already";
  const bool inside_submit = internal::Submission::Of(*this) != nullptr;
  // The work may destroy this object.
  internal::TaskNode* node = std::exchange(node_, nullptr);
  const Executor executor = std::move(executor_);
  auto& backend =
      *static_cast<internal::PluginBackend*>(internal::BackendOf(executor));
  if (!inside_submit) return backend.Run(node);
  // A plugin that calls its tasks at once gets the bounded stack of Inline().
  if (internal::StackIsDeep()) return internal::ResubmitLater(executor, node);
  const internal::InlineFrame frame;
  backend.Run(node);
}

void Task::Drop() noexcept {
  if (auto* submission = internal::Submission::Of(*this)) {
    return submission->TakeBack();
  }
  node_->Abandon(internal::DroppedError(executor_));
}

Executor MakeExecutor(std::string name,
                      std::shared_ptr<ExecutorPlugin> plugin) {
  return internal::HandleTo(
      new internal::PluginBackend(std::move(name), std::move(plugin)));
}

}  // namespace erelong
