// The context that a pipeline runs under. A scope counts it as work, so the
// scope's cancellation lets it go, even if nobody is asking for an item.

#ifndef ERELONG_STREAMS_INTERNAL_HELD_CONTEXT_H_
#define ERELONG_STREAMS_INTERNAL_HELD_CONTEXT_H_

#include <memory>
#include <source_location>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "erelong/futures/context.h"

namespace erelong::streams_internal {

// Copies share one hold.
class HeldContext {
 public:
  using Stop = absl::AnyInvocable<void(absl::Status reason) &&>;

  HeldContext() = default;
  static HeldContext Current(std::source_location site);

  // Empty once the scope has been cancelled.
  SavedContext Get() const;

  // Calls `stop` when the scope is cancelled, or now if it has been.
  void OnCancel(Stop stop) const;

 private:
  struct State;
  struct Watch;

  std::shared_ptr<Watch> watch_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_HELD_CONTEXT_H_
