// The one engine behind All, AllSettled, Race, Any and FirstN: wait for a
// quorum of inputs, or until it is out of reach, and cancel the rest.

#ifndef ERELONG_FUTURES_INTERNAL_COMBINING_GATHER_H_
#define ERELONG_FUTURES_INTERNAL_COMBINING_GATHER_H_

#include <cstddef>
#include <span>

#include "erelong/futures/internal/chain/any_future.h"
#include "erelong/futures/internal/chain/outcome.h"

namespace erelong::internal {

struct Quorum {
  // How many inputs must count. At most the number of inputs.
  size_t size;
  // Otherwise the failure that puts the quorum out of reach is the result.
  bool accepts_failures;
  // A join: it needs every input, `assemble` gets their outcomes in input
  // order, and a coroutine waits for what it cancels. Otherwise they come in
  // order of arrival, and the losers are abandoned.
  bool joins;
  // Builds the result from all the outcomes that counted. It may throw, so it
  // replaces each one that it takes with Outcome(). Null if the one outcome is
  // the result.
  Outcome (*assemble)(std::span<Outcome> counted);
};

// Consumes the inputs.
Chain Gather(std::span<AnyFuture> inputs, const Quorum& quorum);

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_COMBINING_GATHER_H_
