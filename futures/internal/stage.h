// A stage: a link that turns the outcome before it into its own.

#ifndef ERELONG_FUTURES_INTERNAL_STAGE_H_
#define ERELONG_FUTURES_INTERNAL_STAGE_H_

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include "erelong/base/context.h"
#include "erelong/futures/internal/any_future.h"
#include "erelong/futures/internal/link.h"
#include "erelong/futures/internal/source.h"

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

 protected:
  // Makes the outcome of `inner` this stage's. Returns as Run() does.
  Continuation* Flatten(Flow& flow, Chain inner) noexcept;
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
  Stage(std::in_place_t, Fn&& fn)
      : body_(std::in_place, std::forward<Fn>(fn)) {}

  Continuation* Run(Flow& flow) noexcept override {
    if (Triggers(kTrigger, flow)) {
      const auto produced = body_.value(flow.outcome);
      if constexpr (std::is_same_v<decltype(produced), const Chain>) {
        return Flatten(flow, produced);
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

 private:
  [[no_unique_address]] ShortLived<Body> body_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_STAGE_H_
