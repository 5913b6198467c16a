#ifndef ERELONG_FUTURES_INTERNAL_INTEROP_SUSPENSION_H_
#define ERELONG_FUTURES_INTERNAL_INTEROP_SUSPENSION_H_

#include <coroutine>
#include <optional>
#include <source_location>

#include "erelong/executors/executor.h"
#include "erelong/futures/internal/chain/any_future.h"
#include "erelong/futures/internal/chain/outcome.h"
#include "erelong/futures/internal/chain/source.h"

namespace erelong::internal {

// The wait of another library's coroutine for a future. It lives in that
// coroutine's frame, and cancels the work if the frame is destroyed first.
class Suspension {
 public:
  Suspension(AnyFuture future, std::optional<Executor> executor,
             std::source_location site);
  // Only before the wait begins.
  Suspension(Suspension&&) noexcept;
  ~Suspension();

  bool ready() const { return future_.get().ready(); }
  // The coroutine may resume, and destroy this object, before it returns.
  void Begin(std::coroutine_handle<> coroutine);
  Outcome Take();

 private:
  class Resumer;

  AnyFuture future_;
  std::optional<Executor> executor_;
  std::source_location site_;
  SourceRef source_;
  Resumer* resumer_ = nullptr;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_INTEROP_SUSPENSION_H_
