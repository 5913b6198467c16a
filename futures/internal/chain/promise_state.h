#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_PROMISE_STATE_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_PROMISE_STATE_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/chain/outcome.h"
#include "erelong/futures/internal/chain/source.h"

namespace erelong::internal {

class PromiseHook;

// The source behind a Promise: it has many producers, and the first one wins.
class PromiseState : public Source {
 public:
  // The calling code's request, if any, counts it until it is set.
  static PromiseState* Make(std::source_location site) {
    Request* request = CurrentRequest();
    return request == nullptr ? new PromiseState : MakeEnlisted(*request, site);
  }

  // Relaxed: the caller holds a copy.
  void AddCopy() { copies_.fetch_add(1, std::memory_order_relaxed); }

  // Acq_rel: the last copy sees whether any other was set. If none was, the
  // error names `site`.
  void DropCopy(std::source_location site) noexcept {
    if (copies_.load(std::memory_order_acquire) != 1 &&
        copies_.fetch_sub(1, std::memory_order_acq_rel) != 1) {
      return;
    }
    if (!ready()) [[unlikely]] {
      Abort(site);
    }
    Release();
  }

  // Ends `outcome` either way. False if another came first or, unless
  // `reserved`, has reserved the promise.
  bool Settle(Outcome outcome, bool reserved = false) noexcept;

  // See Promise::Reserve().
  bool Reserve() noexcept;

  void AddHook(PromiseHook* hook) noexcept;

 protected:
  // The chain has one reference, and all the copies of the promise share
  // another.
  explicit PromiseState(uint32_t notes = 0) : Source(2, notes) {}

 private:
  // In the link's word, beside the continuation.
  static constexpr uintptr_t kHooked = 2;
  static constexpr uintptr_t kReserved = 4;

  static PromiseState* MakeEnlisted(Request& request,
                                    std::source_location site);

  // False if the promise is set, or has one of `unless`.
  bool SetFlag(uintptr_t flag, uintptr_t unless = 0) noexcept;
  bool SettleSlowly(Outcome outcome, uintptr_t unless) noexcept;
  void Abort(std::source_location site) noexcept;

  Atomic<uint32_t> copies_{1};
};

// Keeps its promise counted as a request's work, until it has run.
class PromiseHook : public CancelHook, public Pooled {
 protected:
  ~PromiseHook() {
    if (pinned_ != nullptr) Unpin();
  }

 private:
  friend class PromiseState;

  void Unpin() noexcept;

  PromiseState* pinned_ = nullptr;
};

template <typename Fn>
class FunctionHook final : public PromiseHook {
 public:
  explicit FunctionHook(Fn fn) : fn_(std::move(fn)) {
    CheckCallbackReturnsNoFuture<Fn>();
  }

  void Run() noexcept override {
    if (!reason.ok()) {
      CallAndReport<Fn>([this] {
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

// Gives a T that nobody took to `Fn`.
template <typename T, typename Fn>
class OfferingTo final : public Offering {
 public:
  OfferingTo(Outcome offered, Fn fn) : Offering(offered), fn_(std::move(fn)) {}

  void GiveBack() noexcept override {
    CallAndReport([this] {
      return std::invoke(std::move(fn_), Held<T>(value_).value());
    });
  }

 private:
  [[no_unique_address]] Fn fn_;
};

template <typename T, typename... Fn>
Outcome Offer(Outcome value, Fn... give_back) {
  if constexpr (sizeof...(Fn) == 0) {
    return Outcome::Offered(new Offering(value));
  } else {
    return Outcome::Offered(
        new OfferingTo<T, Fn...>(value, std::move(give_back)...));
  }
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_PROMISE_STATE_H_
