// Finds data races and uses after free, by remembering who last touched each
// byte of the arena.

#ifndef ERELONG_TESTS_EXPLORE_ENGINE_SHADOW_H_
#define ERELONG_TESTS_EXPLORE_ENGINE_SHADOW_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tests/explore/engine/actor.h"

namespace erelong::explore {

enum class Use : uint8_t { kRead, kWrite, kFree };

class Shadow {
 public:
  struct Access {
    const void* code;
    uint32_t tick;
    uint32_t next;  // In the list of its word.
    uint8_t thread;
    uint8_t bytes;  // A bit for each byte of the word.
    Use use;
  };

  Shadow();

  // Records a use of the arena. Returns an earlier one that freed the memory,
  // or that conflicts with this one and does not happen before it; else null.
  const Access* Record(const Actor& actor, Use use, const void* address,
                       size_t bytes, const void* code);

  // Drops what is known of a range.
  void Forget(const void* address, size_t bytes);

  void Clear();

 private:
  static constexpr size_t kWord = 8;
  static constexpr uint32_t kNone = 0;

  const Access* RecordInWord(const Actor& actor, size_t word, Access access);

  std::vector<uint32_t> newest_;  // For each word, an index of `accesses_`.
  std::vector<size_t> used_words_;
  std::vector<Access> accesses_;
};

}  // namespace erelong::explore

#endif  // ERELONG_TESTS_EXPLORE_ENGINE_SHADOW_H_
