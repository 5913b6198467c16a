// Holds the compiler to the table in docs/compilers.md: g++ gets exactly the
// spellings that it names wrong, and clang gets none wrong.

#include "tests/spellings/spellings.h"

#include <fstream>
#include <set>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "erelong/futures/simulation.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/spellings/probe.h"

namespace erelong::spellings {
namespace {

#ifdef __clang__
constexpr bool kIsGcc = false;
#else
constexpr bool kIsGcc = true;
#endif

// The names in the last column of the table.
std::set<std::string> NamedInTheManual() {
  std::ifstream manual("docs/compilers.md");
  std::string line;
  while (std::getline(manual, line) && !line.ends_with("| Test cases |")) {
  }
  std::set<std::string> names;
  while (std::getline(manual, line) && line.starts_with('|')) {
    line.pop_back();
    const std::string cell = line.substr(line.rfind('|') + 1);
    names.merge(std::set<std::string>(
        absl::StrSplit(cell, absl::ByAnyChar(" ,-"), absl::SkipEmpty())));
  }
  return names;
}

// What went wrong, or nothing.
std::string Faults(const Spelling& spelling, bool suspend) {
  tally = {};
  tally.suspend = suspend;
  absl::StatusOr<int> result;
  {
    Simulation simulation;
    result = simulation.Await(simulation.Enter(spelling.run));
    simulation.RunUntilIdle();
  }
  if (absl::IsAborted(result.status())) result = kFails;
  std::string faults;
  const auto expect = [&](std::string_view what, int actual, int expected) {
    if (actual == expected) return;
    absl::StrAppend(&faults, suspend ? "suspending: " : "ready: ", what, " ",
                    actual, ", not ", expected, "\n");
  };
  expect("status code", result.status().raw_code(), 0);
  expect("result", result.value_or(spelling.result), spelling.result);
  expect("starts", tally.starts, spelling.starts);
  expect("destructions", tally.destructions, tally.constructions);
  expect("uses of a dead object", tally.dead_uses, 0);
  return faults;
}

class SpellingTest : public testing::TestWithParam<Spelling> {};

TEST_P(SpellingTest, IsWrongOnlyWhereTheManualSaysSo) {
  const std::string faults =
      Faults(GetParam(), false) + Faults(GetParam(), true);
  if (kIsGcc && NamedInTheManual().contains(std::string(GetParam().name))) {
    EXPECT_NE(faults, "") << "this g++ gets it right: update the manual";
  } else {
    EXPECT_EQ(faults, "");
  }
}

INSTANTIATE_TEST_SUITE_P(, SpellingTest, testing::ValuesIn(Spellings()),
                         testing::PrintToStringParamName());

TEST(Manual, NamesOnlySpellingsThatExist) {
  std::set<std::string> existing;
  for (const Spelling& spelling : Spellings()) existing.emplace(spelling.name);
  const std::set<std::string> named = NamedInTheManual();
  EXPECT_FALSE(named.empty());
  EXPECT_THAT(named, testing::IsSubsetOf(existing));
}

}  // namespace
}  // namespace erelong::spellings
