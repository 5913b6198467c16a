#include "erelong/futures/hedge.h"

#include <atomic>

#include "erelong/executors/bad_option.h"
#include "erelong/executors/refusal.h"
#include "erelong/futures/timeout.h"

namespace erelong::policy_internal {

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

Future<void> Gates::Add() {
  auto [gate, opened] = MakePromise<void>();
  gate.OnCancel(
      [gate = gate](absl::Status reason) { gate.Set(std::move(reason)); });
  gates_.push_back(std::move(gate));
  return std::move(opened);
}

void Gates::OnFailure(const absl::Status& error) {
  if (gates_.back().cancelled()) return;
  const bool retriable =
      !IsRefusal(error) &&
      (options_.retry_if ? options_.retry_if.CallOr(false, error)
                         : absl::IsUnavailable(error));
  if (retriable && OpenNext()) return;
  // Relaxed, here and below: the counter only hands out gates.
  size_t index = next_.exchange(gates_.size(), std::memory_order_relaxed);
  for (; index < gates_.size(); ++index) gates_[index].Set(error);
}

bool Gates::OpenNext() {
  if (next_.load(std::memory_order_relaxed) >= gates_.size() ||
      !spender_.TrySpend()) {
    return false;
  }
  const size_t index = next_.fetch_add(1, std::memory_order_relaxed);
  if (index >= gates_.size()) return false;
  gates_[index].Set();
  OpenAfterDelay(index + 1);
  return true;
}

bool Gates::IsNext(size_t index) const {
  return index < gates_.size() && !gates_[index].cancelled() &&
         next_.load(std::memory_order_relaxed) == index;
}

void Gates::OpenAfterDelay(size_t index) {
  if (!IsNext(index)) return;
  auto open = [self = shared_from_this(), index](const absl::Status& slept) {
    if (slept.ok() && self->IsNext(index)) self->OpenNext();
  };
  Future<void> timer =
      Sleep(options_.delay, site_).Handle(Inline(), std::move(open), {});
  // The hook only owns the timer, which so ends with the gate.
  gates_[index].OnCancel([timer = std::move(timer)] {});
}

}  // namespace erelong::policy_internal
