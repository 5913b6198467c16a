// A generator is a coroutine of a Future<void>, whose co_yield is a Try().

#ifndef ERELONG_STREAMS_INTERNAL_GENERATOR_PROMISE_H_
#define ERELONG_STREAMS_INTERNAL_GENERATOR_PROMISE_H_

#include <coroutine>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include "erelong/futures/borrow.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/internal/request/coroutine_promise.h"
#include "erelong/streams/internal/generator/handoff.h"
#include "erelong/streams/stream.h"

namespace erelong::streams_internal {

template <typename T, typename... Declared>
class GeneratorPromise final : public internal::PromiseOf<void> {
  static_assert(internal::kCompilerFitsCoroutines<T>,
                "erelong: g++ 12 miscompiles coroutines: write a generator "
                "with clang 19, or g++ 13 or later");

 public:
  template <typename... Given>
  // NOLINTNEXTLINE(google-explicit-constructor): the compiler calls it.
  GeneratorPromise(const Given&... given)
      : may_borrow_((std::is_reference_v<Declared> || ...) ||
                    (Borrows(given) || ...)) {
    if constexpr (sizeof...(Declared) != 0) Inspect<Declared...>(given...);
  }

  Stream<T> get_return_object(
      std::source_location site = std::source_location::current()) {
    Future<void> body = internal::Access::Wrap<void>(Start(
        std::coroutine_handle<GeneratorPromise>::from_promise(*this), site));
    return StreamAccess::Make<T>(
        std::make_unique<GeneratorNode<T>>(handoff_, std::move(body)),
        {.borrows = may_borrow_});
  }

  auto initial_suspend(
      std::source_location site = std::source_location::current()) {
    return Try(handoff_->Park(), site);
  }

  auto yield_value(
      T item, std::source_location site = std::source_location::current()) {
    return Try(handoff_->Yield(std::move(item)), site);
  }

 private:
  const bool may_borrow_;
  const std::shared_ptr<Handoff<T>> handoff_ = std::make_shared<Handoff<T>>();
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_GENERATOR_PROMISE_H_
