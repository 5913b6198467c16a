// A request's context: the values, deadline and scope that follow its work
// across threads.
//
//   inline constexpr erelong::ContextKey<std::string> kRequestId;
//
//   erelong::NewRequest()
//       .In(requests)
//       .With(kRequestId, "r-17")
//       .Within(absl::Seconds(1))
//       .Run([&] { return Serve(request); })
//       .Detach();
//
// A stage sees the context of the code that attached it, and a coroutine that
// of its caller, never that of whoever completes it. Values are immutable, and
// live as long as any work that can see them.

#ifndef ERELONG_FUTURES_CONTEXT_H_
#define ERELONG_FUTURES_CONTEXT_H_

#include <concepts>
#include <memory>
#include <source_location>
#include <tuple>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/context.h"
#include "erelong/executors/internal/trampoline.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/request/borrows.h"
#include "erelong/futures/internal/request/call.h"
#include "erelong/futures/internal/request/deadline_request.h"
#include "erelong/futures/internal/request/request.h"
#include "erelong/futures/internal/request/roster.h"
#include "erelong/futures/scope.h"
#include "erelong/timers/deadline.h"

namespace erelong {

// Names a value. Its address is its identity, so define it once, with static
// storage: in a header, as `inline constexpr`.
template <std::destructible T>
class ContextKey {
 public:
  constexpr ContextKey() = default;
  ContextKey(const ContextKey&) = delete;
  ContextKey& operator=(const ContextKey&) = delete;

  // The innermost value, or null. Valid until the running stage returns, or the
  // running coroutine ends.
  const T* Get() const {
    const internal::Request* request = internal::CurrentRequest();
    return request != nullptr ? static_cast<const T*>(request->Find(this))
                              : nullptr;
  }
};

// Calls `fn`. It, and all the work that it starts, see `value` under `key`.
template <typename T, typename From = T, Nullary Fn>
  requires std::constructible_from<T, From>
FutureOf<Fn> WithValue(
    const ContextKey<T>& key, From&& value, Fn&& fn,
    std::source_location site = std::source_location::current()) {
  return internal::MakeCall<internal::Request, internal::ValuePart<T>>(
      {.site = site}, {}, std::forward<Fn>(fn),
      std::pair<const void*, From&&>(&key, std::forward<From>(value)));
}

// Calls `fn` with no context, for work that belongs to no request. Detached, it
// is free of the caller altogether. Otherwise cancelling its future cancels it.
template <Nullary Fn>
FutureOf<Fn> WithoutContext(
    Fn&& fn, std::source_location site = std::source_location::current()) {
  // Only through a function that borrows can the work reach the caller's
  // locals.
  const internal::Frame* caller = internal::CurrentFrame();
  internal::Frame frame = caller != nullptr ? *caller : internal::Frame();
  if (frame.lender != nullptr && !internal::MayBorrow(fn))
    frame.lender = nullptr;
  const internal::ScopedContext scoped(&frame);
  return internal::MakeCall(
      {.parent = nullptr,
       .relation = internal::Request::Relation::kIndependent,
       .site = site},
      {}, std::forward<Fn>(fn));
}

// Why the result of the running stage or coroutine is no longer wanted, or OK.
// Any function may ask, such as one that computes for a long time.
inline absl::Status CurrentCancelReason() {
  return internal::CurrentCancelReason();
}

// Scope::Run(), WithValue() and WithDeadline() in one call, and one allocation.
template <typename... Value>
class [[nodiscard("it does nothing without Run()")]] RequestBuilder {
 public:
  RequestBuilder In(Scope& scope) && {
    scope_ = &scope;
    return std::move(*this);
  }

  // A duration counts from Run().
  RequestBuilder Within(TimeLimit limit) && {
    limit_ = limit;
    return std::move(*this);
  }

  // Of two values for one key, the later counts.
  template <std::move_constructible T, typename From = T>
    requires std::constructible_from<T, From>
  RequestBuilder<T, Value...> With(const ContextKey<T>& key, From&& value) && {
    std::tuple<std::pair<const void*, T>> first(
        std::pair<const void*, T>(&key, std::forward<From>(value)));
    return {scope_, limit_,
            std::tuple_cat(std::move(first), std::move(values_))};
  }

  template <Nullary Fn>
  FutureOf<Fn> Run(
      Fn&& fn, std::source_location site = std::source_location::current()) && {
    return std::apply(
        [&](auto&... values) {
          return internal::MakeCall<internal::DeadlineRequest,
                                    internal::ScopePart,
                                    internal::ValuePart<Value>...>(
              {.site = site}, {limit_, site}, std::forward<Fn>(fn), scope_,
              std::move(values)...);
        },
        values_);
  }

 private:
  template <typename... Other>
  friend class RequestBuilder;
  friend RequestBuilder<> NewRequest();

  using Values = std::tuple<std::pair<const void*, Value>...>;

  RequestBuilder(Scope* scope, TimeLimit limit, Values values)
      : scope_(scope), limit_(limit), values_(std::move(values)) {}

  Scope* scope_;
  TimeLimit limit_;
  Values values_;
};

// What the builder leaves unset is inherited from the caller.
inline RequestBuilder<> NewRequest() {
  return {nullptr, Deadline::Never(), {}};
}

// A context kept for later, to carry it through a callback or a queue that
// knows nothing of futures. It has the values, deadline, scope and timer, and
// that scope counts it as work. Its const methods are thread-safe.
class SavedContext {
 public:
  // The empty context. Its Run() is WithoutContext().
  SavedContext() = default;

  static SavedContext Current(
      std::source_location site = std::source_location::current()) {
    SavedContext saved;
    if (internal::Request* request = internal::CurrentRequest()) {
      saved.hold_ = std::make_shared<internal::Member>();
      saved.hold_->Describe(internal::Role::kSavedContext);
      saved.hold_->Enlist(*request, nullptr, internal::Member::kProducer, site);
    }
    return saved;
  }

  // Calls `fn` under this context in place of the caller's.
  template <Nullary Fn>
  FutureOf<Fn> Run(Fn&& fn, std::source_location site =
                                std::source_location::current()) const {
    return internal::MakeCall(
        {.parent = request(),
         .relation = internal::Request::Relation::kIndependent,
         .site = site},
        {}, std::forward<Fn>(fn));
  }

  // Run() with no future and no allocation, as one more level of inline work.
  // False, without a call, where Inline() would put that off.
  template <std::invocable Fn>
    requires std::is_void_v<std::invoke_result_t<Fn>>
  [[nodiscard]] bool TryCall(Fn&& fn) const {
    if (internal::StackIsDeep()) return false;
    const internal::InlineFrame nested;
    internal::Frame frame;
    internal::Request::Install(request(), frame);
    const internal::ScopedContext scoped(&frame);
    std::forward<Fn>(fn)();
    return true;
  }

 private:
  internal::Request* request() const {
    return hold_ ? static_cast<internal::Request*>(hold_->roster()) : nullptr;
  }

  std::shared_ptr<internal::Member> hold_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_CONTEXT_H_
