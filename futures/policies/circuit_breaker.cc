#include "erelong/futures/circuit_breaker.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>

#include "erelong/executors/bad_option.h"
#include "erelong/executors/refusal.h"
#include "erelong/futures/context.h"
#include "erelong/futures/shared.h"

namespace erelong {
namespace {

enum class Verdict : uint8_t { kSucceeded, kFailed, kIgnored };

// Far from where a deadline saturates.
constexpr absl::Duration kLongest = absl::Hours(24 * 365);

absl::Status Validate(const CircuitBreakerOptions& options) {
  if (!(options.failure_rate > 0) || options.failure_rate > 1) {
    return BadOption("CircuitBreakerOptions.failure_rate",
                     "above 0 and at most 1", options.failure_rate);
  }
  if (options.min_calls < 1) {
    return BadOption("CircuitBreakerOptions.min_calls", "at least 1",
                     options.min_calls);
  }
  if (options.probes < 1) {
    return BadOption("CircuitBreakerOptions.probes", "at least 1",
                     options.probes);
  }
  for (const auto& [field, time] :
       {std::pair("CircuitBreakerOptions.window", options.window),
        {"CircuitBreakerOptions.open_for", options.open_for},
        {"CircuitBreakerOptions.probe_timeout", options.probe_timeout}}) {
    if (time <= absl::ZeroDuration() || time > kLongest) {
      return BadOption(field, "positive and at most a year", time);
    }
  }
  return absl::OkStatus();
}

// The calls of the recent past, which are forgotten a tenth at a time.
class Window {
 public:
  struct Tally {
    int64_t calls = 0;
    int64_t failures = 0;
  };

  explicit Window(absl::Duration length)
      : slice_(
            std::max<int64_t>(absl::ToInt64Nanoseconds(length / kSlices), 1)) {}

  void Add(Deadline now, bool failed) {
    const int64_t slice = internal::NanosOf(now) / slice_;
    // Time goes back if a breaker outlives a simulation.
    if (slice < newest_ || slice - newest_ >= kSlices) {
      Clear();
      newest_ = slice;
    }
    while (newest_ < slice) At(++newest_) = {};
    ++At(slice).calls;
    At(slice).failures += failed;
  }

  Tally Sum() const {
    Tally sum;
    for (const Tally& tally : tallies_) {
      sum.calls += tally.calls;
      sum.failures += tally.failures;
    }
    return sum;
  }

  void Clear() { tallies_ = {}; }

 private:
  static constexpr int kSlices = 10;

  Tally& At(int64_t slice) {
    return tallies_[static_cast<uint64_t>(slice) % kSlices];
  }

  const int64_t slice_;
  int64_t newest_ = 0;
  std::array<Tally, kSlices> tallies_;
};

// The next opening or closing, for all who watch.
struct Change {
  Promise<CircuitState> promise;
  SharedFuture<CircuitState> shared;
};

// It belongs to no watcher's request.
Change MakeChange() {
  Change change;
  WithoutContext([&] {
    auto [promise, future] = MakePromise<CircuitState>();
    change = {std::move(promise), Share(std::move(future))};
  }).Detach();
  return change;
}

}  // namespace

// It needs no timer: it is half open whenever it is open and the time is up.
class CircuitBreaker::Circuit {
 public:
  struct Admission {
    int64_t era;
    bool is_probe;
  };

  explicit Circuit(CircuitBreakerOptions given)
      : options(std::move(given)), window_(options.window) {}

  std::optional<Admission> Admit() {
    const std::lock_guard lock(lock_);
    const CircuitState state = StateLocked();
    if (state == CircuitState::kClosed) return Admission{era_, false};
    if (state == CircuitState::kHalfOpen && probes_admitted_ < options.probes) {
      ++probes_admitted_;
      return Admission{era_, true};
    }
    ++stats_.refused;
    return std::nullopt;
  }

  void Record(int64_t era, Verdict verdict) {
    std::unique_lock lock(lock_);
    ++(verdict == Verdict::kSucceeded ? stats_.succeeded
       : verdict == Verdict::kFailed  ? stats_.failed
                                      : stats_.ignored);
    // A call from before the last change tells nothing of the present.
    if (era != era_) return;
    const std::optional<CircuitState> next =
        open_until_ ? AfterProbe(verdict) : AfterCall(verdict);
    if (!next) return;
    Become(*next);
    const std::optional<Change> change = std::exchange(change_, std::nullopt);
    lock.unlock();
    if (change) change->promise.Set(*next);
  }

