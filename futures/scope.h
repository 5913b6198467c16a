// Scope: owns work in flight, so that a service can stop cleanly.
//
//   erelong::Scope requests;
//   requests.Run([&] { return Serve(request); }).Detach();
//   ...
//   requests.Shutdown(absl::Seconds(5)).BlockingGet().IgnoreError();
//   pool.Shutdown();
//
// A scope counts every promise, stage and coroutine made under Run(), also
// those that are detached or that a timeout abandoned. It does not count stages
// attached to the future that Run() returns, so send the reply inside it.
// Scopes nest. Thread-safe.

#ifndef ERELONG_FUTURES_SCOPE_H_
#define ERELONG_FUTURES_SCOPE_H_

#include <memory>
#include <source_location>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/request/call.h"
#include "erelong/futures/internal/request/enclosing_requests.h"
#include "erelong/futures/internal/request/loan.h"
#include "erelong/futures/internal/request/request.h"
#include "erelong/futures/internal/request/roster.h"
#include "erelong/timers/deadline.h"

namespace erelong {

class Scope;

namespace internal {

class ScopeState;

// The part of a request that is its place in a scope, which may be null.
class ScopePart {
 public:
  inline explicit ScopePart(const Scope* scope);

  Binding binding() const { return {state_, this}; }
  absl::Status Apply(Request& request);

 private:
  ScopeState* const state_;
  Member member_;
};

}  // namespace internal

class Scope {
 public:
  Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  // Cancels the work, and waits for its functions and coroutines to end. Where
  // the thread may not wait, or after ten seconds, it gives their lines to the
  // handler of unhandled errors instead.
  ~Scope();

  // Calls `fn` in this scope. Instead it fails with kUnavailable after Join(),
  // and with the reason after Cancel().
  template <Nullary Fn>
  FutureOf<Fn> Run(
      Fn&& fn, std::source_location site = std::source_location::current()) {
    return internal::MakeCall<internal::Request, internal::ScopePart>(
        {.site = site}, {}, std::forward<Fn>(fn), this);
  }

  // Cancels all the work that is not shielded, now and from now on.
  void Cancel(absl::Status reason = absl::CancelledError("scope cancelled"));

  // Closes the scope to new calls of Run(), and succeeds once all its work has
  // ended. Cancelling this future changes nothing. Called by the scope's own
  // work, it does nothing and fails with kFailedPrecondition.
  Future<void> Join();

  // Join(), which also logs and cancels the work that is left after `grace`.
  Future<void> Shutdown(TimeLimit grace, std::source_location site =
                                             std::source_location::current());

  // What the work waits for, as text: each asynchronous stack by file and line,
  // with like stacks counted together and the commonest first. The work goes on
  // meanwhile.
  std::string DumpWaiting() const;

 private:
  friend class internal::ScopePart;

  const std::shared_ptr<internal::ScopeState> state_;
};

inline internal::ScopePart::ScopePart(const Scope* scope)
    : state_(scope != nullptr ? scope->state_.get() : nullptr) {}

// The result of `fn()`, once all the work that it started has ended, be that
// detached, shielded or abandoned. `fn` lives until then. If `fn` fails, or
// this future is cancelled, all that work is cancelled first.
template <Nullary Fn>
FutureOf<Fn> WithScope(
    Fn&& fn, std::source_location site = std::source_location::current()) {
  const auto start = [&] {
    return internal::Access::Release(
        internal::MakeCall<internal::JoiningRequest>({.site = site}, {},
                                                     std::forward<Fn>(fn)));
  };
  return internal::Access::Wrap<internal::ValueOf<FutureOf<Fn>>>(
      internal::StandInForBorrowers(start, site));
}

}  // namespace erelong

#endif  // ERELONG_FUTURES_SCOPE_H_
