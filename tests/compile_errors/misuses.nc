// C++ that must not compile. corrected.nc has each case put right. There are
// fewer than 20, which is where clang stops.

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/futures/future.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/timer.h"

namespace erelong {

Future<int> Fetch();

void WrongArgumentType() {
  // error: Then\(\) needs a function that takes the future's value
  Fetch().Then(Inline(), [](const std::string&) {}).Detach();
}

void ArgumentForAFutureOfVoid() {
  // error: Then\(\) needs a function that takes the future's value
  Ready().Then(Inline(), [](int) {}).Detach();
}

void RecoverOfTheWrongType() {
  // error: Recover\(\) needs a function .* returns the future's own type
  Fetch().Recover(Inline(), [](absl::Status) { return "none"; }).Detach();
}

void RecoverWithoutAValue() {
  // error: Recover\(\) needs a function .* returns the future's own type
  Fetch().Recover(Inline(), [](absl::Status) {}).Detach();
}

void ObserveThatReturns() {
  // error: Observe\(\) needs a function .* returns void
  Fetch().Observe(Inline(), [](const Result<int>&) { return 0; }).Detach();
}

void ObserveOfTheBareValue() {
  // error: Observe\(\) needs a function .* returns void
  Fetch().Observe(Inline(), [](int) {}).Detach();
}

void HandleOfTheBareValue() {
  // error: Handle\(\) needs a function that takes an absl::StatusOr<T>
  Fetch().Handle(Inline(), [](int) {}).Detach();
}

void FinallyOfTheBareValue() {
  // error: Finally\(\) needs a function that takes an absl::StatusOr<T>
  Fetch().Finally(Inline(), [](int) {});
}

void CopiedFuture(Future<int> future) {
  // error: deleted (function.*::Future\(|constructor of .Future)
  // hint: Use std::move(), or Share() the future.
  Within(future, absl::Seconds(1)).Detach();
}

void IgnoredFuture() {
  // error: ignoring return.*end the chain with Finally\(\) or Detach\(\)
  Fetch().Then(Inline(), [](int) {});
}

void StageOnAnLvalue(Future<int> future) {
  // error: deleted (member )?function.*Then
  // hint: It consumes: std::move(future).Then().
  future.Then(Inline(), [](int) {}).Detach();
}

void DetachOfAnLvalue(Future<int> future) {
  // error: deleted (member )?function.*Detach
  // hint: It consumes: use std::move(future).
  future.Detach();
}

void NestedResult() {
  // error: a Future holds void or a plain value
  const Future<absl::Status> nested;
}

void LimitOnTheWallClock(absl::Time time) {
  // error: deleted.*TimeLimit|TimeLimit.*deleted
  // hint: The wall clock can jump
  Within(Fetch(), time).Detach();
}

void ExecuteThatReturnsAFuture() {
  // error: this function returns a Future, which would be dropped
  Inline().Execute([] { return Fetch(); }).IgnoreError();
}

void ScheduleThatReturnsAFuture() {
  // error: this function returns a Future, which would be dropped
  DefaultTimer().Schedule(absl::Seconds(1), [] { return Fetch(); }).IgnoreError();
}

void CancelHookThatReturnsAFuture(Promise<int> promise) {
  // error: this function returns a Future, which would be dropped
  promise.OnCancel([](absl::Status) { return Fetch(); });
}

}  // namespace erelong
