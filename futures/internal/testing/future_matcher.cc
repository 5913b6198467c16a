#include "erelong/futures/internal/testing/future_matcher.h"

#include <cstdint>

#include "erelong/base/platform.h"
#include "erelong/futures/internal/testing/simulator.h"

namespace erelong::internal {
namespace {

// Polls, since nothing can be attached to a future that must stay as it is.
absl::Status WaitInRealTime(Chain chain) {
  constexpr Nanos kPatience = 30'000'000'000;
  constexpr Nanos kPause = 100'000;
  const Nanos end = MonotonicNow() + kPatience;
  Atomic<uint32_t> never_woken{0};
  while (!chain.ready()) {
    const Nanos now = MonotonicNow();
    if (now >= end) {
      return absl::DeadlineExceededError("30 seconds of real time have passed");
    }
    WaitWhile(never_woken, 0, now + kPause);
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<Outcome> AwaitOutcome(const AnyFuture& future,
                                    ::testing::MatchResultListener& listener) {
  if (!future.valid()) return std::nullopt;
  const Chain chain = future.get();
  Simulator* simulation = Simulator::Current();
  const absl::Status waited =
      simulation != nullptr
          ? simulation->RunUntil([&] { return chain.ready(); })
          : WaitInRealTime(chain);
  if (!waited.ok()) {
    listener << "because " << waited.message();
    return std::nullopt;
  }
  return chain.Peek();
}

bool PrintState(const AnyFuture& future, std::ostream& out) {
  if (!future.valid()) {
    out << "a consumed future";
  } else if (!future.get().ready()) {
    out << "a pending future";
  } else if (const Outcome outcome = future.get().Peek(); !outcome.ok()) {
    out << "a future that failed with " << outcome.status();
  } else {
    out << "a future that succeeded";
    return true;
  }
  return false;
}

bool FailureMatcher::Matches(std::optional<Outcome> outcome) const {
  if (!outcome.has_value() || outcome->ok()) return false;
  // The test has seen the error, so it is not unhandled.
  outcome->MarkSeen();
  const absl::Status& status = outcome->status();
  return status.code() == code_ &&
         message_.Matches(std::string(status.message()));
}

void FailureMatcher::Describe(const char* verb, std::ostream& out) const {
  out << verb << " with " << code_ << " and a message that ";
  message_.DescribeTo(&out);
}

}  // namespace erelong::internal
