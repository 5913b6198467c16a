// A future without its type: the operations that all else is built on.

#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_ANY_FUTURE_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_ANY_FUTURE_H_

#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/internal/chain/chain.h"
#include "erelong/futures/internal/chain/link.h"
#include "erelong/futures/internal/chain/outcome.h"

namespace erelong::internal {

// End a chain. They have no state, so one of each serves every chain. The first
// reports an error unless the chain was cancelled, and the second unless the
// error is the cancellation itself.
Continuation* Sink();
Continuation* HandlerSink();

[[noreturn]] void DieOfConsumedFuture();
[[noreturn]] void DieOfEmptyPromise();

// Owns a chain.
class AnyFuture {
 public:
  AnyFuture() = default;
  explicit AnyFuture(Chain chain) : chain_(chain) {}
  AnyFuture(AnyFuture&& other) noexcept
      : chain_(std::exchange(other.chain_, {})) {}
  AnyFuture& operator=(AnyFuture&& other) noexcept {
    const AnyFuture old(std::exchange(chain_, std::exchange(other.chain_, {})));
    return *this;
  }
  ~AnyFuture() {
    if (valid()) Drop(chain_);
  }

  bool valid() const { return !chain_.empty(); }

  Chain get() const {
    if (!valid()) [[unlikely]] {
      DieOfConsumedFuture();
    }
    return chain_;
  }

  Chain release() {
    const Chain chain = get();
    chain_ = {};
    return chain;
  }

  void Cancel(absl::Status reason);
  Outcome BlockingTake();

 private:
  // Cancels the work, or reports an error that is there already.
  static void Drop(Chain chain) noexcept;

  Chain chain_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_ANY_FUTURE_H_
