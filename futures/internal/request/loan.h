#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_LOAN_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_LOAN_H_

#include <source_location>

#include "erelong/futures/internal/chain/chain.h"

namespace erelong::internal {

// `work`, which borrows from the calling coroutine until it completes. With
// `patient`, a timeout around it cancels it and then takes its answer: for work
// that answers at once, and may have taken something by then.
Chain AsBorrower(Chain work, std::source_location site, bool patient = false);

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_LOAN_H_
