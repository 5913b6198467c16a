#include "erelong/futures/retry.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>

#include "absl/hash/hash.h"
#include "erelong/base/platform.h"
#include "erelong/base/thread_state.h"
#include "erelong/futures/internal/policies/attempts.h"
#include "erelong/futures/internal/policies/bad_option.h"
#include "erelong/futures/timeout.h"

namespace erelong::internal {
namespace {

absl::Status Validate(const RetryOptions& options) {
  if (options.max_attempts < 1) {
    return BadOption("RetryOptions.max_attempts", "at least 1",
                     options.max_attempts);
  }
  if (options.initial_backoff < absl::ZeroDuration() ||
      options.initial_backoff == absl::InfiniteDuration()) {
    return BadOption("RetryOptions.initial_backoff", "finite and not negative",
                     options.initial_backoff);
  }
  if (options.max_backoff < options.initial_backoff) {
    return BadOption("RetryOptions.max_backoff", "at least initial_backoff",
                     options.max_backoff);
  }
  if (!std::isfinite(options.multiplier) || options.multiplier < 1) {
    return BadOption("RetryOptions.multiplier", "finite and at least 1",
                     options.multiplier);
  }
  if (!(options.jitter >= 0) || options.jitter > 1) {
    return BadOption("RetryOptions.jitter", "from 0 to 1", options.jitter);
  }
  if (options.attempt_timeout <= absl::ZeroDuration()) {
    return BadOption("RetryOptions.attempt_timeout", "positive",
                     options.attempt_timeout);
  }
  return options.budget ? options.budget->status() : absl::OkStatus();
}

// Uniform in [0, 1). A hash needs no state, so threads share none, and
// processes that were forked do not pause in step.
double RandomFraction() {
  const uint64_t bits = thread_state.world != nullptr
                            ? thread_state.world->RandomBits()
                            : absl::HashOf(MonotonicNow(), ThreadNumber());
  return std::ldexp(static_cast<double>(bits >> 11), -53);
}

// One call of Retry(). Its stages run one after another.
class Retrying : public Attempts {
 public:
  using Self = std::shared_ptr<Retrying>;

  Retrying(const RetryOptions& options, Job&& job)
      : Attempts(std::move(job), options.budget),
        options_(options),
        attempts_left_(options.max_attempts),
        backoff_(options.initial_backoff) {}

  // Each round is the tail call of the one before, so none piles up.
  static Future<Opaque> Round(const Self& self) {
    const bool is_last = --self->attempts_left_ == 0;
    Future<Opaque> attempt =
        self->limits_attempts() ? WithDeadline(
                                      self->options_.attempt_timeout,
                                      [&] { return Start(self); }, self->site())
                                : Start(self);
    if (is_last || HasSucceeded(attempt)) return attempt;
    return std::move(attempt).Recover(
        Inline(),
        [self = self](absl::Status error) {
          return self->PauseAfter(std::move(error))
              .Then(Inline(), [self = self] { return Round(self); }, {});
        },
        {});
  }

 private:
  bool limits_attempts() const {
    return options_.attempt_timeout != absl::InfiniteDuration();
  }

  bool IsRetriable(const absl::Status& error) {
    // An executor that is shut down stays so.
    if (!TakeCalled() && absl::IsUnavailable(error)) return false;
    if (options_.retry_if != nullptr) return options_.retry_if(error);
    return absl::IsUnavailable(error) ||
           (limits_attempts() && absl::IsDeadlineExceeded(error));
  }

  // Fails with `error` if there is to be no other attempt.
  Future<void> PauseAfter(absl::Status error) {
    if (!IsRetriable(error)) return Failed(std::move(error));
    const Deadline end =
        Deadline::After(backoff_ * (1 - options_.jitter * RandomFraction()));
    if (end >= CurrentDeadline() || !TryPayForAnother()) {
      return Failed(std::move(error));
    }
    // Durations saturate.
    backoff_ = std::min(backoff_ * options_.multiplier, options_.max_backoff);
    return Sleep(end, site());
  }

  const RetryOptions options_;
  int attempts_left_;
  absl::Duration backoff_;
};

}  // namespace

Future<Opaque> StartRetry(const RetryOptions& options, Job&& job) {
  if (absl::Status invalid = Validate(options); !invalid.ok()) {
    return Failed<Opaque>(std::move(invalid));
  }
  const auto retrying = std::make_shared<Retrying>(options, std::move(job));
  return retrying->EarnFrom(Retrying::Round(retrying));
}

}  // namespace erelong::internal
