// Callback: a function in a struct of options. It is a std::function that also
// knows whether it borrows, and whose exceptions are reported.
//
//   struct CacheOptions {
//     erelong::Callback<bool(const absl::Status&)> keep_if = nullptr;
//   };
//   ...
//   if (options.keep_if.CallOr(false, error)) Keep(error);

#ifndef ERELONG_FUTURES_CALLBACK_H_
#define ERELONG_FUTURES_CALLBACK_H_

#include <concepts>
#include <cstddef>
#include <functional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/error_handler.h"
#include "erelong/executors/internal/guard.h"
#include "erelong/futures/borrow.h"

namespace erelong {

template <typename Signature>
class Callback;

template <typename R, typename... Args>
class Callback<R(Args...)> {
 public:
  Callback() = default;
  // NOLINTBEGIN(google-explicit-constructor): it converts like a function.
  Callback(std::nullptr_t) {}

  template <typename Fn>
    requires(!std::same_as<Fn, Callback>) &&
                std::is_invocable_r_v<R, Fn&, Args...>
  Callback(Fn fn) : erelong_borrows(Borrows(fn)), fn_(std::move(fn)) {}
  // NOLINTEND(google-explicit-constructor)

  explicit operator bool() const { return fn_ != nullptr; }
  bool operator==(std::nullptr_t) const { return fn_ == nullptr; }

  // What the function returns, or `fallback` if there is none or it throws. The
  // exception goes to the handler of unhandled errors.
  template <std::convertible_to<R> Fallback>
  R CallOr(Fallback fallback, Args... args) const {
    if (!fn_) return fallback;
    return internal::Guard([&] { return fn_(std::forward<Args>(args)...); },
                           [&](const absl::Status& thrown) -> R {
                             ReportUnhandledError(thrown);
                             return fallback;
                           });
  }

  // The same, for a function that returns nothing.
  void Call(Args... args) const
    requires std::is_void_v<R>
  {
    if (!fn_) return;
    internal::Guard([&] { fn_(std::forward<Args>(args)...); },
                    ReportUnhandledError);
  }

  // What Borrows() says of it.
  bool erelong_borrows = false;

 private:
  std::function<R(Args...)> fn_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_CALLBACK_H_
