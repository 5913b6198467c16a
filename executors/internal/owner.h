// What ThreadPool, TbbArena and Serial have in common.

#ifndef ERELONG_EXECUTORS_INTERNAL_OWNER_H_
#define ERELONG_EXECUTORS_INTERNAL_OWNER_H_

#include <utility>

#include "absl/status/status.h"
#include "erelong/executors/executor.h"

namespace erelong::internal {

class ExecutorOwner {
 public:
  ExecutorOwner(const ExecutorOwner&) = delete;
  ExecutorOwner& operator=(const ExecutorOwner&) = delete;

  // The handle may outlive its owner.
  // NOLINTNEXTLINE(google-explicit-constructor)
  operator Executor() const { return executor_; }

  // See Executor::Execute().
  template <Nullary Fn>
  absl::Status Execute(Fn&& fn) const {
    return executor_.Execute(std::forward<Fn>(fn));
  }

 protected:
  explicit ExecutorOwner(ExecutorBackend* backend)
      : executor_(HandleTo(backend)) {}
  ~ExecutorOwner() = default;

  template <typename Backend>
  Backend& backend() const {
    return *static_cast<Backend*>(BackendOf(executor_));
  }

 private:
  const Executor executor_;
};

}  // namespace erelong::internal

#endif  // ERELONG_EXECUTORS_INTERNAL_OWNER_H_
