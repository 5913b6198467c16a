#include "tests/explore/engine/explore.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tests/explore/engine/execution.h"
#include "tests/explore/engine/search.h"

namespace erelong::explore {
namespace {

constexpr std::string_view kNoTurns = "default";
constexpr size_t kTracedSteps = 200;

std::string Format(const Schedule& schedule) {
  if (schedule.empty()) return std::string(kNoTurns);
  return absl::StrJoin(schedule, ",", [](std::string* text, Turn turn) {
    absl::StrAppend(text, turn.choice, ":", turn.option);
  });
}

std::optional<Schedule> Parse(std::string_view text) {
  Schedule schedule;
  if (text == kNoTurns) return schedule;
  for (const std::string_view part : absl::StrSplit(text, ',')) {
    const std::pair<std::string_view, std::string_view> numbers =
        absl::StrSplit(part, absl::MaxSplits(':', 1));
    Turn& turn = schedule.emplace_back();
    if (!absl::SimpleAtoi(numbers.first, &turn.choice) ||
        !absl::SimpleAtoi(numbers.second, &turn.option)) {
      return std::nullopt;
    }
  }
  return schedule;
}

Report RunTraced(void (*program)(), const Schedule& schedule) {
  Search search(schedule);
  std::vector<std::string> steps;
  Report report;
  report.executions = 1;
  report.failure = Execution(search, &steps).Run(program);
  if (report.failure.empty()) return report;
  report.schedule = Format(schedule);
  report.trace = absl::StrJoin(
      std::span(steps).last(std::min(steps.size(), kTracedSteps)), "\n");
  return report;
}

}  // namespace

Report Explore(void (*program)(), int bound) {
  Search search(bound);
  Report report;
  {
    Execution execution(search, /*trace=*/nullptr);
    do {
      ++report.executions;
      report.failure = execution.Run(program);
    } while (report.failure.empty() && search.Advance());
  }
  if (!report.failure.empty()) {
    report.schedule = Format(search.schedule());
    report.trace = RunTraced(program, search.schedule()).trace;
  }
  return report;
}

Report Replay(void (*program)(), std::string_view schedule) {
  if (const std::optional<Schedule> parsed = Parse(schedule)) {
    return RunTraced(program, *parsed);
  }
  Report report;
  report.failure = absl::StrCat("\"", schedule, "\" is not a schedule");
  return report;
}

}  // namespace erelong::explore
