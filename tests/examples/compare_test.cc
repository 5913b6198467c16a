// How benchmarks/compare judges runs, on made-up figures.

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/examples/run_program.h"

namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;

std::string Judge(const std::string& rows, int exit_code = 0) {
  return erelong::RunProgram(
      "benchmarks/compare --load tests/examples/saved_runs.json --rows " + rows,
      exit_code);
}

TEST(Compare, HoldsTheMedianAgainstTheBestPeerInEachFigure) {
  EXPECT_THAT(Judge("chain/1_"), AllOf(HasSubstr("| Folly, fast | 2.00 "),
                                       ContainsRegex("Java +\\| 3.00 "),
                                       EndsWith("\n1 of 1 targets met\n")));
}

TEST(Compare, ANarrowMissInOneFigureMissesTheRow) {
  EXPECT_THAT(Judge("chain/10_"),
              AllOf(HasSubstr("| 1.99 "), EndsWith("\n0 of 1 targets met\n")));
}

TEST(Compare, OneEarlyTimeoutMissesTheRow) {
  EXPECT_THAT(Judge("200_a_second"), AllOf(HasSubstr("NO: early"),
                                           EndsWith("\n0 of 1 targets met\n")));
}

TEST(Compare, ARowMayNameItsRival) {
  EXPECT_THAT(Judge("memory"), ContainsRegex("Java +\\| 3.00 "));
}

TEST(Compare, TheWholeRequestFacesTheBestCoroutinesInEachFigure) {
  EXPECT_THAT(Judge("whole_request/on_a_pool"),
              AllOf(ContainsRegex("Tokio, jemalloc +\\| 3.00 "),
                    ContainsRegex("Folly coro, heap +\\| 1.50 "),
                    EndsWith("\n0 of 1 targets met\n")));
}

TEST(Compare, OnlyPeersWithAFigureGetAColumn) {
  EXPECT_THAT(
      Judge("whole_request/on_a_pool"),
      ContainsRegex("erelong \\| Folly coro \\| Go +\\| Tokio \\| Rival"));
}

TEST(Compare, NamesWhatIsWrongWithTheRows) {
  EXPECT_THAT(Judge("typo", 2), HasSubstr("'typo' matches none of: main_job"));
  EXPECT_THAT(Judge("pool/1", 1), HasSubstr("no run of pool/1_worker"));
}

}  // namespace
