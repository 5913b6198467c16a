#include "erelong/executors/conformance.h"

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/synchronization/notification.h"
#include "erelong/executors/default.h"
#include "erelong/executors/plugin.h"
#include "erelong/executors/run_loop.h"
#include "erelong/executors/serial.h"
#include "erelong/executors/tbb_arena.h"
#include "erelong/executors/thread_pool.h"
#include "gtest/gtest.h"
#include "tests/executors/helpers.h"

namespace erelong {
namespace {

// A plugin as a user would write one: a thread with a bounded queue, which
// drops what is left in it when it stops.
class Worker : public ExecutorPlugin {
 public:
  absl::Status Submit(Task& task) override {
    const std::lock_guard lock(mutex_);
    if (stopped_) return absl::UnavailableError("stopped");
    if (queue_.size() >= 10 && !task.ignores_bounds()) {
      return absl::ResourceExhaustedError("full");
    }
    queue_.push_back(std::move(task));
    changed_.notify_one();
    return absl::OkStatus();
  }

  void Stop() {
    std::unique_lock lock(mutex_);
    stopped_ = true;
    const std::deque<Task> dropped = std::move(queue_);
    changed_.notify_one();
    lock.unlock();
    thread_.join();
  }

 private:
  Task Next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return stopped_ || !queue_.empty(); });
    if (stopped_) return {};
    Task task = std::move(queue_.front());
    queue_.pop_front();
    return task;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> queue_;
  bool stopped_ = false;
  std::thread thread_{[this] {
    while (Task task = Next()) task();
  }};
};

template <typename Owner>
RunningExecutor Own(const std::shared_ptr<Owner>& owner) {
  return {*owner, [owner] { owner->Shutdown(); }};
}

RunningExecutor Pool(const ThreadPoolOptions& options) {
  return Own(std::make_shared<ThreadPool>(options));
}

RunningExecutor OwnArena() { return Own(std::make_shared<TbbArena>()); }

RunningExecutor BorrowedArena() {
  auto arena = std::make_shared<tbb::task_arena>();
  auto owner = std::make_shared<TbbArena>(*arena);
  return {*owner, [arena, owner] { owner->Shutdown(); }};
}

RunningExecutor DrivenLoop() {
  auto loop = std::make_shared<RunLoop>();
  auto driver = std::make_shared<std::jthread>(
      [loop] { EXPECT_EQ(loop->RunUntilShutdown(), absl::OkStatus()); });
  // Once a task has run, the thread is the driver.
  absl::Notification driving;
  EXPECT_EQ(loop->Execute([&] { driving.Notify(); }), absl::OkStatus());
  driving.WaitForNotification();
  return {*loop, [loop, driver] { loop->Shutdown(); }};
}

RunningExecutor WorkerPlugin() {
  auto worker = std::make_shared<Worker>();
  return {MakeExecutor("worker", worker), [worker] { worker->Stop(); }};
}

RunningExecutor DirectPlugin() {
  return {ExecutorOf([](Task& task) {
    task();
    return absl::OkStatus();
  })};
}

RunningExecutor Serialize(RunningExecutor running) {
  running.executor = Serial(running.executor);
  return running;
}

INSTANTIATE_TEST_SUITE_P(
    Library, ExecutorConformance,
    testing::ValuesIn<std::vector<ExecutorKind>>({
        {.name = "inline", .start = [] { return RunningExecutor{Inline()}; }},
        {.name = "default",
         .start = [] { return RunningExecutor{DefaultExecutor()}; }},
        {.name = "pool_of_1",
         .start = [] { return Pool({.threads = 1}); },
         .serial = true},
        {.name = "pool_of_8", .start = [] { return Pool({.threads = 8}); }},
        {.name = "bounded_pool",
         .start = [] { return Pool({.threads = 2, .max_queued = 3}); },
         .bounded = true},
        {.name = "run_loop", .start = DrivenLoop, .serial = true},
        {.name = "own_arena", .start = OwnArena},
        {.name = "borrowed_arena", .start = BorrowedArena},
        {.name = "worker_plugin",
         .start = WorkerPlugin,
         .serial = true,
         .bounded = true,
         .drops_on_shutdown = true},
        {.name = "direct_plugin", .start = DirectPlugin},
        {.name = "serial_on_inline",
         .start = [] { return Serialize({Inline()}); },
         .serial = true},
        {.name = "serial_on_pool",
         .start = [] { return Serialize(Pool({.threads = 4})); },
         .serial = true},
        {.name = "serial_on_serial_on_bounded_pool",
         .start =
             [] {
               return Serialize(
                   Serialize(Pool({.threads = 2, .max_queued = 1})));
             },
         .serial = true},
        {.name = "serial_on_arena",
         .start = [] { return Serialize(OwnArena()); },
         .serial = true},
        {.name = "serial_on_worker_plugin",
         .start = [] { return Serialize(WorkerPlugin()); },
         .serial = true,
         .drops_on_shutdown = true},
        {.name = "serial_on_direct_plugin",
         .start = [] { return Serialize(DirectPlugin()); },
         .serial = true},
    }),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace erelong
