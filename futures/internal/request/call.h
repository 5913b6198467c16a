// Calls a function as a request: one allocation holds the Request, the function
// and the *parts* that it adds. A part is built in place from one argument, and
// has
//
//   Binding binding() const;       // With a null key if it adds nothing.
//   absl::Status Apply(Request&);  // An error is the result of the call.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_CALL_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_CALL_H_

#include <array>
#include <cstddef>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/context.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/request/borrows.h"
#include "erelong/futures/internal/request/request.h"

namespace erelong::internal {

// The first part is destroyed last.
template <typename... Part>
struct Parts {
  explicit Parts(std::in_place_t) {}
  void ForEach(auto&& /*visit*/) {}
};

template <typename First, typename... Rest>
struct Parts<First, Rest...> {
  template <typename Given, typename... Others>
  Parts(std::in_place_t, Given&& given, Others&&... others)
      : first(std::forward<Given>(given)),
        rest(std::in_place, std::forward<Others>(others)...) {}

  void ForEach(auto&& visit) {
    visit(first);
    rest.ForEach(visit);
  }

  First first;
  [[no_unique_address]] Parts<Rest...> rest;
};

template <typename T>
struct ValuePart {
  template <typename From>
  explicit ValuePart(std::pair<const void*, From>&& given)
      : key(given.first), value(std::forward<From>(given.second)) {}

  Binding binding() const { return {key, &value}; }
  absl::Status Apply(Request& /*request*/) const { return absl::OkStatus(); }

  const void* const key;
  const T value;
};

template <typename Part>
inline constexpr bool kIsValuePart = false;
template <typename T>
inline constexpr bool kIsValuePart<ValuePart<T>> = true;

struct CallOptions {
  Request* parent = CurrentRequest();
  Request::Relation relation = Request::Relation::kChild;
  const Executor* home = nullptr;
  std::source_location site = {};
};

[[gnu::always_inline]] inline Frame FrameOfCall(Request* request,
                                                const CallOptions& options) {
  Frame frame;
  Request::Install(request, frame);
  frame.site = options.site;
  frame.shielded = options.relation != Request::Relation::kChild;
  if (const Frame* caller = frame.caller = CurrentFrame()) {
    frame.lender = caller->lender;
    frame.home = caller->home;
    frame.spared =
        caller->spared || options.relation == Request::Relation::kShielded;
  }
  if (options.home != nullptr) frame.home = options.home;
  return frame;
}

template <std::derived_from<Request> Base, typename Fn, typename... Part>
class Call final : public Base {
 public:
  template <typename From, typename... Given>
  Call(const typename Base::Options& options, From&& fn, Given&&... given)
      : Base(options),
        parts_(std::in_place, std::in_place, std::forward<Given>(given)...),
        body_(std::in_place, std::forward<From>(fn)) {}

  Future<ValueOf<FutureOf<Fn>>> Make(const CallOptions& options) {
    this->call_.site = options.site;
    this->call_.Describe(Role::kCall);
    this->call_.progress.set(Progress::kRunning);
    size_t count = 0;
    const auto bind = [&](Binding binding) {
      if (binding.key != nullptr) bindings_[count++] = binding;
    };
    bind({Base::OwnKey(options.parent, options.relation), nullptr});
    parts_->ForEach([&](const auto& part) { bind(part.binding()); });
    Request* const request = this->Inherit(options.parent, options.relation,
                                           {bindings_.data(), count});
    absl::Status status;
    parts_->ForEach([&](auto& part) { status.Update(part.Apply(*this)); });
    Frame frame = FrameOfCall(request, options);
    Base::Prepare(frame);
    frame.sees_locals = frame.lender != nullptr && MayBorrow(body_.value.fn);
    const Chain work =
        status.ok() ? Invoke(frame) : Chain::Failed(std::move(status));
    this->call_.progress.set(Progress::kWaiting);
    if constexpr (kNeedsNoLink) {
      return Access::Wrap<T>(this->StartUnlinked(work));
    } else {
      return Access::Wrap<T>(Base::Start(work));
    }
  }

 private:
  using T = ValueOf<FutureOf<Fn>>;
  using Body = BodyOf<T, ValueArgument<void>, Fn>;

  static constexpr bool kNeedsNoLink =
      std::is_same_v<Base, Request> && sizeof...(Part) == 1 &&
      (kIsValuePart<Part> && ...) && std::is_trivially_destructible_v<Fn>;

  Chain Invoke(const Frame& frame) {
    const ScopedContext scoped(&frame);
    if constexpr (IsFuture<std::invoke_result_t<Fn>>) {
      return body_.value(Outcome());
    } else {
      return Chain::Ready(body_.value(Outcome()));
    }
  }

  void DestroyFunction() noexcept override { body_.Destroy(); }
  void DestroyValues() noexcept override { parts_.reset(); }
  FunctionId function_id() const override {
    return FunctionId::Of<Fn>(this->call_site());
  }

  std::array<Binding, sizeof...(Part) + 1> bindings_;
  std::optional<Parts<Part...>> parts_;
  // Last, so that it is not left behind if building another member throws.
  ShortLived<Body> body_;
};

template <typename Base = Request, typename... Part, typename Fn,
          typename... Given>
FutureOf<Fn> MakeCall(const CallOptions& options,
                      const typename Base::Options& base, Fn&& fn,
                      Given&&... given) {
  return (new Call<Base, std::decay_t<Fn>, Part...>(
              base, std::forward<Fn>(fn), std::forward<Given>(given)...))
      ->Make(options);
}

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_CALL_H_
