// What the executors' tests share.

#ifndef ERELONG_TESTS_EXECUTORS_HELPERS_H_
#define ERELONG_TESTS_EXECUTORS_HELPERS_H_

#include <deque>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/synchronization/notification.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/executor.h"
#include "erelong/executors/plugin.h"
#include "gtest/gtest.h"

namespace erelong {

template <typename Fn>
void MustExecute(const Executor& executor, Fn&& fn) {
  EXPECT_EQ(executor.Execute(std::forward<Fn>(fn)), absl::OkStatus());
}

inline testing::AssertionResult IsError(const absl::Status& status,
                                        absl::StatusCode code,
                                        std::string_view text) {
  return testing::AssertionResult(status.code() == code &&
                                  absl::StrContains(status.message(), text))
         << status;
}

// Keeps one of an executor's threads busy until Release(). Declare it before
// the executor, so that it outlives its task.
class Blocker {
 public:
  void Occupy(const Executor& executor) {
    MustExecute(executor, [this] {
      started_.Notify();
      released_.WaitForNotification();
    });
    started_.WaitForNotification();
  }
  void Release() { released_.Notify(); }

 private:
  absl::Notification started_;
  absl::Notification released_;
};

// Collects the unhandled errors of one thread at a time.
struct UnhandledErrors {
  ~UnhandledErrors() { SetUnhandledErrorHandler(std::move(before)); }

  std::vector<absl::Status> seen;
  UnhandledErrorHandler before = SetUnhandledErrorHandler(
      [this](const absl::Status& error) { seen.push_back(error); });
};

// A plugin whose tasks the test runs itself.
struct ManualQueue : ExecutorPlugin {
  absl::Status Submit(Task& task) override {
    if (refusal.ok()) tasks.push_back(std::move(task));
    return refusal;
  }

  void RunOne() {
    Task task = std::move(tasks.front());
    tasks.pop_front();
    task();
  }
  void RunAll() {
    while (!tasks.empty()) RunOne();
  }

  absl::Status refusal;
  std::deque<Task> tasks;
};

// A plugin that calls `submit`.
template <typename Submitter>
Executor ExecutorOf(Submitter submit) {
  struct Plugin : ExecutorPlugin {
    explicit Plugin(Submitter fn) : submitter(std::move(fn)) {}
    absl::Status Submit(Task& task) override { return submitter(task); }
    Submitter submitter;
  };
  return MakeExecutor("test", std::make_shared<Plugin>(std::move(submit)));
}

}  // namespace erelong

#endif  // ERELONG_TESTS_EXECUTORS_HELPERS_H_
