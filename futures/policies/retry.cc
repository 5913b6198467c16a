#include "erelong/futures/retry.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "erelong/executors/bad_option.h"
#include "erelong/executors/refusal.h"
#include "erelong/futures/random.h"

namespace erelong::policy_internal {
namespace {

absl::Status WithCause(const absl::Status& timeout, const absl::Status& cause) {
  absl::Status both(
      timeout.code(),
      absl::StrCat(timeout.message(), "; an earlier attempt failed with ",
                   cause.ToString(absl::StatusToStringMode::kWithNoExtraData)));
  timeout.ForEachPayload([&](std::string_view url, const absl::Cord& payload) {
    both.SetPayload(url, payload);
  });
  return both;
}

}  // namespace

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

void RetryPlan::OnSuccess() {
  Earn();
  if (options_.on_attempt) options_.on_attempt.Call({.number = failures_ + 1});
}

std::optional<absl::Duration> RetryPlan::ChoosePause(
    const absl::Status& error) {
  if (failures_ == options_.max_attempts || IsRefusal(error)) return {};
  const std::optional<absl::Duration> asked =
      options_.retry_after.CallOr(std::nullopt, error);
  const bool retriable =
      options_.retry_if
          ? options_.retry_if.CallOr(false, error)
          : asked || absl::IsUnavailable(error) ||
                (absl::IsDeadlineExceeded(error) &&
                 options_.attempt_timeout != absl::InfiniteDuration());
  if (!retriable) return {};
  absl::Duration& backoff = options_.initial_backoff;
  const absl::Duration pause =
      std::max(backoff * (1 - options_.jitter * RandomFraction()),
               asked.value_or(absl::ZeroDuration()));
  if (Deadline::After(pause) >= CurrentDeadline() || !TrySpend()) return {};
  // Durations saturate.
  backoff = std::min(backoff * options_.multiplier, options_.max_backoff);
  return pause;
}

Future<void> RetryPlan::PauseAfter(absl::Status error,
                                   std::source_location site) {
  ++failures_;
  const std::optional<absl::Duration> pause = ChoosePause(error);
  if (options_.on_attempt) options_.on_attempt.Call({failures_, error, pause});
  if (!absl::IsDeadlineExceeded(error)) {
    cause_ = error;
  } else if (!pause && has_cause()) {
    error = WithCause(error, cause_);
  }
  return pause ? Sleep(*pause, site) : Failed(std::move(error));
}

}  // namespace erelong::policy_internal
