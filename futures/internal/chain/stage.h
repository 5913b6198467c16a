// A stage: a link that turns the outcome before it into its own.

#ifndef ERELONG_FUTURES_INTERNAL_CHAIN_STAGE_H_
#define ERELONG_FUTURES_INTERNAL_CHAIN_STAGE_H_

#include <cstdint>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include "erelong/futures/internal/chain/chain.h"
#include "erelong/futures/internal/chain/frame.h"
#include "erelong/futures/internal/chain/kept_functions.h"
#include "erelong/futures/internal/chain/link.h"
#include "erelong/futures/internal/chain/site.h"
#include "erelong/futures/internal/chain/source.h"

namespace erelong::internal {

// When a stage's function is called.
enum class Trigger : uint8_t {
  kStart,    // Async: unless cancelled or past the deadline.
  kValue,    // Then: on success, unless cancelled.
  kFailure,  // Recover: on failure, unless cancelled.
  kAlways,
};

void YieldCancelReason(Flow& flow) noexcept;

// False if the stage is skipped. `flow` then holds what it yields.
inline bool Triggers(Trigger trigger, Flow& flow) noexcept {
  if (trigger == Trigger::kAlways) return true;
  if (flow.outcome.ok() == (trigger == Trigger::kFailure)) return false;
  if (flow.source->cancelled()) [[unlikely]] {
    YieldCancelReason(flow);
    return false;
  }
  if (trigger == Trigger::kStart) {
    if (absl::Status late = CheckDeadline(); !late.ok()) {
      flow.outcome = Outcome::Error(std::move(late));
      return false;
    }
  }
  return true;
}

class AnyStage : public StageLink {
 public:
  // Destroys the function, and publishes `flow`'s outcome. If that finds a
  // continuation, frees the stage and returns the continuation.
  virtual Continuation* Finish(const Flow& flow) noexcept = 0;

  // Destroys the function and frees the stage, which nothing waits for.
  virtual void Dismiss() noexcept = 0;

  Continuation* Waiter(Nanos& /*deadline*/) noexcept final { return next(); }

 protected:
  // Makes the outcome of `inner` this stage's. Returns as Run() does.
  Continuation* Flatten(Flow& flow, Chain inner, FunctionId id) noexcept;
};

// Holds a T that is destroyed before its holder.
template <typename T, bool = std::is_trivially_destructible_v<T>>
struct ShortLived {
  template <typename From>
  ShortLived(std::in_place_t, From&& from) : value{std::forward<From>(from)} {}
  ~ShortLived() {}  // NOLINT(modernize-use-equals-default): it has a union.

  void Destroy() { std::destroy_at(&value); }

  union {
    T value;
  };
};

// Outside a union, an empty function takes no room.
template <typename T>
struct ShortLived<T, true> {
  template <typename From>
  ShortLived(std::in_place_t, From&& from) : value{std::forward<From>(from)} {}

  void Destroy() {}

  [[no_unique_address]] T value;
};

// `Body` takes an outcome, and returns an Outcome or a Chain. It never throws.
template <Trigger kTrigger, typename Body>
class Stage final : public AnyStage {
 public:
  template <typename Fn>
  Stage(Fn&& fn, std::source_location site)
      : body_(std::in_place, std::forward<Fn>(fn)) {
    if constexpr (kFlattens) {
      body_.value.site = site;
    } else {
      site_of<std::decay_t<Fn>>.Note(site);
    }
  }

  Continuation* Run(Flow& flow) noexcept override {
    if (Triggers(kTrigger, flow)) {
      const auto produced = body_.value(flow.outcome);
      if constexpr (kFlattens) {
        return Flatten(flow, produced, FunctionId::Of<Body>(body_.value.site));
      } else {
        flow.outcome = produced;
      }
    }
    return Finish(flow);
  }

  Continuation* Finish(const Flow& flow) noexcept override {
    body_.Destroy();
    Continuation* next = Publish(flow.outcome);
    if (next != nullptr) delete this;
    return next;
  }

  void Dismiss() noexcept override {
    body_.Destroy();
    delete this;
  }

 private:
  static constexpr bool kFlattens =
      std::is_same_v<std::invoke_result_t<Body&, Outcome>, Chain>;

  [[no_unique_address]] ShortLived<Body> body_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_CHAIN_STAGE_H_
