#include "erelong/base/block_pool.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <barrier>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <random>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "erelong/base/pages.h"
#include "gtest/gtest.h"

// The linker sends the calls of madvise here. It is as strict as a system with
// pages of 64 KiB.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" decltype(madvise) __real_madvise;
extern "C" int __wrap_madvise(void* start, size_t bytes, int advice) {
  EXPECT_EQ((reinterpret_cast<uintptr_t>(start) | bytes) % 65'536, 0);
  return __real_madvise(start, bytes, advice);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace erelong::internal {
namespace {

uintptr_t Address(const void* block) {
  return reinterpret_cast<uintptr_t>(block);
}

std::vector<void*> Allocate(size_t count, size_t bytes) {
  std::vector<void*> blocks(count);
  for (void*& block : blocks) block = AllocateBlock(bytes);
  return blocks;
}

void Free(std::span<void* const> blocks, size_t bytes) {
  for (void* block : blocks) DeallocateBlock(block, bytes);
}

TEST(BlockPool, EachSizeHasTheSmallestClassThatFits) {
  for (size_t bytes = 1; bytes <= kLargestBlock; ++bytes) {
    const size_t size_class = SizeClassOf(bytes);
    ASSERT_LT(size_class, kSizeClasses);
    ASSERT_GE(BlockBytes(size_class), bytes);
    ASSERT_TRUE(size_class == 0 || BlockBytes(size_class - 1) < bytes) << bytes;
  }
}

TEST(BlockPool, BlocksAreAlignedAndDoNotOverlap) {
  for (size_t bytes = 8; bytes <= kLargestBlock + 64; bytes += 8) {
    std::vector<void*> blocks = Allocate(3 * kSlabBytes / bytes, bytes);
    std::ranges::sort(blocks);
    uintptr_t end = 0;
    for (void* block : blocks) {
      ASSERT_EQ(Address(block) % (bytes % 16 == 0 ? 16 : 8), 0) << bytes;
      ASSERT_GE(Address(block), end) << bytes;
      end = Address(block) + bytes;
      std::memset(block, 0xff, bytes);
    }
    Free(blocks, bytes);
  }
}

TEST(BlockPool, AnOverAlignedObjectIsAligned) {
  struct alignas(256) Wide : Pooled {};
  std::unique_ptr<Wide> objects[8];
  for (auto& object : objects) {
    object = std::make_unique<Wide>();
    EXPECT_EQ(Address(object.get()) % 256, 0);
  }
}

TEST(BlockPool, ThreadsThatFreeEachOthersBlocksNeverShareOne) {
  constexpr size_t kThreads = 4;
  constexpr size_t kBytes = 48;
  std::vector<std::vector<void*>> held(kThreads);
  for (int round = 0; round < 20; ++round) {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (std::vector<void*>& blocks : held) {
      threads.emplace_back([&blocks] {
        blocks.resize(5000);
        for (void*& block : blocks) {
          if (block != nullptr) DeallocateBlock(block, kBytes);
          block = AllocateBlock(kBytes);
          *static_cast<uintptr_t*>(block) = Address(static_cast<void*>(&block));
        }
        for (void*& block : blocks) {
          ASSERT_EQ(*static_cast<uintptr_t*>(block),
                    Address(static_cast<void*>(&block)));
        }
        Free(std::span(blocks).subspan(2500), kBytes);
        blocks.resize(2500);
      });
    }
  }
  for (const std::vector<void*>& blocks : held) Free(blocks, kBytes);
}

class Residency : public testing::Test {
 protected:
  static constexpr size_t kBytes = 256;
  static constexpr size_t kBurstBytes = size_t{64} << 20;
  // The pool's reserve, and the slabs that one thread's cache may pin.
  static constexpr size_t kKeptBytes = size_t{9} << 20;

  void SetUp() override {
    if (!kPoolBlocks) GTEST_SKIP() << "the pool is off under sanitizers";
  }

  static std::set<char*> SlabsOf(const std::vector<void*>& blocks) {
    std::set<char*> slabs;
    for (void* block : blocks) {
      slabs.insert(static_cast<char*>(block) - Address(block) % kSlabBytes);
    }
    return slabs;
  }

  void Burst() {
    blocks_ = Allocate(kBurstBytes / kBytes, kBytes);
    slabs_ = SlabsOf(blocks_);
    EXPECT_GE(ResidentBytes(), kBurstBytes);
  }

  void Shuffle() { std::ranges::shuffle(blocks_, std::mt19937(1)); }

  // Of the slabs that the burst used, as the kernel tells it.
  size_t ResidentBytes() const {
    std::vector<unsigned char> pages(kSlabBytes / getpagesize());
    size_t resident = 0;
    for (char* slab : slabs_) {
      EXPECT_EQ(mincore(slab, kSlabBytes, pages.data()), 0);
      for (const unsigned char page : pages) resident += page & 1;
    }
    return resident * getpagesize();
  }

  size_t ResidentBytesWhenIdle() const {
    for (int look = 0; look < 2; ++look) ReleaseIdleSlabs();
    // The chore itself may be giving some of them back.
    while (ResidentBytes() > kKeptBytes && ChoreIsPending()) Pause();
    return ResidentBytes();
  }

  static bool ChoreIsPending() {
    return std::ranges::any_of(
        std::filesystem::directory_iterator("/proc/self/task"),
        [](const std::filesystem::path& task) {
          std::string name;
          std::ifstream(task / "comm") >> name;
          return name == "erelong-memory";
        });
  }

  // Between looks at the kernel's state, which has no event to wait for.
  static void Pause() {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }

  std::vector<void*> blocks_;
  std::set<char*> slabs_;
};

TEST_F(Residency, ReturnsWithNoFurtherCallAndThenNoThreadIsLeft) {
  Burst();
  Free(blocks_, kBytes);
  while (ResidentBytes() > kKeptBytes || ChoreIsPending()) Pause();
  EXPECT_LE(ResidentBytes(), kKeptBytes);
}

// 10,000 requests in flight, of 1.5 KB each, in blocks of several sizes.
class Waves : public Residency {
 protected:
  static constexpr size_t kSizes[] = {48, 96, 320, 1088};
  static constexpr int kWarmUps = 3;
  static constexpr int kWaves = kWarmUps + 20;

  void Rise() {
    for (size_t i = 0; i < wave_.size(); ++i) {
      wave_[i] = AllocateBlock(kSizes[i % 4]);
      std::memset(wave_[i], 0, kSizes[i % 4]);
    }
  }

  void Fall() {
    for (size_t i = 0; i < wave_.size(); ++i)
      DeallocateBlock(wave_[i], kSizes[i % 4]);
  }

  template <typename Wave>
  static void ExpectNoFaults(Wave wave) {
    const auto faults = [] {
      rusage usage = {};
      getrusage(RUSAGE_THREAD, &usage);
      return usage.ru_minflt;
    };
    for (int i = 0; i < kWarmUps; ++i) wave();
    const int64_t before = faults();
    for (int i = kWarmUps; i < kWaves; ++i) wave();
    // A wave has 3,800 pages. Slabs trade sizes, which may touch a few new
    // ones.
    EXPECT_LT(faults() - before, 200);
  }

  std::vector<void*> wave_ = std::vector<void*>(40'000);
};

TEST_F(Waves, ThatRecurTakeNoPageFaults) {
  ExpectNoFaults([&] {
    Rise();
    Fall();
  });
}

TEST_F(Waves, ThatAnotherThreadFreesTakeNoPageFaults) {
  std::barrier turn(2);
  const std::jthread consumer([&] {
    for (int i = 0; i < kWaves; ++i) {
      turn.arrive_and_wait();
      Fall();
      turn.arrive_and_wait();
    }
  });
  ExpectNoFaults([&] {
    Rise();
    turn.arrive_and_wait();
    turn.arrive_and_wait();
  });
}

TEST_F(Residency, ReturnsAfterABurst) {
  Burst();
  Free(blocks_, kBytes);
  EXPECT_LE(ResidentBytesWhenIdle(), kKeptBytes);
}

TEST_F(Residency, ReturnsAfterFreesInRandomOrder) {
  Burst();
  Shuffle();
  Free(blocks_, kBytes);
  EXPECT_LE(ResidentBytesWhenIdle(), kKeptBytes);
}

TEST_F(Residency, ReturnsWhenOneThreadAllocatesAndAnotherFrees) {
  Burst();
  Shuffle();
  std::jthread([&] {
    Free(blocks_, kBytes);
    EXPECT_LE(ResidentBytesWhenIdle(), kKeptBytes);
  }).join();
}

TEST_F(Residency, AThreadThatExitsGivesBackWhatItFreedUpToItsLastDestructor) {
  struct FreesAtExit {
    ~FreesAtExit() { Free(blocks, kBytes); }
    std::span<void* const> blocks;
  };
  Burst();
  // One block of each slab, which would pin it if it stayed in a cache.
  std::vector<void*> pins;
  std::set<uintptr_t> pinned;
  for (void* block : blocks_) {
    if (pinned.insert(Address(block) / kSlabBytes).second) {
      pins.push_back(block);
    } else {
      DeallocateBlock(block, kBytes);
    }
  }
  for (std::span<void* const> left = pins; !left.empty();) {
    const auto share = left.first(std::min<size_t>(32, left.size()));
    left = left.subspan(share.size());
    std::jthread([share] {
      thread_local FreesAtExit at_exit;
      at_exit.blocks = share.subspan(share.size() / 2);
      Free(share.first(share.size() / 2), kBytes);
    }).join();
  }
  EXPECT_LE(ResidentBytesWhenIdle(), kKeptBytes);
}

TEST_F(Residency, ASteadyFlowBetweenThreadsReusesItsSlabs) {
  for (int round = 0; round < 200; ++round) {
    const std::vector<void*> blocks = Allocate(1000, kBytes);
    slabs_.merge(SlabsOf(blocks));
    std::jthread([&] { Free(blocks, kBytes); }).join();
  }
  EXPECT_LE(slabs_.size() * kSlabBytes, kKeptBytes);
}

}  // namespace
}  // namespace erelong::internal
