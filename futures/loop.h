// Loops over asynchronous steps, in constant stack.
//
//   erelong::Loop(pool, [&] {
//     return ReadChunk().Then(pool, [&](Chunk chunk) {
//       return chunk.last ? erelong::Repeat::kDone : erelong::Repeat::kAgain;
//     });
//   });
//
//   erelong::MapConcurrent(pool, std::move(urls), 8, Fetch);
//
// Both stop at the first error, when they are cancelled, and at the current
// deadline. They keep their function until its last call has finished.

#ifndef ERELONG_FUTURES_LOOP_H_
#define ERELONG_FUTURES_LOOP_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/coroutine.h"  // IWYU pragma: export
#include "erelong/futures/future.h"
#include "erelong/futures/internal/combining/mapping.h"
#include "erelong/futures/internal/combining/rounds.h"

namespace erelong {

enum class Repeat : uint8_t { kAgain, kDone };

namespace internal {

template <typename Step>
struct LoopResult {};
template <>
struct LoopResult<Repeat> {
  using Value = void;
};
template <typename T>
struct LoopResult<std::optional<T>> {
  using Value = T;
};

template <typename Fn>
using LoopValue =
    typename LoopResult<ValueOf<std::invoke_result_t<Fn&>>>::Value;

template <typename Fn>
struct LoopSteps {
  using Step = ValueOf<std::invoke_result_t<Fn&>>;
  using Result = Future<LoopValue<Fn>>;

  LoopSteps(Executor where, Fn what, std::source_location from)
      : executor(std::move(where)), site(from), fn(std::move(what)) {}

  bool borrows() const { return Borrows(fn); }

  Future<Step> Next() {
    return Async(executor, BorrowingIf(borrows(), std::ref(fn)), site);
  }

  Result Finish(Step step) const {
    if constexpr (std::is_void_v<LoopValue<Fn>>) {
      return step == Repeat::kDone ? Ready() : Result();
    } else {
      return step.has_value() ? Ready(*std::move(step)) : Result();
    }
  }

  const Executor executor;
  const std::source_location site;
  Fn fn;
};

}  // namespace internal

// A function that yields a Repeat or a std::optional: plain, in a StatusOr or
// in a Future.
template <typename Fn>
concept LoopStep = requires { typename internal::LoopValue<Fn>; };

// Calls `fn()` on `executor`, one call after another, until it yields
// Repeat::kDone or an optional with a value, which is then the result.
template <LoopStep Fn>
Future<internal::LoopValue<Fn>> Loop(
    Executor executor, Fn fn,
    std::source_location site = std::source_location::current()) {
  return internal::RunRounds(std::make_shared<internal::LoopSteps<Fn>>(
      std::move(executor), std::move(fn), site));
}

// A function that takes an element of `Range`. It is called as const, since
// several threads may call it at once.
template <typename Fn, typename Range>
concept MapsElements =
    std::invocable<const Fn&, std::ranges::range_value_t<Range>>;

// Calls `fn(item)` on `executor` for each item, with at most `limit` calls
// unfinished at a time, and gives the values in input order (a Future<void> if
// `fn` yields none). Like All(), it fails as soon as one call does, and a
// coroutine that awaits it waits for the calls that it cancels. The items are
// copied first, or moved from a container that is an rvalue.
template <std::ranges::input_range Range, MapsElements<Range> Fn,
          typename Item = std::ranges::range_value_t<Range>,
          typename T = internal::ValueOf<std::invoke_result_t<const Fn&, Item>>>
Future<internal::VectorOf<T>> MapConcurrent(
    Executor executor, Range&& items, int64_t limit, Fn fn,
    std::source_location site = std::source_location::current()) {
  if (limit < 1) {
    return Failed<internal::VectorOf<T>>(absl::InvalidArgumentError(
        "MapConcurrent() needs a limit of at least 1"));
  }
  return internal::Mapping<Item, T, Fn>::Start(std::move(executor),
                                               std::forward<Range>(items),
                                               limit, std::move(fn), site);
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_LOOP_H_
