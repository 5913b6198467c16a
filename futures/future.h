// Future and Promise: a result that is on its way, and what happens next.
//
//   auto [promise, future] = erelong::MakePromise<Response>();
//   std::move(future)
//       .Then(send_pool, Send)
//       .Finally(erelong::Inline(), [](absl::Status status) { Log(status); });
//   promise.Set(response);  // Later, from any thread.
//
// Every stage names the executor that it runs on. Its function may return void,
// a value, absl::Status, absl::StatusOr<U> or Future<U>; the stage is then a
// Future<void> or a Future<U>. An exception from the function becomes an error,
// by default kUnknown. Its captures live until it returns or, if it returns a
// future, until that is complete or the same function has started its own next
// round.
//
// Dropping a future cancels the work behind it. To let the work run, end the
// chain with Finally() or Detach().
//
// A future has one owner at a time. A promise's const methods are thread-safe.

#ifndef ERELONG_FUTURES_FUTURE_H_
#define ERELONG_FUTURES_FUTURE_H_

#include <concepts>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/base/casts.h"
#include "absl/status/status.h"
#include "erelong/executors/error_handler.h"  // IWYU pragma: export
#include "erelong/executors/executor.h"       // IWYU pragma: export
#include "erelong/futures/internal/chain/any_future.h"
#include "erelong/futures/internal/chain/bodies.h"
#include "erelong/futures/internal/chain/dispatch.h"
#include "erelong/futures/internal/chain/promise_state.h"
#include "erelong/futures/internal/chain/stage.h"
#include "erelong/futures/internal/request/borrows.h"
#include "erelong/futures/result.h"  // IWYU pragma: export

