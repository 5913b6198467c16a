// Behind Scope::DumpWaiting(): builds stacks from what the rosters list anyway.
//
// It copies the members of one run, a few at a time, and then links the copies.
// It follows no pointer from one piece of work to another, since either may end
// at any moment: sources' addresses serve only as the names of their chains.

#ifndef ERELONG_FUTURES_INTERNAL_REQUEST_WAITING_H_
#define ERELONG_FUTURES_INTERNAL_REQUEST_WAITING_H_

#include <cstdint>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "absl/hash/hash.h"
#include "erelong/futures/internal/request/async_stack.h"
#include "erelong/futures/internal/request/roster.h"

namespace erelong::internal {

class WaitingStacks {
 public:
  // Adds the work of a scope's shard, which the caller keeps alive.
  void AddRuns(Roster& shard);

  std::string ToString() const;

 private:
  using Stack = std::vector<StackFrame>;

  // A request is listed by each that it inherits from. These are held, so
  // that no new request takes the address of one.
  std::unordered_set<SourceRef> seen_;
  std::unordered_map<Stack, int64_t, absl::Hash<Stack>> counts_;
};

}  // namespace erelong::internal

#endif  // ERELONG_FUTURES_INTERNAL_REQUEST_WAITING_H_
