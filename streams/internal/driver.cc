#include "erelong/streams/internal/driver.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "erelong/executors/default.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/call.h"

namespace erelong::streams_internal {

Executor ExecutorToYieldTo() {
  Executor current = CurrentExecutor();
  return current == Inline() ? DefaultExecutor() : current;
}

Driver::Driver(std::optional<SavedContext> context, bool borrows)
    : on_the_spot_(!context.has_value()),
      borrows_(borrows),
      context_(std::move(context).value_or(SavedContext())) {}

void Driver::Wake() {
  Lock lock(lock_);
  Launch(lock, /*yield_first=*/false);
}

void Driver::Stop(absl::Status reason) {
  Lock lock(lock_);
  if (!stop_.ok()) return;
  stop_ = std::move(reason);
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

void Driver::Lend() {
  if (!borrows_ || loan_.valid()) return;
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
  if (on_the_spot_ && !yield_first) return Run();
  // This sheds the waker's context, and bounds the stack. It is never refused.
  Inline()
      .Execute([self = shared_from_this(), yield_first] {
        yield_first ? self->Yield() : self->Run();
      })
      .IgnoreError();
}

void Driver::Yield() {
  Ready().Finally(ExecutorToYieldTo(),
                  [self = shared_from_this()](const absl::Status& /*refusal*/) {
                    Lock lock(self->lock_);
                    self->TakeOrders();
                    lock.unlock();
                    self->Run();
                  });
}

void Driver::Run() {
  const Waker self = shared_from_this();
  Poller poller{self};
  while (true) {
    bool spent = false;
    if (on_the_spot_) {
      spent = Advance(poller);
    } else if (hungry_ || end_.has_value()) {
      context_.Run([&] { spent = Advance(poller); }).Detach();
    }
    if (spent) return Yield();
    // A scope counts a saved context as work.
    if (closed_) context_ = {};
    Lock lock(lock_);
    if (Retire(lock)) return;
    TakeOrders();
  }
}

bool Driver::Advance(Poller& poller) {
  if (hungry_ && !end_.has_value()) {
    const Step step = PollRoot(poller);
    if (step == Step::kPending) return poller.budget <= 0;
    if (step == Step::kEnd) end_ = poller.status;
  }
  if (end_.has_value()) closed_ = CloseRoot(poller);
  return false;
}

bool Driver::Retire(Lock& lock) {
  if (closed_ && !closers_.empty()) [[unlikely]] {
    // In order, and before the consumer hears: a loan must have ended by the
    // time that its coroutine goes on.
    const std::vector<Promise<void>> closers = std::exchange(closers_, {});
    lock.unlock();
    for (const Promise<void>& closer : closers) closer.Set();
    lock.lock();
  }
  if (woken_) return false;
  running_ = false;
  Answer(lock);
  return true;
}

}  // namespace erelong::streams_internal
