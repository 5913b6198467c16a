#include "erelong/futures/hedge.h"

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

#include "erelong/base/platform.h"
#include "erelong/executors/internal/guard.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/internal/policies/attempts.h"
#include "erelong/futures/internal/policies/bad_option.h"
#include "erelong/futures/timeout.h"

namespace erelong::internal {
namespace {

absl::Status Validate(const HedgeOptions& options) {
  if (options.delay < absl::ZeroDuration()) {
    return BadOption("HedgeOptions.delay", "set, and not negative",
                     options.delay);
  }
  if (options.max_attempts < 1 || options.max_attempts > 100) {
    return BadOption("HedgeOptions.max_attempts", "from 1 to 100",
                     options.max_attempts);
  }
  return options.budget ? options.budget->status() : absl::OkStatus();
}

// A hedge is Any() of all its attempts, where each backup waits behind a gate.
// The gates open in order, each after the delay or when an attempt fails. When
// no more may open, they fail with the error of an attempt.
class Hedging : public std::enable_shared_from_this<Hedging> {
 public:
  Hedging(std::shared_ptr<Attempts> attempts, const HedgeOptions& options)
      : attempts_(std::move(attempts)),
        options_(options),
        gates_(options.max_attempts - 1) {}

  Future<Opaque> Run(Future<Opaque> first) {
    // Every gate exists before a failure of `first` can open one.
    std::vector<Future<Opaque>> all(1);
    all.reserve(options_.max_attempts);
    for (Promise<void>& gate : gates_) all.push_back(BackupBehind(gate));
    all.front() = Watch(std::move(first));
    Future<Opaque> winner = Any(std::move(all));
    OpenAfterDelay(0);
    return winner;
  }

 private:
  Future<Opaque> BackupBehind(Promise<void>& gate) {
    auto [promise, opened] = MakePromise<void>();
    gate = std::move(promise);
    gate.OnCancel([gate](absl::Status reason) { gate.Set(std::move(reason)); });
    return std::move(opened).Then(
        Inline(),
        [self = shared_from_this()] {
          return self->Watch(Attempts::Start(self->attempts_));
        },
        {});
  }

  Future<Opaque> Watch(Future<Opaque> attempt) {
    return ObserveStatus(std::move(attempt), [self = shared_from_this()](
                                                 const absl::Status& status) {
      if (!status.ok()) self->OnFailure(status);
    });
  }

  void OnFailure(const absl::Status& error) {
    // Cancellation marks every gate before an attempt can fail of it.
    if (gates_.back().cancelled()) return;
    if (IsRetriable(error) && OpenNext()) return;
    // Relaxed, here and below: the counter only hands out gates.
    size_t index = next_.exchange(gates_.size(), std::memory_order_relaxed);
    for (; index < gates_.size(); ++index) gates_[index].Set(error);
  }

  bool IsRetriable(const absl::Status& error) const {
    if (options_.retry_if == nullptr) return absl::IsUnavailable(error);
    return Guard([&] { return options_.retry_if(error); },
                 [](const absl::Status& thrown) {
                   ReportUnhandledError(thrown);
                   return false;
                 });
  }

  bool OpenNext() {
    if (next_.load(std::memory_order_relaxed) >= gates_.size() ||
        !attempts_->TryPayForAnother()) {
      return false;
    }
    const size_t index = next_.fetch_add(1, std::memory_order_relaxed);
    if (index >= gates_.size()) return false;
    gates_[index].Set();
    OpenAfterDelay(index + 1);
    return true;
  }

  bool IsNext(size_t index) const {
    return index < gates_.size() && !gates_[index].cancelled() &&
           next_.load(std::memory_order_relaxed) == index;
  }

  void OpenAfterDelay(size_t index) {
    if (!IsNext(index)) return;
    Future<void> timer = Sleep(options_.delay, attempts_->site())
                             .Handle(Inline(),
                                     [self = shared_from_this(),
                                      index](const absl::Status& slept) {
                                       if (slept.ok() && self->IsNext(index)) {
                                         self->OpenNext();
                                       }
                                     },
                                     {});
    // The hook only owns the timer, which so ends with the gate.
    gates_[index].OnCancel([timer = std::move(timer)] {});
  }

  const std::shared_ptr<Attempts> attempts_;
  const HedgeOptions options_;
  std::vector<Promise<void>> gates_;
  // The first gate that is still shut.
  Atomic<size_t> next_{0};
};

}  // namespace

Future<Opaque> StartHedge(const HedgeOptions& options, Job&& job) {
  if (absl::Status invalid = Validate(options); !invalid.ok()) {
    return Failed<Opaque>(std::move(invalid));
  }
  const auto attempts =
      std::make_shared<Attempts>(std::move(job), options.budget);
  Future<Opaque> result = Attempts::Start(attempts);
  if (options.max_attempts > 1 && !HasSucceeded(result)) {
    result =
        std::make_shared<Hedging>(attempts, options)->Run(std::move(result));
  }
  return attempts->EarnFrom(std::move(result));
}

}  // namespace erelong::internal
