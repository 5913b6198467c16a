// One call that many wait for: a flight or a batch. It runs in no caller's
// context, and is cancelled when its last waiter leaves.
//
// Its owner lists it, so that callers can join. Invariants:
//
//  1. A listed call is alive, since it is unlisted before its last waiter lets
//     go of it.
//  2. It is unlisted before any waiter hears the result, so that a waiter that
//     asks again starts a new call.

#ifndef ERELONG_FUTURES_SYNC_INTERNAL_SHARED_CALL_H_
#define ERELONG_FUTURES_SYNC_INTERNAL_SHARED_CALL_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/call.h"
#include "erelong/futures/context.h"
#include "erelong/futures/future.h"
#include "erelong/futures/wait_queue.h"

namespace erelong::sync_internal {

class AnySharedCall : public WaitObserver,
                      public std::enable_shared_from_this<AnySharedCall> {
 public:
  using Waiter = WaitQueue<void>::Waiter;

  // Keeps `owner`, which has a WaitRoom called `room`.
  template <typename Owner>
  explicit AnySharedCall(const std::shared_ptr<Owner>& owner)
      : owner_(owner), room_(owner->room), waiters_(room_) {}
  virtual ~AnySharedCall() = default;

  // Needs the lock. False if the room is full.
  [[nodiscard]] bool Join(Waiter& waiter) {
    return waiters_.Push(waiter, /*exempt=*/0, shared_from_this());
  }

  // Needs the lock. No more callers join.
  void Seal() {
    if (!std::exchange(sealed_, true)) Unlist();
  }

 protected:
  // Called once, under the lock.
  virtual void Unlist() = 0;

  bool abandoned();
  // Takes charge of the future that calls Finish().
  void Hold(Future<void> work);
  void Finish(const absl::Status& status);

 private:
  enum class Phase : uint8_t { kWanted, kFinished, kAbandoned };

  // Abandons the call if that was its last waiter.
  void OnGaveUp() noexcept override;

  const std::shared_ptr<void> owner_;
  WaitRoom& room_;
  WaitQueue<void> waiters_;
  bool sealed_ = false;
  Phase phase_ = Phase::kWanted;
  Future<void> work_;
};

template <FutureValue T>
class SharedCall : public AnySharedCall {
 public:
  using AnySharedCall::AnySharedCall;

  // Calls `fn`, unless every waiter has left already. Keeps `object` until its
  // work has really ended.
  template <typename Object, Nullary Fn>
  void Start(Object object, Fn&& fn, std::source_location site) {
    if (abandoned()) return;
    const auto start = [&] {
      return KeepUntilEnded(std::move(object), std::forward<Fn>(fn), site)
          .Then(
              Inline(),
              [this](auto&&... value) {
                value_.emplace(std::forward<decltype(value)>(value)...);
              },
              site)
          .Handle(
              Inline(),
              [this, self = shared_from_this()](const absl::Status& status) {
                Finish(status);
              },
              site);
    };
    // The work is no one caller's, so none that fails may cancel it.
    Hold(WithoutContext(BorrowingIf(false, start), site));
  }

  // For a waiter that has joined: `read(value)`. That is a stage of the
  // waiter's own, so a copy that throws fails one waiter only.
  template <typename Read>
  auto AwaitValue(Waiter& waiter, Read read, std::source_location site) {
    return waiter.Await().Then(
        Inline(),
        [this, self = shared_from_this(), read = std::move(read)] {
          return read(std::as_const(*value_));
        },
        site);
  }

 private:
  std::optional<std::conditional_t<std::is_void_v<T>, std::monostate, T>>
      value_;
};

}  // namespace erelong::sync_internal

#endif  // ERELONG_FUTURES_SYNC_INTERNAL_SHARED_CALL_H_
