// Besides GoogleTest's flags, it takes:
//   --deeper=N         adds N, which may be negative, to each scenario's bound.
//   --replay=SCHEDULE  runs only that schedule, from a failure's report.

#include <algorithm>
#include <iostream>
#include <span>
#include <string_view>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "gtest/gtest.h"
#include "tests/explore/engine/explore.h"
#include "tests/explore/registry.h"

namespace erelong::explore {
namespace {

int deeper = 0;
std::string_view replay;

bool ParseFlag(std::string_view flag) {
  if (absl::ConsumePrefix(&flag, "--deeper=")) {
    return absl::SimpleAtoi(flag, &deeper);
  }
  replay = flag;
  return absl::ConsumePrefix(&replay, "--replay=");
}

class ScenarioTest : public testing::Test {
 public:
  ScenarioTest(void (*program)(), int bound)
      : program_(program), bound_(std::max(0, bound + deeper)) {}

  void TestBody() override {
    const Report report =
        replay.empty() ? Explore(program_, bound_) : Replay(program_, replay);
    std::cout << "bound " << bound_ << ": " << report.executions
              << " executions\n";
    EXPECT_TRUE(report.failure.empty())
        << report.trace << "\n\n"
        << "failure: " << report.failure
        << "\nTo run it again: --replay=" << report.schedule;
  }

 private:
  void (*const program_)();
  const int bound_;
};

}  // namespace

bool RegisterScenario(const char* suite, const char* name, int bound,
                      void (*program)(), std::source_location site) {
  testing::RegisterTest(suite, name, nullptr, nullptr, site.file_name(),
                        static_cast<int>(site.line()),
                        [=] { return new ScenarioTest(program, bound); });
  return true;
}

}  // namespace erelong::explore

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  for (const char* flag : std::span(argv, argc).subspan(1)) {
    if (erelong::explore::ParseFlag(flag)) continue;
    std::cerr << "bad flag " << flag
              << ": expected --deeper=N or --replay=SCHEDULE\n";
    return 2;
  }
  return RUN_ALL_TESTS();
}