namespace erelong {

// The future that stands for a call of `Fn` with `Args`.
template <typename Fn, typename... Args>
using FutureOf =
    Future<internal::ValueOf<std::invoke_result_t<std::decay_t<Fn>, Args...>>>;

// A function that Then() can call with the value of a Future<T>.
template <typename Fn, typename T>
concept TakesValue = internal::Accepts<Fn, internal::ValueArgument<T>>;

// A function that can be called with a Result<T>.
template <typename Fn, typename T>
concept TakesResult = internal::Accepts<Fn, internal::ResultArgument<T>>;

// A function that looks at a Result<T>, and returns nothing.
template <typename Fn, typename T>
concept Observes = requires(std::decay_t<Fn> fn, const Result<T>& result) {
  { std::move(fn)(result) } -> std::same_as<void>;
};

// A function that turns an error into a T, a Future<T> or another error.
template <typename Fn, typename T>
concept Recovers =
    TakesResult<Fn, void> &&
    (ResultFor<std::invoke_result_t<std::decay_t<Fn>, absl::Status>, T> ||
     std::same_as<FutureOf<Fn, absl::Status>, Future<T>>);

template <typename T>
class [[nodiscard(
    "dropping a future cancels its work: end the chain with Finally() or "
    "Detach()")]] Future {
  static_assert(FutureValue<T>,
                "a Future holds void or a plain value: not a reference, a "
                "Status, a StatusOr or another Future");
  using Trigger = internal::Trigger;
  using Site = std::source_location;

 public:
  // Lets executors and timers, which know nothing of futures, recognize one.
  using erelong_future_tag = void;

  using value_type = T;

  // A future that is already consumed, to be assigned later.
  Future() = default;

  // A future that is complete already, so that a function which returns one can
  // use RETURN_IF_ERROR. Unless T is void, an OK status becomes kInternal.
  template <typename Status>
    requires(!internal::IsFuture<Status>) &&
            std::convertible_to<Status, absl::Status>
  // NOLINTNEXTLINE(*-explicit-constructor,*-forwarding-reference-overload)
  Future(Status&& status)
      : future_(internal::Chain::Ready(internal::Outcome::Of<T>(
            absl::implicit_cast<absl::Status>(std::forward<Status>(status))))) {
  }

  Future(Future&&) noexcept = default;
  Future& operator=(Future&&) noexcept = default;
  Future(const Future&) = delete;  // Use std::move(), or Share() the future.
  Future& operator=(const Future&) = delete;  // Use std::move(), or Share().

  // On success, calls `fn(value)`. An error passes by. So does the reason, if
  // the chain is cancelled before `fn` starts, or the executor's refusal.
  template <typename Fn>
  auto Then(Executor executor, Fn&& fn, Site site = Site::current()) && {
    static_assert(
        TakesValue<Fn, T>,
        "Then() needs a function that takes the future's value, or no "
        "argument for a Future<void>");
    return Map<Trigger::kValue, internal::ValueArgument<T>>(
        executor, std::forward<Fn>(fn), site);
  }

  // On failure, calls `fn(status)`. A value passes by. It is skipped like
  // Then().
  template <typename Fn>
  Future Recover(Executor executor, Fn&& fn, Site site = Site::current()) && {
    static_assert(Recovers<Fn, T>,
                  "Recover() needs a function that takes an absl::Status and "
                  "returns the future's own type of value, or an error");
    if constexpr (Recovers<Fn, T>) {
      return Append<T, Trigger::kFailure,
                    internal::BodyOf<T, internal::ResultArgument<void>, Fn>>(
          executor, std::forward<Fn>(fn), site);
    } else {
      return {};
    }
  }

  // Observe(), Handle() and Finally() always run, once. They ignore queue
  // bounds, and if the executor is shut down they run inline with kUnavailable.

  // Calls `fn(const Result<T>&)`, and passes the result on.
  template <typename Fn>
  Future Observe(Executor executor, Fn&& fn, Site site = Site::current()) && {
    static_assert(
        Observes<Fn, T>,
        "Observe() needs a function that takes a const Result<T>& and returns "
        "void; Handle() can change the result");
    if constexpr (Observes<Fn, T>) {
      return Append<T, Trigger::kAlways, internal::Watch<T, std::decay_t<Fn>>>(
          executor, std::forward<Fn>(fn), site);
    } else {
      return {};
    }
  }

  // Calls `fn(Result<T>)`, and yields what that returns.
  template <typename Fn>
  auto Handle(Executor executor, Fn&& fn, Site site = Site::current()) && {
    static_assert(
        TakesResult<Fn, T>,
        "Handle() needs a function that takes an absl::StatusOr<T>, or "
        "an absl::Status for a Future<void>");
    return Map<Trigger::kAlways, internal::ResultArgument<T>>(
        executor, std::forward<Fn>(fn), site);
  }

  // Ends the chain with `fn(Result<T>)`, and lets it run.
  template <typename Fn>
  void Finally(Executor executor, Fn&& fn, Site site = Site::current()) && {
    static_assert(TakesResult<Fn, T>,
                  "Finally() needs a function that takes an absl::StatusOr<T>, "
                  "or an absl::Status for a Future<void>");
    if constexpr (!TakesResult<Fn, T>) {
      return;
    } else if constexpr (std::is_void_v<internal::ReturnOf<
                             Fn, internal::ResultArgument<T>>>) {
      const bool borrows = internal::MayBorrow(fn);
      auto* terminal = new internal::Terminal<T, std::decay_t<Fn>>(
          std::forward<Fn>(fn), site);
      internal::AttachOn(future_.release(), terminal, std::move(executor),
                         {.borrows = borrows, .last = true, .site = site});
    } else {
      internal::DetachChain(
          internal::Access::Release(std::move(*this).Handle(
              std::move(executor), std::forward<Fn>(fn), site)),
          internal::HandlerSink());
    }
  }

  // Ends the chain, and lets it run. An error goes to the handler of unhandled
  // errors.
  void Detach() && {
    internal::DetachChain(future_.release(), internal::Sink());
  }

  // clang-format off
  auto Then(auto&&...) & = delete;     // It consumes: std::move(future).Then().
  auto Recover(auto&&...) & = delete;  // It consumes: use std::move(future).
  auto Observe(auto&&...) & = delete;  // It consumes: use std::move(future).
  auto Handle(auto&&...) & = delete;   // It consumes: use std::move(future).
  void Finally(auto&&...) & = delete;  // It consumes: use std::move(future).
  void Detach() & = delete;            // It consumes: use std::move(future).
  // clang-format on

  // Tells the work upstream to stop. The future stays usable, and waits for its
  // producer's answer; stages attached from now on are not cancelled.
  void Cancel(absl::Status reason = absl::CancelledError("Cancel() called")) {
    future_.Cancel(std::move(reason));
  }

  bool ready() const { return future_.get().ready(); }

  // False once the future is consumed. Any other use then stops the program.
  bool valid() const { return future_.valid(); }

  // Consumes the future and waits for its result. On a pool's or a timer's
  // thread, a spare thread stands in meanwhile. Where no wait is safe it
  // cancels the work, fails, and tells the handler of unhandled errors.
  Result<T> BlockingGet() { return future_.BlockingTake().TakeResult<T>(); }

 private:
  friend struct internal::Access;

  explicit Future(internal::Chain chain) : future_(chain) {}

  template <Trigger kTrigger, typename Argument, typename Fn>
  auto Map(Executor& executor, Fn&& fn, Site site) {
    if constexpr (internal::Accepts<Fn, Argument>) {
      using U = internal::ValueOf<internal::ReturnOf<Fn, Argument>>;
      return Append<U, kTrigger, internal::BodyOf<U, Argument, Fn>>(
          executor, std::forward<Fn>(fn), site);
    } else {
      return Future<void>();  // Keeps the static_assert the only error.
    }
  }

  template <typename U, Trigger kTrigger, typename Body, typename Fn>
  Future<U> Append(Executor& executor, Fn&& fn, Site site) {
    // First, so that the future is not consumed if storing `fn` throws.
    const bool borrows = internal::MayBorrow(fn);
    auto* stage =
        new internal::Stage<kTrigger, Body>(std::forward<Fn>(fn), site);
    return internal::Access::Wrap<U>(internal::AppendStage(
        future_.release(), stage, std::move(executor),
        {.trigger = kTrigger, .borrows = borrows, .site = site}));
  }

  internal::AnyFuture future_;
};

template <FutureValue T>
class Promise;

template <FutureValue T>
std::pair<Promise<T>, Future<T>> MakePromise(
    std::source_location site = std::source_location::current());

// The producer's side of a future. Copies share one result: the first Set()
// wins, and if the last copy dies unset, the future fails with kAborted.
template <FutureValue T>
class Promise {
 public:
  // An empty promise, to be assigned later. MakePromise() makes a live one.
  Promise() = default;
  Promise(const Promise& other) : state_(other.state_), site_(other.site_) {
    if (state_ != nullptr) state_->AddCopy();
  }
  Promise(Promise&& other) noexcept
      : state_(std::exchange(other.state_, nullptr)), site_(other.site_) {}
  Promise& operator=(Promise other) noexcept {
    std::swap(state_, other.state_);
    std::swap(site_, other.site_);
    return *this;
  }
  ~Promise() {
    if (state_ != nullptr) state_->DropCopy(site_);
  }

