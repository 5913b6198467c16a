// A plugin that starts a thread for each task, chosen as the default by flag.

#include <memory>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/default_factory.h"
#include "erelong/executors/plugin.h"

namespace {

class ThreadPerTask : public erelong::ExecutorPlugin {
 public:
  absl::Status Submit(erelong::Task& task) override {
    std::thread(std::move(task)).detach();
    return absl::OkStatus();
  }
};

}  // namespace

erelong::Executor erelong::MakeDefaultExecutor() {
  return MakeExecutor("thread-per-task", std::make_shared<ThreadPerTask>());
}
