// The two links between a chain's cancellation and a std::stop_source.

#ifndef ERELONG_FUTURES_INTERNAL_INTEROP_STOP_LINKS_H_
#define ERELONG_FUTURES_INTERNAL_INTEROP_STOP_LINKS_H_

#include <memory>
#include <stop_token>

#include "absl/status/status.h"
#include "erelong/futures/internal/chain/chain.h"

namespace erelong::internal {

// While it lives, a stop cancels `chain`, which is not immediate. It is the
// function of a stage, so that it dies when the chain completes. Its destructor
// never waits for a cancel hook.
class StopListener {
 public:
  StopListener(Chain chain, const std::stop_token& token, absl::Status reason);

  void operator()(const absl::Status& /*result*/) const {}

 private:
  struct State;

  std::shared_ptr<State> state_;
};

// A chain that has succeeded. Cancelling the stages that are added to it
// requests a stop.
Chain StoppingChain(std::stop_source stop);

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_INTEROP_STOP_LINKS_H_
