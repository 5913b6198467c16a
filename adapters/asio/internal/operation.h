#ifndef ERELONG_ADAPTERS_ASIO_INTERNAL_OPERATION_H_
#define ERELONG_ADAPTERS_ASIO_INTERNAL_OPERATION_H_

#include <exception>
#include <memory>
#include <source_location>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "boost/asio/any_io_executor.hpp"
#include "boost/asio/cancellation_signal.hpp"
#include "boost/system/error_code.hpp"
#include "erelong/adapters/asio/executor.h"
#include "erelong/futures/future.h"
#include "erelong/timers/deadline.h"

namespace erelong::internal {

// The untyped part of one Asio operation that ends in a future. Once that has
// started, only Abort() and AbortAt() may be called off its executor.
class AsioOperation : public std::enable_shared_from_this<AsioOperation> {
 public:
  explicit AsioOperation(const AsioExecutor& executor) : executor_(executor) {}

  // The executor for the operation's handlers, or why it must not start.
  absl::StatusOr<boost::asio::any_io_executor> Admit(Deadline deadline) const;

  boost::asio::cancellation_slot slot() { return signal_.slot(); }

  void Abort(absl::Status reason);

  // Calls Abort() at `deadline`, unless the returned future is dropped first.
  Future<void> AbortAt(Deadline deadline, std::source_location site);

  // Runs one of the operation's handlers: an intermediate one, or the last.
  void RunStep(absl::FunctionRef<void()> step);

  // Its last handler has been called. No signal is sent from now on.
  void End();

  // Ends the operation without that call, and returns the status of its future.
  absl::Status Abandon();

  // The status of its future, for an error that the last handler was given.
  absl::Status StatusOf(const boost::system::error_code& error) const;
  absl::Status StatusOf(const std::exception_ptr& exception) const;
  absl::Status StatusOf(const absl::Status& status) const;

 private:
  void Emit();

  const AsioExecutor executor_;
  boost::asio::cancellation_signal signal_;
  absl::Status reason_;  // Not OK once aborted.
  bool ended_ = false;
};

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_ASIO_INTERNAL_OPERATION_H_
