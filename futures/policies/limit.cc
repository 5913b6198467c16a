#include "erelong/futures/limit.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "erelong/executors/bad_option.h"
#include "erelong/futures/timeout.h"

namespace erelong {
namespace {

absl::Status Validate(const ConcurrencyLimiterOptions& options) {
  if (options.max_running < 1) {
    return BadOption("ConcurrencyLimiterOptions.max_running", "at least 1",
                     options.max_running);
  }
  if (options.max_queued < 0) {
    return BadOption("ConcurrencyLimiterOptions.max_queued", "at least 0",
                     options.max_queued);
  }
  return absl::OkStatus();
}

absl::Status Validate(const RateLimiterOptions& options) {
  if (!(options.per_second >= policy_internal::Pacer::kLowestRate)) {
    return BadOption("RateLimiterOptions.per_second", "at least 1e-9",
                     options.per_second);
  }
  if (options.burst < 1) {
    return BadOption("RateLimiterOptions.burst", "at least 1", options.burst);
  }
  if (options.max_queued < 0) {
    return BadOption("RateLimiterOptions.max_queued", "at least 0",
                     options.max_queued);
  }
  return absl::OkStatus();
}

absl::Status QueueFull(std::string_view limiter, int64_t max_queued) {
  return AsShed(absl::ResourceExhaustedError(
      absl::StrCat("the ", limiter, " is at its limit, and its queue is full ",
                   "(max_queued is ", max_queued, ")")));
}

}  // namespace

// A semaphore with such options has no permits, so all calls come to Queue().
ConcurrencyLimiter::ConcurrencyLimiter(ConcurrencyLimiterOptions options)
    : status_(Validate(options)),
      when_full_(QueueFull("ConcurrencyLimiter", options.max_queued)),
      permits_({.permits = options.max_running,
                .max_waiting = options.max_queued}) {}

Future<Permit> ConcurrencyLimiter::Queue(std::source_location site) {
  if (!status_.ok()) return Failed<Permit>(status_);
  Future<Permit> granted = permits_.Acquire(site);
  if (!granted.ready() && CurrentDeadline() == Deadline::Never()) {
    return granted;
  }
  return std::move(granted).Recover(
      Inline(),
      [when_full = when_full_, site](const absl::Status& error) {
        return absl::IsResourceExhausted(error) ? ErrorAt(site, when_full)
                                                : AsShed(error);
      },
      {});
}

RateLimiter::RateLimiter(RateLimiterOptions options)
    : status_(Validate(options)),
      pacer_(status_.ok()
                 ? std::make_shared<Pacer>(
                       options.per_second, options.burst, options.max_queued,
                       QueueFull("RateLimiter", options.max_queued))
                 : nullptr) {}

}  // namespace erelong
