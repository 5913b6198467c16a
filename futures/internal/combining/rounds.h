// Behind Loop(): calls a step again and again, in constant stack and memory.

#ifndef ERELONG_FUTURES_INTERNAL_COMBINING_ROUNDS_H_
#define ERELONG_FUTURES_INTERNAL_COMBINING_ROUNDS_H_

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/future.h"

namespace erelong::internal {

// `Steps` has `borrows()`, `Future<S> Next()`, which starts a step, and
// `Finish(S)`, which gives the loop's future, or one that is not valid() to go
// on.
template <typename Steps>
auto RunRounds(std::shared_ptr<Steps> steps) -> typename Steps::Result {
  using Result = typename Steps::Result;
  while (true) {
    if (absl::Status reason = CurrentCancelReason(); !reason.ok()) {
      return Access::Wrap<ValueOf<Result>>(Chain::Failed(std::move(reason)));
    }
    auto step = steps->Next();
    using Value = ValueOf<decltype(step)>;
    const Chain chain = Access::Untyped(step).get();
    if (!chain.ready() || !chain.Peek().ok()) {
      // Cancellation reaches the next round only once this stage has returned,
      // so until then the stage borrows for it.
      const bool borrows = steps->borrows();
      // A tail call, so no round waits for the next.
      return std::move(step).Then(
          Inline(),
          BorrowingIf(borrows,
                      [steps = std::move(steps)](Value value) mutable {
                        Result result = steps->Finish(std::move(value));
                        return result.valid() ? std::move(result)
                                              : RunRounds(steps);
                      }),
          {});
    }
    erelong::Result<Value> value = step.BlockingGet();
    if (!value.ok()) return Failed<ValueOf<Result>>(std::move(value).status());
    Result result = steps->Finish(*std::move(value));
    if (result.valid()) return result;
  }
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_COMBINING_ROUNDS_H_
