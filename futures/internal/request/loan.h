#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_LOAN_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_LOAN_H_

#include <source_location>

#include "absl/functional/function_ref.h"
#include "erelong/futures/internal/chain/chain.h"

namespace erelong::internal {

// `work`, which borrows from the calling coroutine until it completes. With
// `patient`, a timeout around it cancels it and then takes its answer: for work
// that answers at once, and may have taken something by then.
Chain AsBorrower(Chain work, std::source_location site, bool patient = false);

// Calls `start`, for work whose borrowers a coroutine could not tell that it
// has given up on: they are shielded or detached. If there are any, the chain
// that this returns stands for them.
Chain StandInForBorrowers(absl::FunctionRef<Chain()> start,
                          std::source_location site);

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_LOAN_H_
