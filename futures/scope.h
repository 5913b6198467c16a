// Scope: owns work in flight, so that a service can stop cleanly.
//
//   erelong::Scope requests;
//   requests.Run([&] { return Serve(request); }).Detach();
//   ...
//   if (!erelong::Within(requests.Join(), grace).BlockingGet().ok()) {
//     requests.Cancel();
//     requests.Join().BlockingGet().IgnoreError();
//   }
//   pool.Shutdown();
//
// A scope counts every promise, stage and coroutine made under Run(), also
// those that are detached or that a timeout abandoned. It does not count stages
// attached to the future that Run() returns, so send the reply inside it.
// Scopes nest. Thread-safe.

#ifndef ERELONG_FUTURES_SCOPE_H_
#define ERELONG_FUTURES_SCOPE_H_

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "erelong/base/context.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/call.h"

namespace erelong {
namespace internal {
class ScopeState;
}  // namespace internal

class Scope {
 public:
  Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  // Cancels the work, and does not wait for it.
  ~Scope();

  // Calls `fn` in this scope. Instead it fails with kUnavailable after Join(),
  // and with the reason after Cancel().
  template <Nullary Fn>
  FutureOf<Fn> Run(Fn&& fn) {
    absl::StatusOr<const internal::Context*> context = Enter();
    if (!context.ok()) {
      return Failed<internal::ValueOf<FutureOf<Fn>>>(
          std::move(context).status());
    }
    return internal::CallUnder(*context, std::forward<Fn>(fn));
  }

  // Cancels all the work that is not shielded, now and from now on.
  void Cancel(absl::Status reason = absl::CancelledError("scope cancelled"));

  // Closes the scope to new calls of Run(), and succeeds once all its work has
  // ended. Cancelling this future leaves the work alone. Called by the scope's
  // own work, it does nothing and fails with kFailedPrecondition.
  Future<void> Join();

 private:
  absl::StatusOr<const internal::Context*> Enter();

  const std::shared_ptr<internal::ScopeState> state_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_SCOPE_H_
