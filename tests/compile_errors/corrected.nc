// The cases of misuses.nc put right, which shows that each fails for its own
// mistake and not for how it is compiled.

#include <utility>

#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"

namespace erelong {

Future<int> Fetch();

void WrongArgumentType() {
  Fetch().Then(Inline(), [](int) {}).Detach();
}

void ArgumentForAFutureOfVoid() {
  Ready().Then(Inline(), [] {}).Detach();
}

void RecoverOfTheWrongType() {
  Fetch().Recover(Inline(), [](absl::Status) { return 0; }).Detach();
}

void RecoverWithoutAValue() {
  Fetch().Recover(Inline(), [](absl::Status error) { return error; }).Detach();
}

void ObserveThatReturns() {
  Fetch().Observe(Inline(), [](const Result<int>&) {}).Detach();
}

void ObserveOfTheBareValue() {
  Fetch().Observe(Inline(), [](Result<int>) {}).Detach();
}

void HandleOfTheBareValue() {
  Fetch().Handle(Inline(), [](Result<int>) {}).Detach();
}

void FinallyOfTheBareValue() {
  Fetch().Finally(Inline(), [](Result<int>) {});
}

void CopiedFuture(Future<int> future) {
  Within(std::move(future), absl::Seconds(1)).Detach();
}

void IgnoredFuture() {
  Fetch().Then(Inline(), [](int) {}).Detach();
}

void StageOnAnLvalue(Future<int> future) {
  std::move(future).Then(Inline(), [](int) {}).Detach();
}

void DetachOfAnLvalue(Future<int> future) {
  std::move(future).Detach();
}

void NestedResult() {
  const Future<void> nested;
}

void LimitOnTheWallClock(absl::Time time) {
  Within(Fetch(), time - absl::Now()).Detach();
}

void ExecuteThatReturnsAFuture() {
  Async(Inline(), [] { return Fetch(); }).Detach();
}

void ScheduleThatReturnsAFuture() {
  Sleep(absl::Seconds(1)).Then(Inline(), [] { return Fetch(); }).Detach();
}

void CancelHookThatReturnsAFuture(Promise<int> promise) {
  promise.OnCancel([](absl::Status) { Fetch().Detach(); });
}

}  // namespace erelong
