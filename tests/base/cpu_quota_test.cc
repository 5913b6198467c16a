#include "erelong/base/cpu_quota.h"

#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

#include "gtest/gtest.h"

namespace erelong::internal {
namespace {

// A made-up /proc and /sys, under a directory of the test's own.
class CpuQuotaTest : public testing::Test {
 protected:
  ~CpuQuotaTest() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, const std::string& text) const {
    const std::filesystem::path file = root_ + path;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text << "\n";
  }

  void UseV2(const std::string& group) const {
    Write("/proc/self/cgroup", "0::" + group);
    Write("/proc/self/mountinfo",
          "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
          "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw");
  }

  const std::string root_ = testing::TempDir() + "/cpu_quota";
};

TEST_F(CpuQuotaTest, V2IsRoundedUpToWholeCores) {
  UseV2("/");
  Write("/sys/fs/cgroup/cpu.max", "200000 100000");
  EXPECT_EQ(CpuQuota(root_), 2);
  Write("/sys/fs/cgroup/cpu.max", "250000 100000");
  EXPECT_EQ(CpuQuota(root_), 3);
  Write("/sys/fs/cgroup/cpu.max", "1000 100000");
  EXPECT_EQ(CpuQuota(root_), 1);
}

TEST_F(CpuQuotaTest, TheTightestAncestorCounts) {
  UseV2("/pods/pod:1/app");
  Write("/sys/fs/cgroup/pods/cpu.max", "800000 100000");
  Write("/sys/fs/cgroup/pods/pod:1/cpu.max", "400000 100000");
  Write("/sys/fs/cgroup/pods/pod:1/app/cpu.max", "max 100000");
  EXPECT_EQ(CpuQuota(root_), 4);
}

TEST_F(CpuQuotaTest, V1IsFoundUnderAMountOfTheContainersOwnGroup) {
  Write("/proc/self/cgroup",
        "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n0::/");
  Write("/proc/self/mountinfo",
        "31 30 0:27 /other /cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 30 0:28 /docker/ab /wrong rw - cgroup cgroup rw,cpu,cpuacct\n"
        "33 30 0:28 /docker/abc /my\\040cpu rw - cgroup cgroup rw,cpu,cpuacct");
  for (const std::string mount : {"/cpuset", "/wrong", "/my cpu"}) {
    Write(mount + "/cpu.cfs_period_us", "50000");
    Write(mount + "/cpu.cfs_quota_us", mount == "/my cpu" ? "100000" : "1000");
  }
  EXPECT_EQ(CpuQuota(root_), 2);
  Write("/my cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(CpuQuota(root_), std::nullopt);
}

TEST_F(CpuQuotaTest, WhatIsMissingOrMalformedIsNoQuota) {
  EXPECT_EQ(CpuQuota(root_), std::nullopt);
  UseV2("/");
  for (const char* text : {"max 100000", "", "100000", "100000 0", "x y"}) {
    Write("/sys/fs/cgroup/cpu.max", text);
    EXPECT_EQ(CpuQuota(root_), std::nullopt) << text;
  }
  Write("/sys/fs/cgroup/cpu.max", "100000 100000");
  UseV2("/../outside");
  EXPECT_EQ(CpuQuota(root_), std::nullopt);
  Write("/proc/self/mountinfo", "- cgroup2\n1 2 3 4 5 -");
  EXPECT_EQ(CpuQuota(root_), std::nullopt);
}

}  // namespace
}  // namespace erelong::internal
