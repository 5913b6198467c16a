#include "tests/explore/engine/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <ranges>

#include "absl/log/absl_check.h"

namespace erelong::explore {
namespace {

// A region is a guard, a stack and a heap, in that order.
constexpr size_t kGuardBytes = size_t{64} << 10;
constexpr size_t kStackBytes = size_t{256} << 10;

char* MapRegions() {
  void* base = mmap(nullptr, Arena::kBytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ABSL_CHECK(base != MAP_FAILED);
  for (size_t at = 0; at < Arena::kBytes; at += Arena::kRegionBytes) {
    mprotect(static_cast<char*>(base) + at, kGuardBytes, PROT_NONE);
  }
  return static_cast<char*>(base);
}

}  // namespace

char* const Arena::base_ = MapRegions();

std::span<char> Arena::StackOf(int thread) {
  return {base_ + thread * kRegionBytes + kGuardBytes, kStackBytes};
}

void* Arena::Allocate(int thread, size_t bytes, size_t alignment,
                      const void* caller) {
  std::vector<Block>& blocks = blocks_[thread];
  void* start = blocks.empty() ? StackOf(thread).data() + kStackBytes
                               : blocks.back().start + blocks.back().bytes;
  size_t room = (thread + 1) * kRegionBytes - OffsetOf(start);
  bytes = std::max<size_t>(bytes, 1);
  if (std::align(alignment, bytes, start, room) == nullptr) return nullptr;
  blocks.push_back({static_cast<char*>(start), bytes, caller});
  // Leaves nothing of the last execution, and no valid pointer.
  return std::memset(start, 0xab, bytes);
}

Arena::Block* Arena::Find(const void* address) {
  if (!Holds(address)) return nullptr;
  const auto* byte = static_cast<const char*>(address);
  std::vector<Block>& blocks = blocks_[OffsetOf(address) / kRegionBytes];
  const auto block = std::ranges::partition_point(
      blocks, [&](const Block& b) { return b.start + b.bytes <= byte; });
  return block != blocks.end() && block->start <= byte ? &*block : nullptr;
}

const Arena::Block* Arena::FindLeak(std::span<const char> roots) {
  const auto all = std::views::join(blocks_);
  auto unreached = std::ranges::count_if(all, &Block::live);
  // Depth first, since the timer's large shards link up by their first words.
  std::vector<std::span<const char>> unscanned = {roots};
  while (unreached > 0 && !unscanned.empty()) {
    std::span<const char>& rest = unscanned.back();
    const void* pointer;
    if (rest.size() < sizeof pointer) {
      unscanned.pop_back();
      continue;
    }
    std::memcpy(static_cast<void*>(&pointer), rest.data(), sizeof pointer);
    rest = rest.subspan(sizeof pointer);
    if (Block* block = Find(pointer); block != nullptr && block->live) {
      block->live = false;
      --unreached;
      unscanned.emplace_back(block->start, block->bytes);
    }
  }
  return unreached > 0 ? &*std::ranges::find_if(all, &Block::live) : nullptr;
}

void Arena::Clear() {
  for (std::vector<Block>& blocks : blocks_) blocks.clear();
}

}  // namespace erelong::explore
