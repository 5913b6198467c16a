#include "tests/explore/scenario.h"

#include <tuple>

#include "erelong/executors/error_handler.h"

namespace erelong::explore {
namespace {

// Globals are not checked for races.
int unhandled_errors = 0;

}  // namespace

void RunScenario(void (*body)()) {
  SetUnhandledErrorHandler([](const absl::Status&) { ++unhandled_errors; });
  body();
  for (int thread = 1; thread < CountThreads(); ++thread) Join(thread);
  Require(unhandled_errors == 0);
}

int TakeUnhandledErrors() { return std::exchange(unhandled_errors, 0); }

absl::Status Failure() { return absl::DataLossError("the work failed"); }

bool Holds(const Result<Value>& result, Value value) {
  return result.ok() && *result == value;
}

bool IsFailure(const Result<Value>& result) {
  return absl::IsDataLoss(result.status());
}

bool IsCancelled(const Result<Value>& result) {
  return absl::IsCancelled(result.status());
}

bool IsTimedOut(const Result<Value>& result) {
  return absl::IsDeadlineExceeded(result.status());
}

Pending::Pending() { std::tie(promise, future) = MakePromise<Value>(); }

void Pending::AnswerCancellation() const {
  promise.OnCancel([promise = promise](absl::Status reason) {
    promise.Set(std::move(reason));
  });
}

void Receiver::Receive(Future<Value> future, Executor executor) {
  std::move(future).Finally(std::move(executor), [this](Result<Value> result) {
    ++calls_;
    result_ = std::move(result);
  });
}

const Result<Value>& Receiver::result(Site site) const {
  Require(calls_ == 1, site);
  return result_;
}

}  // namespace erelong::explore
