// Whether a function or a coroutine may refer to its caller's locals.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_BORROWS_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_BORROWS_H_

#include <concepts>
#include <functional>
#include <iterator>
#include <optional>
#include <ranges>
#include <source_location>
#include <string_view>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace erelong::internal {

template <typename T>
constexpr bool IsClosure() {
  const std::string_view name = __PRETTY_FUNCTION__;
#ifdef __clang__
  return name.contains("[T = (lambda");
#else
  return name.ends_with(")>]") && name.contains("<lambda(");
#endif
}

// A type that stands for something else. A member that is a reference rules out
// standard layout and assignment, and nothing else does in so plain a type.
template <typename T>
inline constexpr bool kIsView =
    std::ranges::enable_borrowed_range<T> || std::input_iterator<T> ||
    (std::is_trivially_copy_constructible_v<T> &&
     std::is_trivially_destructible_v<T> && !std::is_standard_layout_v<T> &&
     !std::is_copy_assignable_v<T>);
template <typename T>
  requires std::is_function_v<T>
inline constexpr bool kIsView<T> = false;
template <typename T>
inline constexpr bool kIsView<T*> = !std::is_function_v<T>;
template <typename T>
inline constexpr bool kIsView<std::reference_wrapper<T>> = true;
template <typename T>
inline constexpr bool kIsView<absl::Span<T>> = true;
template <typename T>
inline constexpr bool kIsView<absl::FunctionRef<T>> = true;
template <typename T>
inline constexpr bool kIsView<std::optional<T>> = kIsView<T>;

// Only clang shows a closure's members. Without that, a closure that owns a
// std::function looks like one that owns a string and captures a reference.
#ifdef __clang__
inline constexpr bool kSeesCaptures = true;
#else
inline constexpr bool kSeesCaptures = false;
#endif

template <typename T>
bool MayBorrow(const T& object);

// Takes the lines that __builtin_dump_struct() would print.
struct CaptureScan {
  void operator()(const auto&... /*no member*/) const {}

  template <size_t kFormat, size_t kIndent, size_t kType, size_t kName>
  void operator()(const char (& /*format*/)[kFormat],
                  const char (& /*indent*/)[kIndent], const char (&type)[kType],
                  const char (& /*name*/)[kName], const auto& member) const {
    using Member = std::remove_cvref_t<decltype(member)>;
    if (std::string_view(type, kType - 1).ends_with('&')) {
      found = true;
    } else if constexpr (std::is_pointer_v<Member>) {
      if constexpr (IsClosure<
                        std::remove_cv_t<std::remove_pointer_t<Member>>>()) {
        found = found || type[kType - 2] == '*' || MayBorrow(*member);
      }
    }
  }

  bool& found;
};

template <typename T>
bool MayBorrow([[maybe_unused]] const T& object) {
  if constexpr (requires { bool{object.erelong_borrows}; }) {
    return object.erelong_borrows;
  } else if constexpr (kIsView<T> || std::is_standard_layout_v<T> ||
                       !IsClosure<T>()) {
    return kIsView<T>;
  } else {
    bool found = !kSeesCaptures;
#ifdef __clang__
    __builtin_dump_struct(&object, CaptureScan{found});
#endif
    return found;
  }
}

// Whether the function of `site` declares a parameter that is a reference. The
// language shows a coroutine the object of a member function as one.
bool DeclaresReference(std::source_location site);

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_BORROWS_H_
