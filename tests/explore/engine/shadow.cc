#include "tests/explore/engine/shadow.h"

#include <algorithm>

#include "tests/explore/engine/arena.h"

namespace erelong::explore {

Shadow::Shadow() : newest_(Arena::kBytes / kWord), accesses_(1) {}

const Shadow::Access* Shadow::Record(const Actor& actor, Use use,
                                     const void* address, size_t bytes,
                                     const void* code) {
  for (size_t at = Arena::OffsetOf(address); bytes > 0;) {
    const size_t here = std::min(bytes, kWord - at % kWord);
    const Access access = {
        .code = code,
        .tick = actor.tick(),
        .next = kNone,
        .thread = static_cast<uint8_t>(actor.id),
        .bytes = static_cast<uint8_t>(((1U << here) - 1) << at % kWord),
        .use = use};
    if (const Access* conflict = RecordInWord(actor, at / kWord, access)) {
      return conflict;
    }
    at += here;
    bytes -= here;
  }
  return nullptr;
}

const Shadow::Access* Shadow::RecordInWord(const Actor& actor, size_t word,
                                           Access access) {
  if (newest_[word] == kNone) used_words_.push_back(word);
  uint32_t slot = kNone;
  for (uint32_t* link = &newest_[word]; *link != kNone;) {
    Access& earlier = accesses_[*link];
    if ((earlier.bytes & access.bytes) != 0) {
      if (earlier.use == Use::kFree) return &earlier;
      if (earlier.tick > actor.clock.ticks[earlier.thread]) {
        if (earlier.use != Use::kRead || access.use != Use::kRead) {
          return &earlier;
        }
      } else if (earlier.use <= access.use) {
        // Whatever would race with that access now races with this one.
        earlier.bytes &= ~access.bytes;
      }
    }
    if (earlier.bytes == 0) {
      slot = *link;
      *link = earlier.next;
    } else {
      link = &earlier.next;
    }
  }
  if (slot == kNone) {
    slot = accesses_.size();
    accesses_.emplace_back();
  }
  access.next = newest_[word];
  accesses_[slot] = access;
  newest_[word] = slot;
  return nullptr;
}

void Shadow::Forget(const void* address, size_t bytes) {
  std::fill_n(&newest_[Arena::OffsetOf(address) / kWord],
              (bytes + kWord - 1) / kWord, kNone);
}

void Shadow::Clear() {
  for (const size_t word : used_words_) newest_[word] = kNone;
  used_words_.clear();
  accesses_.resize(1);
}

}  // namespace erelong::explore
