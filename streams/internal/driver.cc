#include "erelong/streams/internal/driver.h"

#include <atomic>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "erelong/executors/default.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/call.h"

namespace erelong::streams_internal {
namespace {

// Where work that has spent its budget goes on: where a coroutine would resume.
Executor ExecutorToYieldTo() {
  Executor current = CurrentExecutor();
  return current == Inline() ? DefaultExecutor() : current;
}

}  // namespace

Driver::Driver(std::optional<HeldContext> context, bool borrows)
    : on_the_spot_(!context.has_value()),
      borrows_(borrows),
      held_(std::move(context).value_or(HeldContext())),
      context_(held_.Get()) {}

void Driver::StopWithItsScope() {
  held_.OnCancel([weak = weak_from_this()](absl::Status reason) {
    if (const auto self = weak.lock()) self->Stop(std::move(reason));
  });
}

void Driver::Wake() {
  Lock lock(lock_);
  Launch(lock, /*yield_first=*/false);
}

void Driver::Stop(absl::Status reason) {
  Lock lock(lock_);
  if (!stop_.ok()) return;
  stop_ = std::move(reason);
  told_to_stop_.store(true, std::memory_order_relaxed);
  Launch(lock, /*yield_first=*/false);
}

Future<void> Driver::Closed() {
  auto [promise, future] = MakePromise<void>();
  promise.OnCancel([self = shared_from_this()](absl::Status reason) {
    self->Stop(std::move(reason));
  });
  Lock lock(lock_);
  closers_.push_back(std::move(promise));
  Launch(lock, /*yield_first=*/false);
  return std::move(future);
}

void Driver::MakeLoan() {
  // The loan outlasts the deadline of the call that happens to make it.
  loan_ = Borrowing(WithoutContext([this] { return Closed(); }));
}

void Driver::Abandon() {
  Stop(absl::CancelledError("the stream was closed"));
  loan_ = {};
}

const absl::Status* Driver::end() const {
  // An error is not held up by work that owns its data.
  const bool due = end_.has_value() && (closed_ || (!end_->ok() && !borrows_));
  return due ? &*end_ : nullptr;
}

void Driver::TakeOrders() {
  woken_ = false;
  hungry_ = Hungry();
  stopping_ = !stop_.ok();
  if (stopping_ && !end_.has_value()) end_ = stop_;
}

void Driver::Launch(Lock& lock, bool yield_first) {
  if (std::exchange(running_, true)) {
    woken_ = true;
    return lock.unlock();
  }
  TakeOrders();
  lock.unlock();
  yield_first ? RunLater(Progress::kOutOfBudget) : Run();
}

void Driver::RunLater(Progress why) {
  // This also sheds the waker's context. It is never refused.
  Inline()
      .Execute([self = shared_from_this(), why] {
        if (why == Progress::kOutOfStack) return self->Run();
        Ready().Finally(ExecutorToYieldTo(),
                        [self](const absl::Status& /*refusal*/) {
                          Lock lock(self->lock_);
                          self->TakeOrders();
                          lock.unlock();
                          self->Run();
                        });
      })
      .IgnoreError();
}

void Driver::Run() {
  while (true) {
    const Progress progress = Advance();
    Lock lock(lock_);
    if (!GoesOn(lock, progress)) return;
  }
}

Driver::Progress Driver::Advance() {
  if (closed_ || (!hungry_ && !end_.has_value())) return Progress::kDone;
  if (on_the_spot_) return Work();
  Progress progress = Progress::kDone;
  if (!context_.TryCall([&] { progress = Work(); })) {
    return Progress::kOutOfStack;
  }
  // A scope counts a saved context as work.
  if (closed_) {
    context_ = {};
    held_ = {};
  }
  return progress;
}

Driver::Progress Driver::Work() {
  if (self_ == nullptr) self_ = shared_from_this();
  Poller poller{self_, told_to_stop_};
  if (!end_.has_value()) {
    const Step step = PollRoot(poller);
    if (step == Step::kPending && poller.budget <= 0) {
      return Progress::kOutOfBudget;
    }
    if (step != Step::kEnd) return Progress::kDone;
    end_ = poller.status;
  }
  closed_ = CloseRoot(poller);
  if (closed_) self_ = nullptr;
  return Progress::kDone;
}

bool Driver::GoesOn(Lock& lock, Progress progress) {
  if (progress != Progress::kDone) {
    lock.unlock();
    RunLater(progress);
    return false;
  }
  if (closed_ && !closers_.empty()) [[unlikely]] {
    // In order, and before the consumer hears: a loan must have ended by the
    // time that its coroutine goes on.
    const std::vector<Promise<void>> closers = std::exchange(closers_, {});
    lock.unlock();
    for (const Promise<void>& closer : closers) closer.Set();
    lock.lock();
  }
  if (woken_) {
    TakeOrders();
    lock.unlock();
    return true;
  }
  running_ = false;
  Answer(lock);
  return false;
}

}  // namespace erelong::streams_internal
