#ifndef ERELONG_FUTURES_INTERNAL_COMBINING_ARRIVAL_ORDER_H_
#define ERELONG_FUTURES_INTERNAL_COMBINING_ARRIVAL_ORDER_H_

#include <vector>

#include "erelong/futures/internal/chain/any_future.h"

namespace erelong::internal {

// Behind InCompletionOrder(): the nth input to finish completes the nth output.
std::vector<AnyFuture> SortByArrival(std::vector<AnyFuture> inputs);

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_COMBINING_ARRIVAL_ORDER_H_
