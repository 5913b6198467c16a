#include "erelong/adapters/asio/internal/operation.h"

#include <utility>

#include "boost/asio/dispatch.hpp"
#include "boost/asio/error.hpp"
#include "boost/system/system_error.hpp"
#include "erelong/adapters/asio/status.h"
#include "erelong/base/context.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/executors/internal/guard.h"
#include "erelong/executors/internal/refusals.h"
#include "erelong/futures/timeout.h"

namespace erelong::internal {

namespace asio = ::boost::asio;

absl::StatusOr<asio::any_io_executor> AsioOperation::Admit(
    Deadline deadline) const {
  if (absl::Status late = CheckDeadline(); !late.ok()) return late;
  if (deadline.expired()) {
    return absl::DeadlineExceededError(
        "the operation's limit passed before it could start");
  }
  asio::any_io_executor copy;
  absl::Status status = executor_.target_->Use(
      [&](const asio::any_io_executor& executor) { copy = executor; });
  if (!status.ok()) return status;
  return copy;
}

void AsioOperation::Abort(absl::Status reason) {
  auto abort = [self = shared_from_this(), why = std::move(reason)] {
    // Only the first abort signals: the socket may be gone before a second
    // runs.
    if (!self->reason_.ok()) return;
    self->reason_ = why;
    self->Emit();
  };
  // Dispatched, not posted: code on the executor that drops a future may go on
  // to destroy the socket, which the signal touches. If the context is gone, so
  // is the operation.
  executor_.target_
      ->Use([&](const asio::any_io_executor& executor) {
        asio::dispatch(executor, std::move(abort));
      })
      .IgnoreError();
}

Future<void> AsioOperation::AbortAt(Deadline deadline,
                                    std::source_location site) {
  return FailAfter(deadline, site)
      .Recover(Inline(), [self = shared_from_this()](absl::Status reason) {
        self->Abort(std::move(reason));
      });
}

void AsioOperation::RunStep(absl::FunctionRef<void()> step) {
  const ScopedExecutor scope(executor_.executor_.backend());
  step();
  // A signal that comes between two steps reaches neither, and some composed
  // operations, such as Beast's reads, do not remember it.
  if (!reason_.ok()) Emit();
}

void AsioOperation::Emit() {
  if (!ended_) signal_.emit(asio::cancellation_type::terminal);
}

absl::Status AsioOperation::End(absl::Status status) {
  ended_ = true;
  // What the slot holds must not outlive the context, as this object may.
  signal_.slot().clear();
  return status;
}

absl::Status AsioOperation::Finish(const boost::system::error_code& error) {
  const bool aborted = error == asio::error::operation_aborted && !reason_.ok();
  return End(aborted ? reason_ : ErrorCodeToStatus(error));
}

absl::Status AsioOperation::Finish(
    [[maybe_unused]] const std::exception_ptr& exception) {
#ifdef __cpp_exceptions
  try {
    if (exception) std::rethrow_exception(exception);
  } catch (const boost::system::system_error& thrown) {
    return thrown.code() ? Finish(thrown.code()) : End(CaughtException());
  } catch (...) {
    return End(CaughtException());
  }
#endif
  return End(absl::OkStatus());
}

absl::Status AsioOperation::Abandon() {
  return End(ExecutorError(
      executor_.executor_.name(),
      absl::UnavailableError("it dropped an operation unfinished")));
}

}  // namespace erelong::internal
