#include "erelong/futures/limit.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "erelong/futures/internal/policies/bad_option.h"
#include "erelong/futures/internal/policies/occupancy.h"
#include "erelong/futures/internal/policies/pacer.h"
#include "erelong/futures/internal/policies/permit_queue.h"

namespace erelong {
namespace {

using internal::BadOption;
using internal::Job;
using internal::Opaque;
using internal::Permit;
using internal::PermitQueue;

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
  if (!(options.per_second >= internal::Pacer::kLowestRate)) {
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
  return absl::ResourceExhaustedError(
      absl::StrCat("the ", limiter, " is at its limit, and its queue is full ",
                   "(max_queued is ", max_queued, ")"));
}

}  // namespace

ConcurrencyLimiter::ConcurrencyLimiter(ConcurrencyLimiterOptions options)
    : status_(Validate(options)),
      permits_(PermitQueue::Make(
          options.max_running, options.max_queued,
          QueueFull("ConcurrencyLimiter", options.max_queued))) {}

Future<Opaque> ConcurrencyLimiter::Admit(Job&& job) {
  if (!status_.ok()) return Failed<Opaque>(status_);
  if (permits_->TryAcquire())
    return Occupy(Permit(permits_.get()), std::move(job));
  Future<Permit> granted = PermitQueue::Acquire(permits_, job.site);
  return std::move(granted).Then(Inline(),
                                 [job = std::move(job)](Permit permit) mutable {
                                   return Occupy(std::move(permit),
                                                 std::move(job));
                                 },
                                 {});
}

int64_t ConcurrencyLimiter::running() const { return permits_->counts().held; }
int64_t ConcurrencyLimiter::queued() const { return permits_->counts().queued; }
int64_t ConcurrencyLimiter::refused() const {
  return permits_->counts().refused;
}

RateLimiter::RateLimiter(RateLimiterOptions options)
    : status_(Validate(options)),
      pacer_(status_.ok()
                 ? std::make_shared<internal::Pacer>(
                       options.per_second, options.burst, options.max_queued,
                       QueueFull("RateLimiter", options.max_queued))
                 : nullptr) {}

Future<Opaque> RateLimiter::Admit(Job&& job) {
  if (!status_.ok()) return Failed<Opaque>(status_);
  return internal::Pacer::Admit(pacer_, std::move(job));
}

int64_t RateLimiter::queued() const { return pacer_ ? pacer_->queued() : 0; }
int64_t RateLimiter::refused() const { return pacer_ ? pacer_->refused() : 0; }

}  // namespace erelong
