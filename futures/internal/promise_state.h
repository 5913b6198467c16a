#ifndef ERELONG_FUTURES_INTERNAL_PROMISE_STATE_H_
#define ERELONG_FUTURES_INTERNAL_PROMISE_STATE_H_

#include <concepts>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/futures/internal/outcome.h"
#include "erelong/futures/internal/source.h"

namespace erelong::internal {

// The source behind a Promise: it has many producers, and the first one wins.
class PromiseState final : public Source {
 public:
  // Starts with the chain's reference, and one copy of the promise.
  PromiseState() : Source(1 + kCopy) {}

  void AddCopy() { AddRef(kCopy); }
  void DropCopy() noexcept {
    if (!ready()) return DropUnsetCopy();
    if (ReleaseIsLast(kCopy)) delete this;
  }

  // Ends `outcome` either way. False if another came first.
  bool Settle(Outcome outcome) noexcept;

  void AddHook(CancelHook* hook) noexcept;

 private:
  // Copies of the promise are counted in the high half of the references.
  static constexpr uint64_t kCopy = uint64_t{1} << 32;
  // In the link's word, beside the continuation: there are hooks to destroy.
  static constexpr uintptr_t kHooked = 2;

  void DropUnsetCopy() noexcept;
};

template <typename Fn>
class FunctionHook final : public CancelHook, public Pooled {
 public:
  explicit FunctionHook(Fn fn) : fn_(std::move(fn)) {}

  void Run() noexcept override {
    if (!reason.ok()) {
      CallAndReport([this] {
        if constexpr (std::invocable<Fn, absl::Status>) {
          return std::move(fn_)(std::move(reason));
        } else {
          return std::move(fn_)();
        }
      });
    }
    delete this;
  }

 private:
  [[no_unique_address]] Fn fn_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_PROMISE_STATE_H_
