#ifndef ERELONG_EXAMPLES_GATEWAY_METRICS_H_
#define ERELONG_EXAMPLES_GATEWAY_METRICS_H_

#include <cstdint>
#include <map>
#include <string>

#include "erelong/executors/stats.h"
#include "erelong/timers/timer.h"

namespace gateway {

struct Metrics {
  std::map<std::string, int64_t> requests;  // By outcome.
  int64_t in_flight = 0;
  std::map<std::string, erelong::ExecutorStats> executors;  // By name.
  erelong::TimerStats timer;
};

// In Prometheus's text format, version 0.0.4.
std::string Format(const Metrics& metrics);

}  // namespace gateway

#endif  // ERELONG_EXAMPLES_GATEWAY_METRICS_H_
