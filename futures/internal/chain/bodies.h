// How each kind of stage calls its function: the only code that is compiled
// once for every stage.

#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_BODIES_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_BODIES_H_

#include <concepts>
#include <functional>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/internal/guard.h"
#include "erelong/futures/internal/chain/any_future.h"
#include "erelong/futures/internal/chain/outcome.h"
#include "erelong/futures/internal/chain/site.h"
#include "erelong/futures/result.h"

namespace erelong::internal {

// The library's way between a Future<T> and its chain.
struct Access {
  template <typename T>
  static Future<T> Wrap(Chain chain) {
    return Future<T>(chain);
  }

  template <typename T>
  static AnyFuture& Untyped(Future<T>& future) {
    return future.future_;
  }

  template <typename T>
  static Chain Release(Future<T> future) {
    return future.future_.release();
  }
};

// An argument owns what an outcome held, and passes it to a function.

template <typename T>
struct ValueArgument {
  template <std::invocable<T> Fn>
  std::invoke_result_t<Fn, T> PassTo(Fn& fn) {
    return std::invoke(std::move(fn), held.value());
  }

  explicit ValueArgument(Outcome outcome) : held(outcome) {}
  Held<T> held;
};

template <>
struct ValueArgument<void> {
  template <std::invocable Fn>
  std::invoke_result_t<Fn> PassTo(Fn& fn) {
    return std::move(fn)();
  }

  explicit ValueArgument(Outcome /*outcome*/) {}
};

// ResultArgument<void> also serves Recover(), whose function takes a Status.
template <typename T>
struct ResultArgument {
  template <std::invocable<Result<T>> Fn>
  std::invoke_result_t<Fn, Result<T>> PassTo(Fn& fn) {
    return std::invoke(std::move(fn), std::move(result));
  }

  explicit ResultArgument(Outcome outcome) : result(outcome.TakeResult<T>()) {}
  Result<T> result;
};

template <typename Fn, typename Argument>
concept Accepts =
    requires(Argument argument, std::decay_t<Fn> fn) { argument.PassTo(fn); };

template <typename Fn, typename Argument>
using ReturnOf = decltype(std::declval<Argument&>().PassTo(
    std::declval<std::decay_t<Fn>&>()));

// For Guard(): what a function of type `Fn` threw, as an outcome.
template <typename Fn>
Outcome ThrownBy(absl::Status error) {
  return Outcome::Error(site_of<Fn>.Thrown(std::move(error)));
}

// The same, for a function that has nobody to give an error to.
template <typename Fn>
void ReportThrownBy(absl::Status error) {
  ReportUnhandledError(site_of<Fn>.Thrown(std::move(error)));
}

// The body of a stage that yields a T, from a function that returns no future.
template <typename T, typename Argument, typename Fn>
struct Transform {
  Outcome operator()(Outcome input) noexcept {
    return Guard(
        [&] {
          Argument argument(input);
          if constexpr (std::is_void_v<ReturnOf<Fn, Argument>>) {
            argument.PassTo(fn);
            return Outcome();
          } else {
            return Outcome::Of<T>(argument.PassTo(fn));
          }
        },
        ThrownBy<Fn>);
  }

  [[no_unique_address]] Fn fn;
};

// The body of a stage whose function returns a future.
template <typename Argument, typename Fn>
struct Compose {
  Chain operator()(Outcome input) noexcept {
    return Guard(
        [&] { return Access::Release(argument.emplace(input).PassTo(fn)); },
        [this](absl::Status error) {
          return Chain::Failed(Thrown(std::move(error), site));
        });
  }

  [[no_unique_address]] Fn fn;
  // Kept, since a coroutine may take it by reference.
  std::optional<Argument> argument = std::nullopt;
  std::source_location site = {};
};

template <typename T, typename Argument, typename Fn>
using BodyOf = std::conditional_t<IsFuture<ReturnOf<Fn, Argument>>,
                                  Compose<Argument, std::decay_t<Fn>>,
                                  Transform<T, Argument, std::decay_t<Fn>>>;

// The body of Observe(). What the function throws replaces a value, but not an
// error.
template <typename T, typename Fn>
struct Watch {
  Outcome operator()(Outcome input) noexcept {
    if (!input.ok()) {
      const Result<T> result = input.status();
      Guard([&] { std::move(fn)(result); }, ReportThrownBy<Fn>);
      return input;
    }
    return Guard(
        [&] {
          Result<T> result = input.TakeResult<T>();
          std::move(fn)(std::as_const(result));
          return Outcome::Of<T>(std::move(result));
        },
        ThrownBy<Fn>);
  }

  [[no_unique_address]] Fn fn;
};

// Finally(), for a function that returns nothing. It needs no link.
template <typename T, typename Fn>
class Terminal final : public Continuation, public Pooled {
 public:
  template <typename From>
  Terminal(From&& fn, std::source_location site) : fn_(std::forward<From>(fn)) {
    site_of<Fn>.Note(site);
  }

  Continuation* Run(Flow& flow) noexcept override {
    Source::ReleaseChain(flow);
    Guard([&] { ResultArgument<T>(flow.outcome).PassTo(fn_); },
          ReportThrownBy<Fn>);
    delete this;
    return nullptr;
  }

 private:
  [[no_unique_address]] Fn fn_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_BODIES_H_
