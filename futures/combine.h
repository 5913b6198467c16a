// Combinators: one future from many.
//
//   erelong::All(FetchUser(id), FetchCart(id))
//       .Then(pool, [](std::tuple<User, Cart> both) { return Render(both); });
//
// Each takes its inputs as arguments, or as a range that it consumes. It
// decides as early as it can, and cancels the inputs that it no longer needs.
// If it is cancelled, it cancels them all and fails at once. A coroutine that
// awaits All() or AllSettled() also waits for the functions and coroutines that
// were cancelled. Time and memory are linear in the number of inputs.

#ifndef ERELONG_FUTURES_COMBINE_H_
#define ERELONG_FUTURES_COMBINE_H_

#include <concepts>
#include <cstddef>
#include <ranges>
#include <tuple>
#include <type_traits>
#include <vector>

#include "erelong/futures/future.h"
#include "erelong/futures/internal/combining/arrival_order.h"
#include "erelong/futures/internal/combining/assemble.h"

namespace erelong {

// A range of futures that may be consumed. Pass a container with std::move().
template <typename Range>
concept FutureRange =
    std::ranges::input_range<Range> &&
    internal::IsFuture<std::ranges::range_value_t<Range>> &&
    !(std::is_lvalue_reference_v<Range> &&
      std::is_lvalue_reference_v<std::ranges::range_reference_t<Range>>);

// Every value, in input order, or the first failure. Inputs of void give a
// Future<void>.
template <FutureRange Range, typename T = internal::ElementValue<Range>>
Future<internal::VectorOf<T>> All(Range&& futures) {
  return internal::GatherEvery<internal::VectorOf<T>>(
      internal::Inputs(futures),
      /*accepts_failures=*/false, internal::AsVector<T>);
}

// An input of void keeps its place in the tuple, as std::monostate.
template <FutureValue... T>
Future<std::tuple<internal::NonVoid<T>...>> All(Future<T>... futures) {
  return internal::GatherEvery<std::tuple<internal::NonVoid<T>...>>(
      internal::Inputs(futures...), /*accepts_failures=*/false,
      internal::AsTuple<internal::NonVoid<T>...>);
}

// Every result, in input order.
template <FutureRange Range, typename T = internal::ElementValue<Range>>
Future<std::vector<Result<T>>> AllSettled(Range&& futures) {
  return internal::GatherEvery<std::vector<Result<T>>>(
      internal::Inputs(futures), /*accepts_failures=*/true,
      internal::AsVector<Result<T>>);
}

template <FutureValue... T>
Future<std::tuple<Result<T>...>> AllSettled(Future<T>... futures) {
  return internal::GatherEvery<std::tuple<Result<T>...>>(
      internal::Inputs(futures...), /*accepts_failures=*/true,
      internal::AsTuple<Result<T>...>);
}

// The first result, be it a value or an error. kInvalidArgument for no inputs.
template <FutureRange Range, typename T = internal::ElementValue<Range>>
Future<T> Race(Range&& futures) {
  return internal::GatherFirst<T>("Race()", internal::Inputs(futures), 1,
                                  /*accepts_failures=*/true);
}

template <FutureValue T, std::same_as<T>... Rest>
Future<T> Race(Future<T> first, Future<Rest>... rest) {
  return internal::GatherFirst<T>("Race()", internal::Inputs(first, rest...), 1,
                                  /*accepts_failures=*/true);
}

// The first value or, if all fail, the last error. kInvalidArgument for no
// inputs.
template <FutureRange Range, typename T = internal::ElementValue<Range>>
Future<T> Any(Range&& futures) {
  return internal::GatherFirst<T>("Any()", internal::Inputs(futures), 1,
                                  /*accepts_failures=*/false);
}

template <FutureValue T, std::same_as<T>... Rest>
Future<T> Any(Future<T> first, Future<Rest>... rest) {
  return internal::GatherFirst<T>("Any()", internal::Inputs(first, rest...), 1,
                                  /*accepts_failures=*/false);
}

// The first `count` values, in order of arrival, or the error that leaves too
// few. kInvalidArgument if there are fewer inputs than that.
template <FutureRange Range, typename T = internal::ElementValue<Range>>
Future<internal::VectorOf<T>> FirstN(Range&& futures, size_t count) {
  return internal::GatherFirst<internal::VectorOf<T>>(
      "FirstN()", internal::Inputs(futures), count, /*accepts_failures=*/false,
      internal::AsVector<T>);
}

// As many futures as were given: the nth has the result of the nth input to
// finish. The inputs are cancelled when no output waits any more.
template <FutureRange Range, typename T = internal::ElementValue<Range>>
std::vector<Future<T>> InCompletionOrder(Range&& futures) {
  std::vector<internal::AnyFuture> sorted =
      internal::SortByArrival(internal::Inputs(futures));
  std::vector<Future<T>> outputs;
  outputs.reserve(sorted.size());
  for (internal::AnyFuture& output : sorted) {
    outputs.push_back(internal::Access::Wrap<T>(output.release()));
  }
  return outputs;
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_COMBINE_H_