  // Completes the future with a value, a Result<T> or an error, and runs its
  // inline stages. False if it was complete already.
  template <ResultFor<T> From = T>
  bool Set(From&& result) const {
    return state().Settle(internal::Outcome::Of<T>(std::forward<From>(result)));
  }

  bool Set() const
    requires std::is_void_v<T>
  {
    return state().Settle(internal::Outcome());
  }

  // Hands over `value` if the consumer will take it, and else leaves it alone,
  // fails the future and returns false. No timeout or race comes between the
  // two. Should the value still be dropped later, as by a stage that is
  // cancelled, `give_back(value)` gets it; without one, the loss is reported.
  template <std::same_as<T> Value, std::invocable<Value>... GiveBack>
    requires(sizeof...(GiveBack) <= 1)
  [[nodiscard]] bool Offer(Value& value, GiveBack... give_back) const {
    if (Reserve()) return Deliver(std::move(value), std::move(give_back)...);
    Set(internal::AsCancelReason(cancel_reason()));
    return false;
  }

  // Offer() in two steps, for a producer that chooses under a lock. Reserve()
  // runs none of the user's code. After true, the consumer waits for Deliver(),
  // and any Set() loses. After false, nobody waits: set or drop the promise.
  [[nodiscard]] bool Reserve() const { return state().Reserve(); }

  // Like Set(), for one who has reserved the promise or is its only producer. A
  // value that nobody takes, now or later, is given back or reported.
  template <ResultFor<T> From = T, typename... GiveBack>
    requires(sizeof...(GiveBack) <= 1) && (std::invocable<GiveBack, T> && ...)
  bool Deliver(From&& result, GiveBack... give_back) const {
    auto outcome = internal::Outcome::Of<T>(std::forward<From>(result));
    if constexpr (!std::is_void_v<T>) {
      if (outcome.ok())
        outcome = internal::Offer<T>(outcome, std::move(give_back)...);
    }
    return state().Settle(outcome, /*reserved=*/true);
  }

