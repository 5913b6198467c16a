// Each policy on a call that succeeds at once, which should cost no more than
// the main job; around requests in flight; and when it has to step in.

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "benchmarks/clients.h"
#include "benchmarks/drivers/completion.h"
#include "benchmarks/drivers/harness.h"
#include "benchmarks/drivers/in_flight.h"
#include "benchmarks/shapes.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/alarm.h"
#include "erelong/futures/circuit_breaker.h"
#include "erelong/futures/future.h"
#include "erelong/futures/hedge.h"
#include "erelong/futures/limit.h"
#include "erelong/futures/periodic.h"
#include "erelong/futures/retry.h"
#include "erelong/futures/timeout.h"
#include "erelong/timers/manual_clock.h"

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

constexpr auto kCircuitBreaker = [](auto fn) {
  static CircuitBreaker breaker;
  return breaker.Run(Inline(), fn);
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

// Makes `count` calls of `start` under a manual clock, and moves that on until
// all have succeeded.
template <typename Start>
void WaitForTheClock(int count, absl::Duration step, Start start) {
  ManualClock clock;
  Tally tally;
  for (int i = 0; i < count; ++i) {
    CountIn(tally, WithTimer(clock.timer(), start));
  }
  while (tally.count() < count) clock.Advance(step);
}

void QueueForSlots(int waiters) {
  RateLimiter limiter({.per_second = 1000, .max_queued = waiters});
  WaitForTheClock(waiters, absl::Milliseconds(1), [&limiter] {
    return limiter.Run(Inline(), [] { return 1; });
  });
}

void PauseOnce(int calls) {
  WaitForTheClock(calls, absl::Seconds(1), [] {
    return Retry(Inline(), {}, [calls = 0]() mutable -> Result<int> {
      if (++calls == 1) return absl::UnavailableError("");
      return calls;
    });
  });
}

void StartABackup(int calls) {
  WaitForTheClock(calls, absl::Seconds(1), [] {
    return Hedge(Inline(), {.delay = absl::Milliseconds(1)},
                 [slow = Deadline::After(absl::Milliseconds(1))] {
                   return slow.expired() ? Ready(1) : FailAfter<int>(kLong);
                 });
  });
}

void Trip(CircuitBreaker& breaker) {
  breaker.Run(Inline(), [] { return absl::UnavailableError(""); })
      .BlockingGet()
      .IgnoreError();
}

void WatchABreaker(int watchers) {
  CircuitBreaker breaker({.min_calls = 1});
  Tally tally;
  for (int i = 0; i < watchers; ++i) {
    CountIn(tally, breaker.WaitForChange(CircuitState::kClosed)
                       .Then(Inline(), [](CircuitState) { return 1; }));
  }
  Trip(breaker);
  Require(tally.count() == watchers, "every watcher would hear");
}

void RefuseWhileOpen(Meter& meter) {
  CircuitBreaker breaker({.min_calls = 1, .open_for = absl::Hours(1)});
  Trip(breaker);
  Repeatedly(kSteps, [&breaker](int) {
    Require(!breaker.Run(Inline(), [] {}).BlockingGet().ok(),
            "the breaker would be open");
  })(meter);
}

// Each step is one round of each task.
template <int kTasks>
void RunRounds(Meter& meter) {
  constexpr absl::Duration kPeriod = absl::Seconds(1);
  ManualClock clock;
  std::vector<Future<void>> tasks(kTasks);
  for (Future<void>& task : tasks) {
    task = Every(Inline(), {.period = kPeriod, .timer = &clock.timer()}, [] {});
  }
  Repeatedly(
      kSteps / kTasks, [&](int) { clock.Advance(kPeriod); }, kTasks)(meter);
}

void PutOffAnAlarm(Meter& meter) {
  const Alarm alarm(kLong);
  const Future<void> rung = alarm.Wait();
  Repeatedly(kSteps, [&alarm](int) { alarm.MoveTo(kLong); })(meter);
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
  RegisterPolicy<kCircuitBreaker>("circuit_breaker");
  RegisterSizes("concurrency_limiter/waiters", 1, 100'000, QueueBehindOneCall);
  RegisterSizes("rate_limiter/waiters", 100, 100'000, QueueForSlots);
  RegisterSizes("retry/waiters", 100, 100'000, PauseOnce);
  RegisterSizes("hedge/waiters", 100, 100'000, StartABackup);
  RegisterSizes("circuit_breaker/waiters", 100, 100'000, WatchABreaker);
  Register("circuit_breaker/refuses", RefuseWhileOpen);
  Register("every/rounds/1", RunRounds<1>);
  Register("every/rounds/100000", RunRounds<100'000>);
  Register("alarm/moves_later", PutOffAnAlarm);
  Register("concurrency_limiter/refuses", Shed);
  Register("retry/succeeds_third_time",
           Repeatedly(1000, [](int) { RetryUntilTheLast(3); }));
}

}  // namespace erelong::bench
