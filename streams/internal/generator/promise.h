// A generator is a coroutine of a Future<void>, with a co_yield added.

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
#include "erelong/futures/internal/request/frame_takeover.h"
#include "erelong/streams/internal/generator/generator_node.h"
#include "erelong/streams/stream.h"

namespace erelong::streams_internal {

template <typename T, typename... Declared>
class GeneratorPromise final : public internal::PromiseOf<void> {
 public:
  template <typename... Given>
  // NOLINTNEXTLINE(google-explicit-constructor): the compiler calls it.
  GeneratorPromise(const Given&... given)
      : parameters(given...),
        may_borrow_((std::is_reference_v<Declared> || ...) ||
                    (Borrows(given) || ...)) {
    if constexpr (sizeof...(Declared) != 0) Inspect<Declared...>(given...);
  }

  Stream<T> get_return_object(
      std::source_location site = std::source_location::current()) {
    Future<void> body = internal::Access::Wrap<void>(Start(
        std::coroutine_handle<GeneratorPromise>::from_promise(*this), site));
    auto node =
        std::make_unique<GeneratorNode<T>>(coroutine(), std::move(body));
    node_ = node.get();
    site_ = site;
    return StreamAccess::Make<T>(std::move(node),
                                 {.borrows = may_borrow_, .site = site});
  }

  // A generator starts lazily, unlike the coroutine of a future.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  auto initial_suspend() { return Unstarted(); }

  [[gnu::always_inline]] auto yield_value(
      T item, std::source_location site = std::source_location::current()) {
    return Yielded{node_->Yield(std::move(item)), site};
  }

  const internal::FrameParameters<Declared...> parameters;

 private:
  struct Unstarted : std::suspend_always {
    void await_suspend(std::coroutine_handle<GeneratorPromise> frame) noexcept {
      internal::TakeFrameOver(frame, this);
      frame.promise().node_->Suspended(frame.promise().site_);
    }
  };

  struct Yielded {
    bool await_ready() const noexcept { return goes_on; }
    void await_suspend(
        std::coroutine_handle<GeneratorPromise> frame) const noexcept {
      frame.promise().node_->Suspended(site);
    }
    void await_resume() const noexcept {}

    bool goes_on;
    std::source_location site;
  };

  const bool may_borrow_;
  GeneratorNode<T>* node_ = nullptr;
  std::source_location site_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_GENERATOR_PROMISE_H_
