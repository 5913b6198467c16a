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
#include "tests/support/helpers.h"
#include "tests/support/unhandled_errors.h"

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
