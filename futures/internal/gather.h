// The one engine behind All, AllSettled, Race, Any and FirstN: wait for a
// quorum of inputs, or until it is out of reach, and cancel the rest.

#ifndef ERELONG_FUTURES_INTERNAL_GATHER_H_
#define ERELONG_FUTURES_INTERNAL_GATHER_H_

#include <cstddef>
#include <span>
#include <vector>

#include "erelong/futures/internal/any_future.h"
#include "erelong/futures/internal/outcome.h"

namespace erelong::internal {

struct Quorum {
  // How many inputs must count. At most the number of inputs.
  size_t size;
  // Otherwise the failure that puts the quorum out of reach is the result.
  bool accepts_failures;
  // Otherwise `assemble` gets the outcomes in order of arrival.
  bool in_input_order;
  // Builds the result from the outcomes that counted. It may throw, so it
  // replaces each one that it takes with Outcome().
  Outcome (*assemble)(std::span<Outcome> counted);
};

Chain Gather(std::vector<AnyFuture> inputs, const Quorum& quorum);

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_GATHER_H_
