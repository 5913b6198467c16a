// Work either owns its data, or borrows it from the coroutine that started it.
//
//   erelong::Future<size_t> Read(Socket socket) {
//     std::array<char, 4096> buffer;
//     co_return co_await erelong::Within(
//         erelong::Borrowing(ReadInto(socket, buffer)), absl::Seconds(1));
//   }
//
// A timeout, a race or a hedge abandons work that owns its data, on time. But a
// coroutine does not go on while work that it gave up on still borrows from it.
// These borrow by themselves: a lambda that captures by reference; a coroutine
// with a reference, pointer or view parameter, or one called on a local; and an
// adapter's operation on the caller's buffers. This header is for the rest.

#ifndef ERELONG_FUTURES_BORROW_H_
#define ERELONG_FUTURES_BORROW_H_

#include <concepts>
#include <functional>
#include <source_location>
#include <type_traits>
#include <utility>

#include "erelong/futures/future.h"
#include "erelong/futures/internal/request/borrows.h"
#include "erelong/futures/internal/request/loan.h"

namespace erelong {

// Says that the work behind `future` uses the calling coroutine's locals until
// the future is complete. Outside a coroutine it changes nothing.
template <FutureValue T>
Future<T> Borrowing(Future<T> future, std::source_location site =
                                          std::source_location::current()) {
  return internal::Access::Wrap<T>(
      internal::AsBorrower(internal::Access::Release(std::move(future)), site));
}

// Whether a stage with this function would count as borrowing.
template <typename Fn>
  requires std::destructible<std::decay_t<Fn>>
bool Borrows(const Fn& fn) {
  return internal::MayBorrow(fn);
}

// A function that says for itself whether it borrows.
template <std::move_constructible Fn>
struct MarkedFunction {
  template <typename... Args>
  std::invoke_result_t<Fn&, Args...> operator()(Args&&... args) {
    return std::invoke(fn, std::forward<Args>(args)...);
  }
  template <typename... Args>
  std::invoke_result_t<const Fn&, Args...> operator()(Args&&... args) const {
    return std::invoke(fn, std::forward<Args>(args)...);
  }

  Fn fn;
  bool erelong_borrows;
};

// `fn`, which counts as borrowing just if `borrows`: for a lambda that captures
// a pointer to a local, or for a wrapper, with Borrows() of what it wraps.
template <std::move_constructible Fn>
MarkedFunction<Fn> BorrowingIf(bool borrows, Fn fn) {
  return {std::move(fn), borrows};
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_BORROW_H_
