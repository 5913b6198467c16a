// AsioExecutor: an io_context, thread_pool or strand of Boost.Asio as an
// Executor.
//
//   erelong::AsioExecutor strand(boost::asio::make_strand(io));
//   Fetch().Then(strand, Reply).Detach();  // It converts to Executor.
//
// Tasks are posted, so they wait while the context is stopped. Destroying the
// context drops those that are left, whose futures fail with kUnavailable, and
// later ones are refused with it. An AsioExecutor is not work: to keep run()
// going while a stage waits for something outside Asio, hold a work guard.
//
// Once a context has had an AsioExecutor, BlockingGet() in any of its handlers
// fails with kFailedPrecondition and is reported, since it could deadlock.
//
// Copies are equal. Const methods are thread-safe.

#ifndef ERELONG_ADAPTERS_ASIO_EXECUTOR_H_
#define ERELONG_ADAPTERS_ASIO_EXECUTOR_H_

#include <concepts>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "boost/asio/any_io_executor.hpp"
#include "boost/asio/execution_context.hpp"
#include "erelong/adapters/asio/internal/target.h"
#include "erelong/executors/executor.h"
#include "erelong/executors/plugin.h"
#include "erelong/executors/stats.h"

namespace erelong {
namespace internal {
class AsioOperation;
}  // namespace internal

class AsioExecutor {
 public:
  // `name` appears in errors and traces.
  explicit AsioExecutor(boost::asio::any_io_executor executor,
                        std::string name = "asio")
      : target_(
            std::make_shared<internal::AsioTarget>(std::move(executor), name)),
        executor_(MakeExecutor(std::move(name), target_)) {}

  template <std::derived_from<boost::asio::execution_context> Context>
  explicit AsioExecutor(Context& context, std::string name = "asio")
      : AsioExecutor(context.get_executor(), std::move(name)) {}

  // A move copies, so that no AsioExecutor is ever empty.
  AsioExecutor(const AsioExecutor&) = default;
  AsioExecutor& operator=(const AsioExecutor&) = default;

  // NOLINTNEXTLINE(google-explicit-constructor)
  operator Executor() const { return executor_; }

  // See Executor::Execute().
  template <Nullary Fn>
  absl::Status Execute(Fn&& fn) const {
    return executor_.Execute(std::forward<Fn>(fn));
  }

  // Counts erelong's tasks, not Asio's own handlers.
  ExecutorStats stats() const { return target_->stats(); }

 private:
  friend class internal::AsioOperation;

  std::shared_ptr<internal::AsioTarget> target_;
  Executor executor_;
};

}  // namespace erelong

#endif  // ERELONG_ADAPTERS_ASIO_EXECUTOR_H_