  Future<CircuitState> WaitForChange(CircuitState from,
                                     std::source_location site) {
    std::optional<Change> spare = MakeChange();
    std::unique_lock lock(lock_);
    const CircuitState state = StateLocked();
    const std::optional<Deadline> open_until = open_until_;
    if (!change_) change_.swap(spare);
    const SharedFuture<CircuitState> shared = change_->shared;
    lock.unlock();
    if (state != from) return Ready(state);
    if (state != CircuitState::kOpen) return shared.future();
    return Sleep(*open_until, site)
        .Then(Inline(), [] { return CircuitState::kHalfOpen; }, {});
  }

  CircuitState state() {
    const std::lock_guard lock(lock_);
    return StateLocked();
  }

  CircuitBreakerStats stats() {
    const std::lock_guard lock(lock_);
    return stats_;
  }

  bool IsFailure(const absl::Status& error) const {
    if (options.failure_if) return options.failure_if.CallOr(true, error);
    return absl::IsUnavailable(error) || absl::IsDeadlineExceeded(error) ||
           absl::IsInternal(error) || absl::IsUnknown(error) ||
           absl::IsDataLoss(error);
  }

  const CircuitBreakerOptions options;
  const absl::Status refusal =
      AsShed(absl::UnavailableError("the CircuitBreaker is open"));

 private:
  // These need the lock.

  CircuitState StateLocked() const {
    if (!open_until_) return CircuitState::kClosed;
    return open_until_->expired() ? CircuitState::kHalfOpen
                                  : CircuitState::kOpen;
  }

  std::optional<CircuitState> AfterCall(Verdict verdict) {
    if (verdict == Verdict::kIgnored) return std::nullopt;
    window_.Add(Deadline::After(absl::ZeroDuration()),
                verdict == Verdict::kFailed);
    if (verdict == Verdict::kSucceeded) return std::nullopt;
    const auto [calls, failures] = window_.Sum();
    if (calls < options.min_calls ||
        static_cast<double>(failures) / calls < options.failure_rate) {
      return std::nullopt;
    }
    return CircuitState::kOpen;
  }

  std::optional<CircuitState> AfterProbe(Verdict verdict) {
    if (verdict == Verdict::kFailed) return CircuitState::kOpen;
    if (verdict == Verdict::kIgnored) {
      --probes_admitted_;
    } else if (++probes_succeeded_ == options.probes) {
      return CircuitState::kClosed;
    }
    return std::nullopt;
  }

  void Become(CircuitState state) {
    ++era_;
    probes_admitted_ = probes_succeeded_ = 0;
    window_.Clear();
    open_until_.reset();
    if (state == CircuitState::kClosed) return;
    open_until_ = Deadline::After(options.open_for);
    ++stats_.opened;
  }

  SpinLock lock_;                       // Guards what follows.
  int64_t era_ = 0;                     // Counts openings and closings.
  std::optional<Deadline> open_until_;  // Empty while it is closed.
  int probes_admitted_ = 0;
  int probes_succeeded_ = 0;
  Window window_;
  CircuitBreakerStats stats_;
  std::optional<Change> change_;
};

CircuitBreaker::Trial::~Trial() {
  if (circuit_) circuit_->Record(era_, Verdict::kIgnored);
}

void CircuitBreaker::Trial::End(const absl::Status& status) {
  const std::shared_ptr<Circuit> circuit = std::move(circuit_);
  const auto judge = [&] {
    if (status.ok()) return Verdict::kSucceeded;
    if (!started_.load(std::memory_order_relaxed) || IsShed(status) ||
        IsRefusal(status) || absl::IsCancelled(status) ||
        !CurrentCancelReason().ok() || CurrentDeadline().expired()) {
      return Verdict::kIgnored;
    }
    return probe_end_.expired() || circuit->IsFailure(status)
               ? Verdict::kFailed
               : Verdict::kSucceeded;
  };
  circuit->Record(era_, judge());
}

CircuitBreaker::CircuitBreaker(CircuitBreakerOptions options)
    : status_(Validate(options)),
      circuit_(std::make_shared<Circuit>(std::move(options))) {}

auto CircuitBreaker::Admit() -> absl::StatusOr<std::shared_ptr<Trial>> {
  if (!status_.ok()) return status_;
  const std::optional<Circuit::Admission> admission = circuit_->Admit();
  if (!admission) return circuit_->refusal;
  return std::make_shared<Trial>(
      circuit_, admission->era,
      admission->is_probe ? Deadline::After(circuit_->options.probe_timeout)
                          : Deadline::Never());
}

CircuitState CircuitBreaker::state() const { return circuit_->state(); }

Future<CircuitState> CircuitBreaker::WaitForChange(CircuitState from,
                                                   std::source_location site) {
  return circuit_->WaitForChange(from, site);
}

CircuitBreakerStats CircuitBreaker::stats() const { return circuit_->stats(); }

}  // namespace erelong
