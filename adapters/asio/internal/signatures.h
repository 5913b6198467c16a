// The type of the future for an operation's completion signatures.

#ifndef ERELONG_ADAPTERS_ASIO_INTERNAL_SIGNATURES_H_
#define ERELONG_ADAPTERS_ASIO_INTERNAL_SIGNATURES_H_

#include <concepts>
#include <exception>
#include <system_error>
#include <tuple>
#include <type_traits>
#include <variant>

#include "absl/status/status.h"
#include "boost/system/error_code.hpp"
#include "erelong/futures/future.h"

namespace erelong::internal {

template <typename T>
concept AsioError =
    std::same_as<T, boost::system::error_code> ||
    std::same_as<T, std::error_code> || std::same_as<T, std::exception_ptr> ||
    std::same_as<T, absl::Status>;

// One way to call a handler: leading errors, and then what makes up the value.
template <typename... Args>
struct AsioArguments {
  using Value = std::tuple<Args...>;
  static constexpr bool kHasError = false;
};
template <>
struct AsioArguments<> {
  using Value = void;
  static constexpr bool kHasError = false;
};
template <typename Arg>
  requires(!AsioError<Arg>)
struct AsioArguments<Arg> {
  using Value = ValueOf<Arg>;
  static constexpr bool kHasError = false;
};
template <AsioError Error, typename... Args>
struct AsioArguments<Error, Args...> {
  using Value = typename AsioArguments<Args...>::Value;
  static constexpr bool kHasError = true;
};

// Only for a signature with no qualifier. Asio removes those, and asks again.
template <typename Signature>
struct AsioSignature {};
template <typename Return, typename... Args>
struct AsioSignature<Return(Args...)> {
  using Arguments = AsioArguments<std::decay_t<Args>...>;
};

template <typename Signature>
using AsioArgumentsOf = typename AsioSignature<Signature>::Arguments;

// Appends to the tuple `Kept` each of `Rest` that is new and is not void.
template <typename Kept, typename... Rest>
struct Distinct {
  using Type = Kept;
};
template <typename... Kept, typename Next, typename... Rest>
struct Distinct<std::tuple<Kept...>, Next, Rest...>
    : Distinct<std::conditional_t<
                   (std::is_void_v<Next> || ... || std::same_as<Next, Kept>),
                   std::tuple<Kept...>, std::tuple<Kept..., Next>>,
               Rest...> {};

template <typename Value>
using AsioAlternative =
    std::conditional_t<std::is_void_v<Value>, std::monostate, Value>;

template <typename Alternatives>
struct AsioValue;
template <typename... Alternatives>
struct AsioValue<std::tuple<Alternatives...>> {
  using Type = std::variant<Alternatives...>;
};
template <typename Only>
struct AsioValue<std::tuple<Only>> {
  using Type = Only;
};

// Each of `Ways` is an AsioArguments.
template <typename... Ways>
class AsioResult {
  template <typename Way>
  static constexpr bool kHasValue = !std::is_void_v<typename Way::Value>;

 public:
  // A lone error is how an operation fails if its values come with none, as
  // those of a channel<void(int)> do. Otherwise it can also mean success.
  template <typename Way>
  static constexpr bool kOnlyFails =
      Way::kHasError && !kHasValue<Way> && (kHasValue<Ways> || ...) &&
      !((kHasValue<Ways> && Ways::kHasError) || ...);

  using Value = std::conditional_t<
      (kHasValue<Ways> || ...),
      typename AsioValue<typename Distinct<
          std::tuple<>,
          std::conditional_t<kOnlyFails<Ways>, void,
                             AsioAlternative<typename Ways::Value>>...>::Type>::
          Type,
      void>;
};

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_ASIO_INTERNAL_SIGNATURES_H_
