#include "examples/gateway/metrics.h"

#include <functional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace gateway {
namespace {

// By Prometheus's convention, exactly the names of counters end in _total.
std::string Header(std::string_view name, std::string_view help) {
  return absl::StrCat("# HELP ", name, " ", help, "\n# TYPE ", name,
                      name.ends_with("_total") ? " counter\n" : " gauge\n");
}

template <typename Number>
std::string Single(std::string_view name, std::string_view help, Number value) {
  return absl::StrCat(Header(name, help), name, " ", value, "\n");
}

template <typename Row, typename Column = std::identity>
std::string Labelled(std::string_view name, std::string_view help,
                     std::string_view label,
                     const std::map<std::string, Row>& rows,
                     Column column = {}) {
  std::string text = Header(name, help);
  for (const auto& [key, row] : rows) {
    absl::StrAppend(&text, name, "{", label, "=\"", key, "\"} ",
                    std::invoke(column, row), "\n");
  }
  return text;
}

}  // namespace

std::string Format(const Metrics& metrics) {
  using Stats = erelong::ExecutorStats;
  const erelong::TimerStats& timer = metrics.timer;
  return absl::StrCat(
      Labelled("gateway_requests_total", "Forwarded requests that have ended.",
               "outcome", metrics.requests),
      Single("gateway_in_flight", "Requests that count against the limit.",
             metrics.in_flight),
      Labelled("erelong_executor_queued", "Tasks that wait to start.",
               "executor", metrics.executors, &Stats::queued),
      Labelled("erelong_executor_running", "Tasks that are running.",
               "executor", metrics.executors, &Stats::running),
      Labelled("erelong_executor_executed_total", "Tasks that have run.",
               "executor", metrics.executors, &Stats::executed),
      Labelled("erelong_executor_refused_total", "Tasks that were refused.",
               "executor", metrics.executors, &Stats::refused),
      Single("erelong_timer_pending", "Timeouts that are waiting.",
             timer.pending),
      Single("erelong_timer_fired_total", "Timeouts that fired.", timer.fired),
      Single("erelong_timer_cancelled_total", "Timeouts that were cancelled.",
             timer.cancelled),
      Single("erelong_timer_lateness_seconds_total",
             "How late the timeouts fired, summed.",
             absl::ToDoubleSeconds(timer.total_lateness)),
      Single("erelong_timer_max_lateness_seconds",
             "How late the latest of them was.",
             absl::ToDoubleSeconds(timer.max_lateness)));
}

}  // namespace gateway
