// The typed ends of Gather(): futures go in, and outcomes become a result.

#ifndef ERELONG_FUTURES_INTERNAL_COMBINING_ASSEMBLE_H_
#define ERELONG_FUTURES_INTERNAL_COMBINING_ASSEMBLE_H_

#include <array>
#include <cstddef>
#include <ranges>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/combining/gather.h"

namespace erelong::internal {

template <typename T>
using NonVoid = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

template <typename T>
using VectorOf = std::conditional_t<std::is_void_v<T>, void, std::vector<T>>;

template <typename Range>
using ElementValue = ValueOf<std::ranges::range_value_t<Range>>;

template <std::ranges::input_range Range>
std::vector<AnyFuture> Inputs(Range& futures) {
  std::vector<AnyFuture> inputs;
  if constexpr (std::ranges::sized_range<Range>) {
    inputs.reserve(std::ranges::size(futures));
  }
  for (auto&& future : futures) {
    inputs.emplace_back(Access::Untyped(future).release());
  }
  return inputs;
}

template <typename... T>
std::array<AnyFuture, sizeof...(T)> Inputs(Future<T>&... futures) {
  return {AnyFuture(Access::Untyped(futures).release())...};
}

template <typename T>
struct HeldResult {
  explicit HeldResult(Outcome outcome) : result(outcome.TakeResult<T>()) {}
  Result<T>&& value() { return std::move(result); }

  Result<T> result;
};

// Takes an Element out of `outcome`: a Result, or else a value.
template <typename Element>
auto TakeAs(Outcome& outcome) {
  if constexpr (IsResult<Element>) {
    return HeldResult<ValueOf<Element>>(std::exchange(outcome, {}));
  } else {
    return Held<Element>(std::exchange(outcome, {}));
  }
}

template <typename Element>
Outcome AsVector([[maybe_unused]] std::span<Outcome> outcomes) {
  if constexpr (std::is_void_v<Element>) {
    return {};
  } else {
    std::vector<Element> elements;
    elements.reserve(outcomes.size());
    for (Outcome& outcome : outcomes) {
      elements.push_back(TakeAs<Element>(outcome).value());
    }
    return Outcome::Of<std::vector<Element>>(std::move(elements));
  }
}

template <typename... Element>
Outcome AsTuple([[maybe_unused]] std::span<Outcome> outcomes) {
  return [&]<size_t... kIndex> [[gnu::always_inline]] (
             std::index_sequence<kIndex...>) {
    return Outcome::Make<std::tuple<Element...>>(
        TakeAs<Element>(outcomes[kIndex]).value()...);
  }(std::index_sequence_for<Element...>());
}

template <typename T, typename Futures>
Future<T> GatherEvery(Futures inputs, bool accepts_failures,
                      Outcome (*assemble)(std::span<Outcome>)) {
  const Quorum quorum = {.size = inputs.size(),
                         .accepts_failures = accepts_failures,
                         .joins = true,
                         .assemble = assemble};
  return Access::Wrap<T>(Gather(inputs, quorum));
}

template <typename T, typename Futures>
Future<T> GatherFirst(std::string_view caller, Futures inputs, size_t count,
                      bool accepts_failures,
                      Outcome (*assemble)(std::span<Outcome>) = nullptr) {
  if (inputs.size() < count) {
    return Failed<T>(absl::InvalidArgumentError(
        absl::StrCat(caller, " needs at least ", count,
                     " input(s), and was given ", inputs.size())));
  }
  return Access::Wrap<T>(Gather(inputs, {.size = count,
                                         .accepts_failures = accepts_failures,
                                         .joins = false,
                                         .assemble = assemble}));
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_COMBINING_ASSEMBLE_H_
