#include "erelong/adapters/asio/internal/operation.h"

#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "boost/asio/dispatch.hpp"
#include "boost/system/system_error.hpp"
#include "erelong/adapters/asio/status.h"
#include "erelong/executors/internal/backend.h"
#include "erelong/executors/internal/guard.h"
#include "erelong/executors/internal/refusals.h"
#include "erelong/futures/call.h"
#include "erelong/futures/timeout.h"

namespace erelong::internal {
namespace {

namespace asio = ::boost::asio;

absl::Status WithPayloadsOf(const absl::Status& source, absl::Status status) {
  source.ForEachPayload([&](std::string_view url, const absl::Cord& payload) {
    status.SetPayload(url, payload);
  });
  return status;
}

absl::Status Reworded(const absl::Status& status, std::string_view message) {
  return WithPayloadsOf(status, absl::Status(status.code(), message));
}

}  // namespace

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
  const ScopedExecutor scope(BackendOf(executor_.executor_));
  step();
  // A signal that comes between two steps reaches neither, and some composed
  // operations, such as Beast's reads, do not remember it.
  if (!reason_.ok()) Emit();
}

void AsioOperation::Emit() {
  if (!ended_) signal_.emit(asio::cancellation_type::terminal);
}

void AsioOperation::End() {
  ended_ = true;
  // What the slot holds must not outlive the context, as this object may.
  signal_.slot().clear();
}

absl::Status AsioOperation::Abandon() {
  End();
  return ExecutorError(
      executor_.executor_.name(),
      absl::UnavailableError("it dropped an operation unfinished"));
}

absl::Status AsioOperation::StatusOf(const absl::Status& status) const {
  return absl::IsCancelled(status) && !reason_.ok() ? reason_ : status;
}

absl::Status AsioOperation::StatusOf(
    const boost::system::error_code& error) const {
  const absl::Status status = ErrorCodeToStatus(error);
  if (reason_.ok() || !absl::IsUnknown(status)) return StatusOf(status);
  // It may be another library's word for a cancellation, or a real failure.
  const std::string both = absl::StrCat(
      reason_.message(), "; the operation ended with: ", status.message());
  return WithPayloadsOf(status, Reworded(reason_, both));
}

absl::Status AsioOperation::StatusOf(
    [[maybe_unused]] const std::exception_ptr& exception) const {
#ifdef __cpp_exceptions
  try {
    if (exception) std::rethrow_exception(exception);
  } catch (const boost::system::system_error& thrown) {
    return thrown.code() ? StatusOf(thrown.code()) : CaughtException();
  } catch (const std::system_error& thrown) {
    if (!thrown.code()) return CaughtException();
    return StatusOf(Reworded(ErrorCodeToStatus(thrown.code()), thrown.what()));
  } catch (...) {
    return CaughtException();
  }
#endif
  return absl::OkStatus();
}

}  // namespace erelong::internal
