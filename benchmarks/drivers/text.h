// The value of the workloads that carry more than a number.

#ifndef ERELONG_BENCHMARKS_DRIVERS_TEXT_H_
#define ERELONG_BENCHMARKS_DRIVERS_TEXT_H_

#include <cstdint>
#include <string>
#include <utility>

#include "benchmarks/drivers/harness.h"

namespace erelong::bench {

// Too long to fit inside a std::string, so that every peer allocates.
inline constexpr int64_t kTextSize = 40;

inline std::string NewText() {
  std::string text(kTextSize, 'x');
  Keep(text.data());
  return text;
}

inline bool IsWhole(const std::string& text) {
  return std::ssize(text) == kTextSize;
}

// The work of a stage. It changes nothing, as Java and Go would have to copy.
inline constexpr auto kPassOn = [](std::string&& text) -> std::string {
  Keep(text.data());
  return std::move(text);
};

}  // namespace erelong::bench

#endif  // ERELONG_BENCHMARKS_DRIVERS_TEXT_H_
