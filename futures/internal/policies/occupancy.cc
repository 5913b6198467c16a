#include "erelong/futures/internal/policies/occupancy.h"

#include <utility>

#include "erelong/futures/call.h"

namespace erelong::internal {

Future<Opaque> Occupy(Permit&& permit, Job&& job) {
  return KeepUntilEnded(std::move(permit), [job = std::move(job)]() mutable {
    return Async(std::move(job.executor), std::move(job.fn), job.site);
  });
}

}  // namespace erelong::internal