  // Calls `fn(reason)`, or `fn()`, at most once, when the result is no longer
  // wanted: on the cancelling thread, or here if that has happened already. It
  // may overlap Set(), so it must own what it touches. Completion destroys it.
  template <typename Fn>
    requires std::invocable<Fn, absl::Status> || std::invocable<Fn>
  void OnCancel(Fn fn) const {
    state().AddHook(new internal::FunctionHook<Fn>(std::move(fn)));
  }

  bool cancelled() const { return state().cancelled(); }

  // Why the result is no longer wanted, or OK if it still is.
  absl::Status cancel_reason() const {
    return cancelled() ? state().reason() : absl::OkStatus();
  }

 private:
  template <FutureValue U>
  friend std::pair<Promise<U>, Future<U>> MakePromise(std::source_location);

  Promise(internal::PromiseState* state, std::source_location site)
      : state_(state), site_(site) {}

  internal::PromiseState& state() const {
    if (state_ == nullptr) [[unlikely]] {
      internal::DieOfEmptyPromise();
    }
    return *state_;
  }

  internal::PromiseState* state_ = nullptr;
  // Here, since the state has no room for it.
  std::source_location site_;
};

// `site` is the line that a dump, a trace and a broken promise's error name.
template <FutureValue T>
inline std::pair<Promise<T>, Future<T>> MakePromise(std::source_location site) {
  auto* state = internal::PromiseState::Make(site);
  return {Promise<T>(state, site),
          internal::Access::Wrap<T>(internal::Chain::Of(state))};
}

// A future that is complete already, with a value or a Result.
template <typename From>
  requires ResultFor<From, internal::ValueOf<std::decay_t<From>>>
Future<internal::ValueOf<std::decay_t<From>>> Ready(From&& result) {
  using T = internal::ValueOf<std::decay_t<From>>;
  return internal::Access::Wrap<T>(internal::Chain::Ready(
      internal::Outcome::Of<T>(std::forward<From>(result))));
}

inline Future<void> Ready() { return Ready(absl::OkStatus()); }

// Ready(), for a value that must not be lost: as after Promise::Offer(),
// `give_back(value)` gets it if nobody takes it.
template <FutureValue T, std::invocable<T> GiveBack>
Future<T> ReadyOffer(T value, GiveBack give_back) {
  return internal::Access::Wrap<T>(internal::Chain::Ready(internal::Offer<T>(
      internal::Outcome::Of<T>(std::move(value)), std::move(give_back))));
}

// Ready(), for an operation to give now and then if a loop over it might never
// wait. A coroutine that awaits it goes to the back of its executor's queue. A
// cancelled one is ended at the second.
inline Future<void> EndOfTurn() {
  const auto chain = internal::Chain::Ready({}).Linked();
  chain.source()->AddNotes(internal::Source::kEndsTurn);
  return internal::Access::Wrap<void>(chain);
}

// A future that has failed already. An OK status becomes kInternal.
template <FutureValue T = void>
Future<T> Failed(absl::Status status) {
  return internal::Access::Wrap<T>(internal::Chain::Failed(std::move(status)));
}

// Calls `fn()` on `executor`, unless the future is cancelled or the current
// deadline passes first.
template <Nullary Fn>
FutureOf<Fn> Async(
    Executor executor, Fn&& fn,
    std::source_location site = std::source_location::current()) {
  using T = internal::ValueOf<FutureOf<Fn>>;
  using Body = internal::BodyOf<T, internal::ValueArgument<void>, Fn>;
  constexpr auto kTrigger = internal::Trigger::kStart;
  const bool borrows = internal::MayBorrow(fn);
  auto* stage = new internal::Stage<kTrigger, Body>(std::forward<Fn>(fn), site);
  return internal::Access::Wrap<T>(internal::AppendStage(
      internal::Chain::Ready({}), stage, std::move(executor),
      {.trigger = kTrigger, .borrows = borrows, .site = site}));
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_FUTURE_H_
