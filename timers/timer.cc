#include "erelong/timers/timer.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "erelong/base/thread_state.h"
#include "erelong/executors/bad_option.h"
#include "erelong/timers/internal/nanos.h"

namespace erelong {
namespace {

absl::Status Validate(const TimerOptions& options) {
  if (options.name.empty()) {
    return BadOption("TimerOptions.name", "at least one character", "empty");
  }
  if (options.standby_threads < 0) {
    return BadOption("TimerOptions.standby_threads", "at least 0",
                     options.standby_threads);
  }
  if (options.take_over_after <= absl::ZeroDuration()) {
    return BadOption("TimerOptions.take_over_after", "positive",
                     absl::FormatDuration(options.take_over_after));
  }
  return absl::OkStatus();
}

std::string DescribeWait(Deadline deadline, Deadline now) {
  if (deadline == Deadline::Never()) return "never due";
  if (deadline <= now) return "first due now";
  return absl::StrCat(
      "first due in ",
      absl::FormatDuration(absl::Nanoseconds(internal::NanosOf(deadline) -
                                             internal::NanosOf(now))));
}

}  // namespace

Timer::Timer(TimerOptions options)
    : Timer(std::make_shared<internal::TimerCore>(
          internal::DriverOptions{
              .name = options.name,
              .standby_threads = options.standby_threads,
              .grace = internal::CeilNanos(options.take_over_after)},
          Validate(options))) {}

Timer::Timer(std::shared_ptr<internal::TimerCore> core)
    : core_(std::move(core)) {
  core_->owner = this;
}

Timer::~Timer() { core_->Close(); }

TimerStats Timer::stats() const {
  const internal::ShardCounts entries = core_->shard_counts();
  const internal::DriverCounts driver = core_->driver_counts();
  return {.pending = entries.pending,
          .fired = entries.fired,
          .cancelled = entries.cancelled,
          .total_lateness = absl::Nanoseconds(entries.total_lateness),
          .max_lateness = absl::Nanoseconds(entries.max_lateness),
          .threads = driver.threads,
          .wake_ups = driver.wake_ups,
          .take_overs = driver.take_overs};
}

std::vector<PendingSite> Timer::PendingBySite() const {
  // By the file's name, of which each translation unit may have its own copy.
  std::map<std::pair<uint32_t, std::string_view>, PendingSite> groups;
  core_->Census([&](std::source_location site, internal::Nanos deadline) {
    PendingSite& group = groups[{site.line(), site.file_name()}];
    group.site = site;
    ++group.count;
    group.earliest = std::min(group.earliest, internal::DeadlineAt(deadline));
  });
  std::vector<PendingSite> sites;
  sites.reserve(groups.size());
  for (const auto& [place, group] : groups) sites.push_back(group);
  std::ranges::sort(sites, std::greater(), &PendingSite::count);
  return sites;
}

std::string Timer::DumpPending() const {
  const std::vector<PendingSite> sites = PendingBySite();
  const Deadline now = Now();
  std::string text;
  for (const auto& [site, count, earliest] : sites) {
    absl::StrAppend(&text, site.file_name(), ":", site.line(), ": ", count,
                    " pending, ", DescribeWait(earliest, now), "\n");
  }
  return text;
}

Timer& DefaultTimer() {
  if (internal::SimulationHooks* simulation =
          internal::thread_state.simulation) {
    return *simulation->timer().owner;
  }
  static Timer* const timer = new Timer(internal::ProcessTimer());
  return *timer;
}

}  // namespace erelong
