// Races a chain against the current timer. `work` may be empty, and then only
// the timer runs.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_TIMEOUT_SOURCE_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_TIMEOUT_SOURCE_H_

#include <source_location>

#include "erelong/futures/internal/chain/chain.h"
#include "erelong/futures/internal/chain/outcome.h"
#include "erelong/timers/deadline.h"

namespace erelong::internal {

Chain StartTimeout(Chain work, TimeLimit limit, std::source_location site);

Chain StartTimeoutOr(Chain work, TimeLimit limit, Outcome fallback,
                     std::source_location site);

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_TIMEOUT_SOURCE_H_
