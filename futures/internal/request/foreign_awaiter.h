// How an erelong coroutine awaits what another library made.
//
// The foreign awaiter never sees that coroutine. It suspends and resumes a
// relay, a small coroutine that takes the result and then sets a promise. The
// erelong coroutine waits for that promise as for any other. So it resumes on
// its own executor, and its frame outlives the foreign operation.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_FOREIGN_AWAITER_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_FOREIGN_AWAITER_H_

#include <concepts>
#include <coroutine>
#include <exception>
#include <functional>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include "erelong/futures/future.h"
#include "erelong/futures/internal/request/coroutine.h"

namespace erelong::internal {

// Its first parameters are where to leave an exception, and what to set.
struct Relay {
  class promise_type {
   public:
    promise_type(std::exception_ptr& thrown, Promise<void>& done,
                 const auto&... /*rest*/)
        : thrown_(thrown), done_(std::move(done)) {}

    Relay get_return_object() noexcept {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    // It is resumed once its call has returned. See frame_takeover.h.
    std::suspend_always initial_suspend() const noexcept { return {}; }
    void return_void() const noexcept {}
    void unhandled_exception() noexcept { thrown_ = std::current_exception(); }

    auto final_suspend() noexcept {
      struct Finisher : std::suspend_always {
        void await_suspend(
            std::coroutine_handle<promise_type> frame) const noexcept {
          const Promise<void> done = std::move(frame.promise().done_);
          frame.destroy();
          done.Set();
        }
      };
      return Finisher();
    }

   private:
    std::exception_ptr& thrown_;
    // Breaks if the other library destroys the relay instead of resuming it.
    Promise<void> done_;
  };

  std::coroutine_handle<> unstarted;
};

// What `co_await` would find.
template <typename A>
decltype(auto) AwaiterOf(A&& awaitable) {
  if constexpr (requires { std::forward<A>(awaitable).operator co_await(); }) {
    return std::forward<A>(awaitable).operator co_await();
  } else if constexpr (requires {
                         operator co_await(std::forward<A>(awaitable));
                       }) {
    return operator co_await(std::forward<A>(awaitable));
  } else {
    return (awaitable);
  }
}

// What any coroutine can await, whatever its type of promise.
template <typename A>
concept ForeignAwaitable =
    !IsFuture<A> &&
    requires(decltype(internal::AwaiterOf(std::declval<A>()))& awaiter,
             std::coroutine_handle<Relay::promise_type> relay) {
      awaiter.await_ready();
      awaiter.await_suspend(relay);
      awaiter.await_resume();
    };

template <typename A>
class ForeignAwaiter {
  using Awaiter =
      std::remove_reference_t<decltype(internal::AwaiterOf(std::declval<A>()))>;
  using Returned = decltype(std::declval<Awaiter&>().await_resume());
  // An rvalue reference may point into the awaiter, which goes with the relay.
  using Value = std::conditional_t<std::is_lvalue_reference_v<Returned>,
                                   Returned, std::remove_cvref_t<Returned>>;
  using Stored = std::conditional_t<
      std::is_lvalue_reference_v<Value>,
      std::reference_wrapper<std::remove_reference_t<Value>>,
      std::conditional_t<std::is_void_v<Value>, bool, Value>>;

 public:
  // `awaitable` lives to the end of the expression that awaits it.
  ForeignAwaiter(std::remove_reference_t<A>& awaitable,
                 std::source_location site)
      : awaitable_(awaitable), site_(site) {}

  bool await_ready() const { return false; }

  template <typename Own>
  bool await_suspend(std::coroutine_handle<Own> frame) {
    auto [promise, future] = MakePromise<void>(site_);
    Start(thrown_, promise, *this).unstarted.resume();
    return frame.promise().coroutine().Await(Access::Release(std::move(future)),
                                             unused_, /*ends_on_failure=*/true,
                                             site_);
  }

  Value await_resume() {
    if (thrown_) std::rethrow_exception(thrown_);
    if constexpr (!std::is_void_v<Value>) return *std::move(value_);
  }

 private:
  // Takes the result on the thread that resumes the relay, since an awaiter may
  // find it on that thread's stack.
  struct Taker {
    bool await_ready() { return static_cast<bool>(awaiter.await_ready()); }
    auto await_suspend(std::coroutine_handle<Relay::promise_type> relay) {
      return awaiter.await_suspend(relay);
    }
    void await_resume() {
      if constexpr (std::is_void_v<Value>) {
        awaiter.await_resume();
      } else {
        value.emplace(awaiter.await_resume());
      }
    }

    Awaiter& awaiter;
    std::optional<Stored>& value;
  };

  static Relay Start(std::exception_ptr& /*thrown*/, Promise<void>& /*done*/,
                     ForeignAwaiter& self) {
    decltype(auto) awaiter =
        internal::AwaiterOf(static_cast<A&&>(self.awaitable_));
    co_await Taker{awaiter, self.value_};
  }

  std::remove_reference_t<A>& awaitable_;
  std::source_location site_;
  std::optional<Stored> value_;
  std::exception_ptr thrown_;
  Outcome unused_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_FOREIGN_AWAITER_H_
