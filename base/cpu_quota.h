// How much processor time the process's control groups allow it.

#ifndef ERELONG_BASE_CPU_QUOTA_H_
#define ERELONG_BASE_CPU_QUOTA_H_

#include <optional>
#include <string_view>

namespace erelong::internal {

// The tightest quota of the process's cgroup and of the ancestors that it can
// see, under v1 or v2, rounded up to whole cores. Empty if there is none, or it
// cannot be read. Each path is looked up under `root`.
std::optional<int> CpuQuota(std::string_view root = "");

}  // namespace erelong::internal

#endif  // ERELONG_BASE_CPU_QUOTA_H_
