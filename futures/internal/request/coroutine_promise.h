// What the language needs of a coroutine: its promise, and its awaiters.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_COROUTINE_PROMISE_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_COROUTINE_PROMISE_H_

#include <coroutine>
#include <cstddef>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/executor.h"
#include "erelong/executors/internal/guard.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/chain/site.h"
#include "erelong/futures/internal/request/borrows.h"
#include "erelong/futures/internal/request/coroutine.h"
#include "erelong/futures/internal/request/foreign_awaiter.h"
#include "erelong/futures/internal/request/frame_takeover.h"
#include "erelong/futures/internal/request/lender.h"

namespace erelong::internal {

// Holds what a wait gave until the coroutine takes it. Another wait in the same
// expression may come in between, and may end the coroutine.
class AwaitedOutcome {
 public:
  AwaitedOutcome() = default;
  AwaitedOutcome(AwaitedOutcome&& other) noexcept : outcome(other.Take()) {}
  ~AwaitedOutcome() { outcome.Discard(); }

  Outcome Take() { return std::exchange(outcome, {}); }

  Outcome outcome;
};

class PromiseBase;

// `co_await future` gives a Result<T>. With kTry it gives a T, or ends the
// coroutine with the error.
template <typename T, bool kTry>
class [[nodiscard("it does nothing without co_await")]] FutureAwaiter {
 public:
  FutureAwaiter(Future<T> future, std::source_location site)
      : future_(std::move(future)), site_(site) {}

  bool await_ready() {
    AnyFuture& future = Access::Untyped(future_);
    if (!future.get().immediate() || !future.get().Peek().ok()) return false;
    awaited_.outcome = future.release().Peek();
    return true;
  }

  template <std::derived_from<PromiseBase> Promise>
  bool await_suspend(std::coroutine_handle<Promise> frame) noexcept {
    return frame.promise().coroutine().Await(Access::Untyped(future_).release(),
                                             awaited_.outcome, kTry, site_);
  }

  [[nodiscard("use Try(), or look at the status")]] Result<T> await_resume()
    requires(!kTry)
  {
    return awaited_.Take().template TakeResult<T>();
  }

  T await_resume()
    requires kTry
  {
    if constexpr (!std::is_void_v<T>) return Held<T>(awaited_.Take()).value();
  }

 private:
  Future<T> future_;
  std::source_location site_;
  AwaitedOutcome awaited_;
};

class [[nodiscard("it does nothing without co_await")]] SwitchAwaiter {
 public:
  SwitchAwaiter(Executor executor, std::source_location site)
      : executor_(std::move(executor)), site_(site) {}

  bool await_ready() const { return false; }

  template <std::derived_from<PromiseBase> Promise>
  bool await_suspend(std::coroutine_handle<Promise> frame) noexcept {
    status_ = &frame.promise().switched;
    return frame.promise().coroutine().SwitchTo(std::move(executor_),
                                                awaited_.outcome, site_);
  }

  // A reference, which unlike a Status may be ignored.
  const absl::Status& await_resume() {
    return *status_ = awaited_.Take().TakeResult<void>();
  }

 private:
  Executor executor_;
  std::source_location site_;
  AwaitedOutcome awaited_;
  absl::Status* status_ = nullptr;
};

struct [[nodiscard("it does nothing without co_await")]] CancelReasonAwaiter
    : std::suspend_never {
  absl::Status await_resume() const { return CurrentCancelReason(); }
};

class [[nodiscard("it does nothing without co_await")]] ExitAwaiter {
 public:
  // Without a `cleanup`, the coroutine ends with `refusal`.
  ExitAwaiter(std::unique_ptr<Cleanup> cleanup, absl::Status refusal)
      : cleanup_(std::move(cleanup)), refusal_(std::move(refusal)) {}

  bool await_ready() const { return false; }

  template <std::derived_from<PromiseBase> Promise>
  bool await_suspend(std::coroutine_handle<Promise> frame) noexcept {
    Coroutine& coroutine = frame.promise().coroutine();
    if (cleanup_ == nullptr) {
      return coroutine.Await(Chain::Failed(std::move(refusal_)), unused_,
                             /*ends_on_failure=*/true, {});
    }
    coroutine.AddCleanup(cleanup_.release());
    return false;
  }

  void await_resume() const {}

 private:
  std::unique_ptr<Cleanup> cleanup_;
  absl::Status refusal_;
  Outcome unused_;
};

struct Opener {
  bool await_ready() const noexcept { return !kTakesFramesOver; }
  template <typename Promise>
  bool await_suspend(std::coroutine_handle<Promise> frame) noexcept {
    TakeFrameOver(frame, this);
    return false;
  }
  void await_resume() const noexcept {}
};

class PromiseBase {
 public:
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized delete is its pair.
  static void* operator new(size_t bytes) {
    return FrameMemory::Allocate(bytes);
  }
  static void operator delete(void* frame, size_t bytes) noexcept {
    FrameMemory::Free(frame, bytes);
  }

