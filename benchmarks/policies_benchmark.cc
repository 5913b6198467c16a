// Each policy on a call that succeeds at once, which should cost no more than
// the main job; around requests in flight; and when it has to step in.

#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "benchmarks/clients.h"
#include "benchmarks/drivers/completion.h"
#include "benchmarks/drivers/harness.h"
#include "benchmarks/drivers/in_flight.h"
#include "benchmarks/shapes.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/future.h"
#include "erelong/futures/hedge.h"
#include "erelong/futures/limit.h"
#include "erelong/futures/retry.h"
#include "erelong/futures/timeout.h"

namespace erelong::bench {
namespace {

constexpr absl::Duration kLong = absl::Seconds(kLimit.count());

constexpr auto kNoPolicy = [](auto fn) { return Async(Inline(), fn); };
constexpr auto kRetry = [](auto fn) { return Retry(Inline(), {}, fn); };
constexpr auto kRetryWithTimeout = [](auto fn) {
  return Retry(Inline(), {.attempt_timeout = kLong}, fn);
};
constexpr auto kRetryWithBudget = [](auto fn) {
  static RetryBudget budget;
  return Retry(Inline(), {.budget = &budget}, fn);
};
constexpr auto kHedge = [](auto fn) {
  return Hedge(Inline(), {.delay = kLong}, fn);
};

// The limits are too high to reach, and all threads share each limiter.
constexpr auto kConcurrencyLimiter = [](auto fn) {
  static ConcurrencyLimiter limiter({.max_running = 1'000'000});
  return limiter.Run(Inline(), fn);
};
constexpr auto kRateLimiter = [](auto fn) {
  static RateLimiter limiter({.per_second = 1e9, .burst = 1'000'000});
  return limiter.Run(Inline(), fn);
};

template <auto Policy>
void RegisterPolicy(const std::string& name) {
  Register(name + "/succeeds_at_once", Repeatedly(kSteps, [](int i) {
             RequireSuccess(Policy([i] { return i; }));
           }));
  RegisterShapes<Surrounded<Policy>>(name + "/around_main_job");
}

void RetryUntilTheLast(int attempts) {
  const RetryOptions options{.max_attempts = attempts,
                             .initial_backoff = absl::ZeroDuration()};
  RequireSuccess(Retry(Inline(), options, [&attempts] {
    return --attempts > 0 ? absl::UnavailableError("") : absl::OkStatus();
  }));
}

void QueueBehindOneCall(int waiters) {
  ConcurrencyLimiter limiter({.max_running = 1, .max_queued = waiters});
  Promise<int> first;
  limiter.Run(Inline(), [&first] { return Request::Renew(first); }).Detach();
  Tally tally;
  for (int i = 0; i < waiters; ++i) {
    CountIn(tally, limiter.Run(Inline(), [i] { return i; }));
  }
  first.Set(0);
  Require(tally.count() == waiters, "every waiter would run");
}

void Shed(Meter& meter) {
  ConcurrencyLimiter limiter({.max_running = 1, .max_queued = 0});
  const Future<void> running =
      limiter.Run(Inline(), [] { return Sleep(kLong); });
  Repeatedly(kSteps, [&limiter](int) {
    Require(
        absl::IsResourceExhausted(limiter.Run(Inline(), [] {}).BlockingGet()),
        "the limiter would be full");
  })(meter);
}

}  // namespace

void RegisterWorkloads() {
  Register("main_job", InFlight<Request>(10'000, kSteps));
  RegisterPolicy<kNoPolicy>("no_policy");
  RegisterPolicy<kRetry>("retry");
  RegisterPolicy<kRetryWithTimeout>("retry_with_timeout");
  RegisterPolicy<kRetryWithBudget>("retry_with_budget");
  RegisterPolicy<kHedge>("hedge");
  RegisterPolicy<kConcurrencyLimiter>("concurrency_limiter");
  RegisterPolicy<kRateLimiter>("rate_limiter");
  RegisterSizes("concurrency_limiter/waiters", 1, 100'000, QueueBehindOneCall);
  Register("concurrency_limiter/refuses", Shed);
  Register("retry/succeeds_third_time",
           Repeatedly(1000, [](int) { RetryUntilTheLast(3); }));
}

}  // namespace erelong::bench
