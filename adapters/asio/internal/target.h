#ifndef ERELONG_ADAPTERS_ASIO_INTERNAL_TARGET_H_
#define ERELONG_ADAPTERS_ASIO_INTERNAL_TARGET_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "boost/asio/any_io_executor.hpp"
#include "erelong/base/intrusive_list.h"
#include "erelong/base/platform.h"
#include "erelong/executors/plugin.h"
#include "erelong/executors/stats.h"

namespace erelong::internal {

// An Asio executor that may outlive its execution context. Asio's own may not:
// even destroying a strand touches the context.
class AsioTarget final : public ExecutorPlugin,
                         public ListNode,
                         public std::enable_shared_from_this<AsioTarget> {
 public:
  AsioTarget(boost::asio::any_io_executor executor, std::string name);
  ~AsioTarget() override;

  // Calls `use`, during which the context's destruction waits, or returns why
  // there is no context.
  absl::Status Use(
      absl::FunctionRef<void(const boost::asio::any_io_executor&)> use) const;

  absl::Status Submit(Task& task) override;

  ExecutorStats stats() const;

 private:
  class Registry;
  class Service;
  class Posted;

  const std::string name_;
  std::shared_ptr<Registry> registry_;     // Null for an empty executor.
  boost::asio::any_io_executor executor_;  // Emptied by the registry.
  // Relaxed throughout: they order nothing.
  Atomic<int64_t> queued_{0};
  Atomic<int64_t> running_{0};
  Atomic<int64_t> executed_{0};
  Atomic<int64_t> refused_{0};
};

}  // namespace erelong::internal

#endif  // ERELONG_ADAPTERS_ASIO_INTERNAL_TARGET_H_
