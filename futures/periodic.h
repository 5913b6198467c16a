// Every: calls a function once in each period, until it is cancelled.
//
//   erelong::Future<void> refreshing =
//       erelong::Every(pool, absl::Minutes(1), [this] { return Refresh(); });
//
// Rounds never overlap, and those that were missed are not made up for. A round
// that fails is reported, and the next comes as usual. The rounds belong to no
// request: they see neither the caller's deadline nor its values.

#ifndef ERELONG_FUTURES_PERIODIC_H_
#define ERELONG_FUTURES_PERIODIC_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <source_location>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/call.h"
#include "erelong/futures/callback.h"
#include "erelong/futures/future.h"
#include "erelong/timers/timer.h"

namespace erelong {

// All count from the call of Every().
struct EveryStats {
  int64_t rounds = 0;
  int64_t failed = 0;
  int64_t skipped = 0;  // Periods that passed without a round.
};

struct EveryOptions {
  // Required: from the start of one round to that of the next.
  absl::Duration period = absl::ZeroDuration();
  // The time until the first round, if that is not `period`.
  std::optional<absl::Duration> first_after = std::nullopt;
  // Called after each round. Without it, a round's error goes to the handler of
  // unhandled errors.
  Callback<void(const absl::Status&, const EveryStats&)> on_round = nullptr;
  // Null stands for DefaultTimer(), whatever timer the caller has.
  const Timer* timer = nullptr;
};

// A function that can be called again and again, and returns void, a Status or
// a Future<void>.
template <typename Fn>
concept PeriodicTask =
    std::move_constructible<Fn> && std::invocable<Fn&> &&
    std::same_as<FutureOf<std::reference_wrapper<Fn>>, Future<void>>;

namespace policy_internal {
Future<void> StartEvery(Executor executor, const EveryOptions& options,
                        absl::AnyInvocable<Future<void>()> fn,
                        std::source_location site);
}  // namespace policy_internal

// Calls `fn()` on `executor` for each round. The future never succeeds. If it
// is cancelled, it cancels all the rounds' work, and fails once that has ended.
// It also fails if the executor or timer shuts down, or an option is invalid.
template <PeriodicTask Fn>
Future<void> Every(
    Executor executor, const EveryOptions& options, Fn fn,
    std::source_location site = std::source_location::current()) {
  const bool borrows = Borrows(fn) || Borrows(options.on_round);
  Future<void> rounds = policy_internal::StartEvery(
      std::move(executor), options,
      [fn = std::move(fn)]() mutable { return CallAsStage(std::ref(fn), {}); },
      site);
  return borrows ? Borrowing(std::move(rounds), site) : std::move(rounds);
}

template <PeriodicTask Fn>
Future<void> Every(
    Executor executor, absl::Duration period, Fn fn,
    std::source_location site = std::source_location::current()) {
  return Every(std::move(executor), EveryOptions{.period = period},
               std::move(fn), site);
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_PERIODIC_H_
