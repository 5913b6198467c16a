// Housekeeping that must happen although no further call may come. A chore has
// a thread only while it is pending, and needs no timer, which lies above this
// layer and whose threads user code can block.

#ifndef ERELONG_BASE_CHORE_H_
#define ERELONG_BASE_CHORE_H_

#include <string_view>

#include "erelong/base/platform.h"

namespace erelong::internal {

// Calls `chore` at `time`, and again at each time that it returns, until that
// is kNever. It does not hold up exit. False if its thread cannot start.
bool StartChore(std::string_view name, Nanos time, Nanos (*chore)());

}  // namespace erelong::internal

#endif  // ERELONG_BASE_CHORE_H_
