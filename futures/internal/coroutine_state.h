// The machinery behind coroutine.h.

#ifndef ERELONG_FUTURES_INTERNAL_COROUTINE_STATE_H_
#define ERELONG_FUTURES_INTERNAL_COROUTINE_STATE_H_

#include <coroutine>
#include <cstddef>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/future.h"

namespace erelong::internal {

// The untyped part of a coroutine's promise. It keeps no context: like a stage,
// each wait captures the one that the coroutine is running under.
class Coroutine : private Continuation {
 public:
  // Frames need the alignment of operator new, which these sizes have.
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized delete is its pair.
  static void* operator new(size_t bytes) {
    return AllocateBlock(FrameBytes(bytes));
  }
  static void operator delete(void* frame, size_t bytes) noexcept {
    DeallocateBlock(frame, FrameBytes(bytes));
  }

  Coroutine();

  std::suspend_never initial_suspend() noexcept { return {}; }

  auto final_suspend() noexcept {
    struct Finisher : std::suspend_always {
      void await_suspend(std::coroutine_handle<> /*frame*/) const noexcept {
        coroutine->End();
      }
      Coroutine* coroutine;
    };
    return Finisher{{}, this};
  }

  void unhandled_exception() noexcept;

  // Suspends until `chain` completes, and then leaves its outcome in `outcome`.
  // With `ends_on_failure`, a failure ends the coroutine instead. The frame may
  // be gone when this returns.
  void Await(Chain chain, bool ends_on_failure,
             std::source_location site) noexcept;

  // Ends the coroutine where it is suspended, with `outcome`. The frame goes
  // first, so the consumer finds its locals destroyed.
  void End() noexcept;

  void set_executor(Executor executor) { executor_ = std::move(executor); }
  const Source& source() const { return *source_; }

  // What the last wait gave, and at the end the coroutine's result.
  Outcome outcome;
  // What SwitchTo() gave.
  absl::Status switched;

 protected:
  ~Coroutine() = default;

  Chain Start(std::coroutine_handle<> frame) {
    frame_ = frame;
    return Begin(source_);
  }

 private:
  static constexpr size_t FrameBytes(size_t bytes) {
    return (bytes + 15) / 16 * 16;
  }

  Continuation* Run(Flow& flow) noexcept final;

  Source* const source_ = new Source;
  std::coroutine_handle<> frame_;
  // Empty stands for DefaultExecutor(), which starts only if it is needed.
  std::optional<Executor> executor_;
  bool ends_on_failure_ = false;
};

// `co_await future` gives a Result<T>. With kTry it gives a T, or ends the
// coroutine with the error.
template <typename T, bool kTry>
class [[nodiscard("it does nothing without co_await")]] FutureAwaiter {
 public:
  FutureAwaiter(Future<T> future, std::source_location site)
      : future_(std::move(future)), site_(site) {}

  bool await_ready() {
    AnyFuture& future = Access::Untyped(future_);
    const Chain chain = future.get();
    if (!chain.ready() || (kTry && !chain.tail()->outcome().ok())) return false;
    ready_ = future.release().Take();
    return true;
  }

  template <std::derived_from<Coroutine> Promise>
  void await_suspend(std::coroutine_handle<Promise> frame) noexcept {
    coroutine_ = &frame.promise();
    coroutine_->Await(Access::Untyped(future_).release(), kTry, site_);
  }

  std::conditional_t<kTry, T, Result<T>> await_resume() {
    const Outcome outcome =
        coroutine_ ? std::exchange(coroutine_->outcome, {}) : ready_;
    if constexpr (!kTry) {
      return outcome.TakeResult<T>();
    } else if constexpr (!std::is_void_v<T>) {
      return Held<T>(outcome).value();
    }
  }

 private:
  Future<T> future_;
  std::source_location site_;
  Outcome ready_;
  Coroutine* coroutine_ = nullptr;
};

class [[nodiscard("it does nothing without co_await")]] SwitchAwaiter {
 public:
  SwitchAwaiter(Executor executor, std::source_location site)
      : executor_(std::move(executor)), site_(site) {}

  bool await_ready() const { return false; }

  template <std::derived_from<Coroutine> Promise>
  bool await_suspend(std::coroutine_handle<Promise> frame) noexcept {
    coroutine_ = &frame.promise();
    const bool moves = executor_ != Inline();
    coroutine_->set_executor(std::move(executor_));
    if (moves) coroutine_->Await(Chain::Ready({}), false, site_);
    return moves;
  }

  // A reference, which unlike a Status may be ignored.
  const absl::Status& await_resume() {
    return coroutine_->switched =
               std::exchange(coroutine_->outcome, {}).TakeResult<void>();
  }

 private:
  Executor executor_;
  std::source_location site_;
  Coroutine* coroutine_ = nullptr;
};

class [[nodiscard("it does nothing without co_await")]] CancelReasonAwaiter {
 public:
  bool await_ready() const { return false; }

  template <std::derived_from<Coroutine> Promise>
  bool await_suspend(std::coroutine_handle<Promise> frame) noexcept {
    source_ = &frame.promise().source();
    return false;
  }

  absl::Status await_resume() const {
    return source_->cancelled() ? source_->reason() : absl::OkStatus();
  }

 private:
  const Source* source_ = nullptr;
};

template <typename T>
class CoroutineReturn : public Coroutine {
 public:
  template <typename From = T>
  void return_value(From&& result) {
    static_assert(ResultFor<From, T>,
                  "co_return needs a T, an absl::StatusOr<T> or an error; to "
                  "return a future's result, co_await it");
    if constexpr (ResultFor<From, T>) {
      outcome = Outcome::Of<T>(std::forward<From>(result));
    }
  }
};

template <>
class CoroutineReturn<void> : public Coroutine {
 public:
  void return_void() {}
};

template <typename T>
class CoroutinePromise final : public CoroutineReturn<T> {
 public:
  Future<T> get_return_object() {
    return Access::Wrap<T>(this->Start(
        std::coroutine_handle<CoroutinePromise>::from_promise(*this)));
  }

  // Only erelong's own operations can be awaited: any other would resume the
  // coroutine outside its executor, context and scope.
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
  CancelReasonAwaiter await_transform(CancelReasonAwaiter awaiter) {
    return awaiter;
  }
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_COROUTINE_STATE_H_
