#include "erelong/adapters/asio/internal/target.h"

#include <atomic>
#include <optional>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/cleanup/cleanup.h"
#include "boost/asio/detail/scheduler.hpp"
#include "boost/asio/execution/context.hpp"
#include "boost/asio/execution_context.hpp"
#include "boost/asio/post.hpp"
#include "boost/asio/query.hpp"
#include "erelong/base/closable_count.h"
#include "erelong/base/mutex.h"
#include "erelong/base/scoped_lock.h"
#include "erelong/executors/internal/blocking.h"
#include "erelong/executors/internal/refusals.h"

namespace erelong::internal {

namespace asio = ::boost::asio;

// The targets of one execution context, and the threads that are using them.
class AsioTarget::Registry {
 public:
  // Empties the target instead if the context is being destroyed.
  void Add(AsioTarget& target) {
    const ScopedLock lock(mutex_);
    // Close() closes the count before it takes the lock.
    if (!users_.closed()) {
      targets_.PushBack(target);
    } else {
      target.executor_ = nullptr;
    }
  }

  void Remove(AsioTarget& target) {
    const ScopedLock lock(mutex_);
    if (!target.linked()) return;
    target.Unlink();
    // Under the lock, which holds up the context's destruction.
    target.executor_ = nullptr;
  }

  bool TryEnter() { return users_.TryEnter(); }
  void Leave() { users_.Leave(); }

  void Close() {
    users_.CloseAndWait();
    const ScopedLock lock(mutex_);
    while (!targets_.empty()) targets_.PopFront().executor_ = nullptr;
  }

 private:
  ClosableCount users_;
  Mutex mutex_;
  IntrusiveList<AsioTarget> targets_ ABSL_GUARDED_BY(mutex_);
};

// A context that is being destroyed shuts down all its services, newest first,
// before it destroys any. So this one closes the registry while the scheduler,
// which is older, still takes and then drops what is posted.
class AsioTarget::Service final : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;

  explicit Service(asio::execution_context& context) : service(context) {
    // An io_context or thread_pool tells whether it runs on this thread only
    // through executors whose types are erased here, so ask its scheduler.
    using Scheduler = asio::detail::scheduler;
    if (!asio::has_service<Scheduler>(context)) return;
    no_waiting_.emplace("an Asio context",
                        [scheduler = &asio::use_service<Scheduler>(context)] {
                          return scheduler->can_dispatch();
                        });
  }

  const std::shared_ptr<Registry> registry = std::make_shared<Registry>();

 private:
  void shutdown() override { registry->Close(); }

  // Destroyed before the scheduler, which is older.
  std::optional<EventLoopCheck> no_waiting_;
};

// A task in Asio's queue, which counts as queued until it is run or dropped.
class AsioTarget::Posted {
 public:
  Posted(std::shared_ptr<AsioTarget> target, Task task)
      : target_(std::move(target)), task_(std::move(task)) {
    target_->queued_.fetch_add(1, std::memory_order_relaxed);
  }
  Posted(Posted&&) = default;
  ~Posted() {
    if (task_) target_->queued_.fetch_sub(1, std::memory_order_relaxed);
  }

  void operator()() {
    target_->queued_.fetch_sub(1, std::memory_order_relaxed);
    target_->running_.fetch_add(1, std::memory_order_relaxed);
    task_();
    target_->running_.fetch_sub(1, std::memory_order_relaxed);
    target_->executed_.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  std::shared_ptr<AsioTarget> target_;
  Task task_;
};

AsioTarget::AsioTarget(asio::any_io_executor executor, std::string name)
    : name_(std::move(name)), executor_(std::move(executor)) {
  if (!executor_) return;
  registry_ = asio::use_service<Service>(
                  asio::query(executor_, asio::execution::context))
                  .registry;
  registry_->Add(*this);
}

AsioTarget::~AsioTarget() {
  if (registry_ != nullptr) registry_->Remove(*this);
}

absl::Status AsioTarget::Use(
    absl::FunctionRef<void(const asio::any_io_executor&)> use) const {
  if (registry_ == nullptr) {
    return ExecutorError(
        name_, absl::InvalidArgumentError("its any_io_executor is empty"));
  }
  if (!registry_->TryEnter()) return ShutDownError(name_);
  const absl::Cleanup leave = [this] { registry_->Leave(); };
  use(executor_);
  return absl::OkStatus();
}

absl::Status AsioTarget::Submit(Task& task) {
  absl::Status status = Use([&](const asio::any_io_executor& executor) {
    asio::post(executor, Posted(shared_from_this(), std::move(task)));
  });
  if (!status.ok()) refused_.fetch_add(1, std::memory_order_relaxed);
  return status;
}

ExecutorStats AsioTarget::stats() const {
  return {.queued = queued_.load(std::memory_order_relaxed),
          .running = running_.load(std::memory_order_relaxed),
          .executed = executed_.load(std::memory_order_relaxed),
          .refused = refused_.load(std::memory_order_relaxed)};
}

}  // namespace erelong::internal
