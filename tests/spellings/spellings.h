// Ways to write a co_await, each with what the language says that it does.

#ifndef ERELONG_TESTS_SPELLINGS_SPELLINGS_H_
#define ERELONG_TESTS_SPELLINGS_SPELLINGS_H_

#include <ostream>
#include <string_view>
#include <vector>

#include "erelong/futures/future.h"

namespace erelong::spellings {

// Stands for the error of Failure().
inline constexpr int kFails = -1;

struct Spelling {
  std::string_view name;
  Future<int> (*run)();
  int result;
  int starts;

  friend void PrintTo(const Spelling& spelling, std::ostream* out) {
    *out << spelling.name;
  }
};

std::vector<Spelling>& Spellings();

}  // namespace erelong::spellings

#endif  // ERELONG_TESTS_SPELLINGS_SPELLINGS_H_
