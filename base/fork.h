// A child of fork() has none of its parent's threads. Whatever owns threads
// notes the generation that started them, and refuses work in any other.

#ifndef ERELONG_BASE_FORK_H_
#define ERELONG_BASE_FORK_H_

#include <cstdint>

#include "absl/status/status.h"

namespace erelong::internal {

// Never zero. It changes only in a new child, which has just one thread.
extern constinit uint32_t fork_generation;

// Returns fork_generation, and makes sure that a child's will differ.
uint32_t WatchForFork();

absl::Status ForkedError();

}  // namespace erelong::internal

#endif  // ERELONG_BASE_FORK_H_
