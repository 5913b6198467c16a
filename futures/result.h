// The types that futures carry.

#ifndef ERELONG_FUTURES_RESULT_H_
#define ERELONG_FUTURES_RESULT_H_

#include <concepts>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace erelong {

template <typename T>
class Future;

// A value or an error: absl::StatusOr<T>, and absl::Status for void.
template <typename T>
using Result =
    std::conditional_t<std::is_void_v<T>, absl::Status, absl::StatusOr<T>>;

namespace internal {

template <typename R>
struct Unwrap {
  using Value = R;
};
template <>
struct Unwrap<absl::Status> {
  using Value = void;
};
template <typename T>
struct Unwrap<absl::StatusOr<T>> {
  using Value = T;
};
template <typename T>
struct Unwrap<Future<T>> {
  using Value = T;
};

// The value of the future that a function returning R stands for.
template <typename R>
using ValueOf = typename Unwrap<std::remove_cvref_t<R>>::Value;

template <typename R>
concept IsFuture = std::same_as<std::remove_cvref_t<R>, Future<ValueOf<R>>>;

template <typename R>
concept IsResult = std::same_as<std::remove_cvref_t<R>, Result<ValueOf<R>>>;

}  // namespace internal

// What a future may hold: void, or a plain type. Not a reference, and not a
// Status, StatusOr or Future, since results are never nested.
template <typename T>
concept FutureValue = std::same_as<T, internal::ValueOf<T>>;

// What can settle a Future<T>: a value, a Result<T>, or an error.
template <typename From, typename T>
concept ResultFor =
    std::same_as<std::remove_cvref_t<From>, absl::Status> ||
    (!internal::IsFuture<From> &&
     (internal::IsResult<From> ? std::convertible_to<internal::ValueOf<From>, T>
                               : std::convertible_to<From, T>));

}  // namespace erelong

#endif  // ERELONG_FUTURES_RESULT_H_
