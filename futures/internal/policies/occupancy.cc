#include "erelong/futures/internal/policies/occupancy.h"

#include <utility>

#include "absl/status/status.h"

namespace erelong::internal {

Future<Opaque> Occupy(Permit&& permit, Job&& job) {
  return ObserveStatus(
      Async(std::move(job.executor), std::move(job.fn), job.site),
      [permit = std::move(permit)](const absl::Status&) mutable {
        const Permit released = std::move(permit);
      });
}

}  // namespace erelong::internal
