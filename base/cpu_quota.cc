#include "erelong/base/cpu_quota.h"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace erelong::internal {
namespace {

enum class Version : bool { k1, k2 };

constexpr int kNoQuota = std::numeric_limits<int>::max();

bool NamesCpu(std::string_view list) {
  return absl::StrContains(absl::StrCat(",", list, ","), ",cpu,");
}

// The process's group. Each line is "id:controllers:group", and v2 names no
// controllers.
std::optional<std::string> OwnGroup(std::string_view root, Version version) {
  std::ifstream file(absl::StrCat(root, "/proc/self/cgroup"));
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string_view> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 &&
        (version == Version::k2 ? fields[1].empty() : NamesCpu(fields[1]))) {
      return std::string(fields[2]);
    }
  }
  return std::nullopt;
}

// A group with no quota has "max" under v2, and -1 under v1.
int QuotaOf(const std::string& directory, Version version) {
  int64_t quota = 0;
  int64_t period = 0;
  if (version == Version::k2) {
    std::ifstream(directory + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(directory + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(directory + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return kNoQuota;
  return static_cast<int>(
      std::min<int64_t>((quota - 1) / period + 1, kNoQuota));
}

std::string Unescape(std::string_view path) {
  return absl::StrReplaceAll(
      path,
      {{"\\040", " "}, {"\\011", "\t"}, {"\\012", "\n"}, {"\\134", "\\"}});
}

// `line` is "id parent device top-group directory ... - type source options".
int QuotaUnderMount(std::string_view root, std::string_view line) {
  const std::vector<std::string_view> fields = absl::StrSplit(line, ' ');
  const auto dash = std::ranges::find(fields, "-");
  if (dash - fields.begin() < 5 || fields.end() - dash < 4) return kNoQuota;
  const Version version = dash[1] == "cgroup2" ? Version::k2 : Version::k1;
  if (version == Version::k1 && (dash[1] != "cgroup" || !NamesCpu(dash[3]))) {
    return kNoQuota;
  }
  const std::optional<std::string> group = OwnGroup(root, version);
  if (!group) return kNoQuota;

  // A container's mount often shows only the subtree of its own group.
  const std::string top = Unescape(absl::StripSuffix(fields[3], "/"));
  std::string_view below = *group;
  if (!absl::ConsumePrefix(&below, top) ||
      (!below.empty() && below[0] != '/')) {
    return kNoQuota;
  }
  std::string directory = absl::StrCat(root, Unescape(fields[4]));
  int quota = QuotaOf(directory, version);
  for (const std::string_view name :
       absl::StrSplit(below, '/', absl::SkipEmpty())) {
    // The group lies outside the process's cgroup namespace.
    if (name == "..") return kNoQuota;
    absl::StrAppend(&directory, "/", name);
    quota = std::min(quota, QuotaOf(directory, version));
  }
  return quota;
}

}  // namespace

std::optional<int> CpuQuota(std::string_view root) {
  int quota = kNoQuota;
  std::ifstream mounts(absl::StrCat(root, "/proc/self/mountinfo"));
  for (std::string line; std::getline(mounts, line);) {
    quota = std::min(quota, QuotaUnderMount(root, line));
  }
  return quota == kNoQuota ? std::nullopt : std::optional(quota);
}

}  // namespace erelong::internal
