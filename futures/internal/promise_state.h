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
  // The chain has one reference, and all the copies of the promise share
  // another.
  PromiseState() : Source(2) {}

  // Relaxed: the caller holds a copy.
  void AddCopy() { copies_.fetch_add(1, std::memory_order_relaxed); }

  // Acq_rel: the last copy sees whether any other was set.
  void DropCopy() noexcept {
    if (copies_.load(std::memory_order_acquire) != 1 &&
        copies_.fetch_sub(1, std::memory_order_acq_rel) != 1) {
      return;
    }
    if (!ready()) [[unlikely]] {
      Abort();
    }
    Release();
  }

  // Ends `outcome` either way. False if another came first.
  bool Settle(Outcome outcome) noexcept;

  void AddHook(CancelHook* hook) noexcept;

 private:
  // In the link's word, beside the continuation: there are hooks to destroy.
  static constexpr uintptr_t kHooked = 2;

  void Abort() noexcept;

  Atomic<uint32_t> copies_{1};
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