  Coroutine& coroutine() const { return *coroutine_; }

  Opener initial_suspend() noexcept { return {}; }

  auto final_suspend() noexcept {
    struct Finisher : std::suspend_always {
      void await_suspend(std::coroutine_handle<> /*frame*/) const noexcept {
        coroutine->Return();
      }
      Coroutine* coroutine;
    };
    return Finisher{{}, coroutine_};
  }

  void unhandled_exception() noexcept {
#ifdef __cpp_exceptions
    coroutine_->SetResult(Outcome::Error(Thrown(CaughtException())));
#endif
  }

  // Left to itself, another library's awaiter would resume the coroutine
  // outside its executor, context and scope.
  template <ForeignAwaitable A>
  ForeignAwaiter<A> await_transform(
      A&& awaitable,
      std::source_location site = std::source_location::current()) {
    return {awaitable, site};
  }

  template <typename U>
  FutureAwaiter<U, false> await_transform(
      Future<U>&& future,
      std::source_location site = std::source_location::current()) {
    return {std::move(future), site};
  }
  template <typename U>
  void await_transform(Future<U>&) = delete;  // Use co_await std::move(future).

  template <typename U>
  FutureAwaiter<U, true> await_transform(FutureAwaiter<U, true>&& awaiter) {
    return std::move(awaiter);
  }
  SwitchAwaiter await_transform(SwitchAwaiter awaiter) { return awaiter; }
  ExitAwaiter await_transform(ExitAwaiter awaiter) { return awaiter; }
  CancelReasonAwaiter await_transform(CancelReasonAwaiter awaiter) {
    return awaiter;
  }

  // What SwitchTo() gave.
  absl::Status switched;

 protected:
  // Works out, from the `Declared` types of the parameters and their values,
  // whether the coroutine borrows. For a member function or a lambda, the first
  // is a reference to the object, whose value clang leaves out for a lambda.
  template <typename First, typename... Declared, typename... Given>
  void Inspect(const Given&... given) {
    const Frame* caller = CurrentFrame();
    if (caller == nullptr || caller->lender == nullptr) return;
    using Object = std::remove_cvref_t<First>;
    borrows_ = (std::is_reference_v<Declared> || ...);
    if constexpr (!std::is_reference_v<First> || !std::is_class_v<Object>) {
      borrows_ |= std::is_reference_v<First> || (MayBorrow(given) || ...);
    } else if constexpr (IsClosure<Object>()) {
      // Code that can see the locals may have the closure among them.
      borrows_ |=
          !std::is_empty_v<Object> && (kIsView<Object> || caller->sees_locals);
      borrows_ |= (MayBorrow(given) || ...);
    } else {
      [&](const auto& object, const auto&... rest) {
        borrows_ |= caller->lender->Holds(std::addressof(object)) ||
                    (MayBorrow(rest) || ...);
      }(given...);
      first_is_reference_ = true;
    }
  }

  Chain Start(std::coroutine_handle<> handle, std::source_location site) {
    coroutine_ = new Coroutine(
        handle, newest_frame_bytes,
        borrows_ || (first_is_reference_ && DeclaresReference(site)), site);
    return Chain::Of(coroutine_);
  }

 private:
  Coroutine* coroutine_ = nullptr;
  bool borrows_ = false;
  bool first_is_reference_ = false;
};

template <typename T>
class PromiseOf : public PromiseBase {
 public:
  template <typename From = T>
  void return_value(From&& result) {
    static_assert(ResultFor<From, T>,
                  "co_return needs a T, an absl::StatusOr<T> or an error; to "
                  "return a future's result, co_await it");
    if constexpr (ResultFor<From, T>) {
      coroutine().SetResult(Outcome::Of<T>(std::forward<From>(result)));
    }
  }
};

template <>
class PromiseOf<void> : public PromiseBase {
 public:
  void return_void() { coroutine().SetResult(Outcome()); }
};

template <typename T, typename... Declared>
class CoroutinePromise final : public PromiseOf<T> {
 public:
  template <typename... Given>
  // NOLINTNEXTLINE(google-explicit-constructor): the compiler calls it.
  CoroutinePromise(const Given&... given) : parameters(given...) {
    if constexpr (sizeof...(Declared) != 0) {
      this->template Inspect<Declared...>(given...);
    }
  }

  Future<T> get_return_object(
      std::source_location site = std::source_location::current()) {
    return Access::Wrap<T>(this->Start(
        std::coroutine_handle<CoroutinePromise>::from_promise(*this), site));
  }

  const FrameParameters<Declared...> parameters;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_COROUTINE_PROMISE_H_
