#include "erelong/base/block_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <random>
#include <set>
#include <span>
#include <thread>
#include <vector>

#include "erelong/base/slabs.h"
#include "gtest/gtest.h"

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
  static constexpr size_t kKeptBytes = size_t{8} << 20;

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

  std::vector<void*> blocks_;
  std::set<char*> slabs_;
};

TEST_F(Residency, ReturnsAfterABurst) {
  Burst();
  Free(blocks_, kBytes);
  EXPECT_LE(ResidentBytes(), kKeptBytes);
}

TEST_F(Residency, ReturnsAfterFreesInRandomOrder) {
  Burst();
  Shuffle();
  Free(blocks_, kBytes);
  EXPECT_LE(ResidentBytes(), kKeptBytes);
}

TEST_F(Residency, ReturnsWhenOneThreadAllocatesAndAnotherFrees) {
  Burst();
  Shuffle();
  std::jthread([&] {
    Free(blocks_, kBytes);
    EXPECT_LE(ResidentBytes(), kKeptBytes);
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
  EXPECT_LE(ResidentBytes(), kKeptBytes);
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
