// WorkGate: counts work in progress, so that its owner can wait for the last.
//
//   absl::StatusOr<erelong::WorkGate::Ticket> ticket = gate.Enter();
//   if (!ticket.ok()) return ticket.status();
//   client.Send(request, [ticket = *std::move(ticket)](Reply reply) { ... });
//   ...
//   co_await erelong::Try(gate.Join());
//
// Unlike a Scope, it counts only what holds a ticket, cancels nothing, and
// never blocks a thread.
//
// Thread-safe. It may be destroyed with work inside: tickets stay valid, and a
// pending Join() still succeeds when the last one leaves.

#ifndef ERELONG_FUTURES_SYNC_WORK_GATE_H_
#define ERELONG_FUTURES_SYNC_WORK_GATE_H_

#include <cstdint>
#include <memory>
#include <source_location>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "erelong/futures/call.h"
#include "erelong/futures/future.h"

namespace erelong {

struct WorkGateStats {
  int64_t inside = 0;
  // Calls that found the gate closed, since its creation.
  int64_t refused = 0;
};

class WorkGate {
  struct State;
  struct Leave {
    void operator()(State* state) const noexcept;
  };

 public:
  // Counts as work until it is destroyed. Move-only.
  class Ticket {
   public:
    // Counts as nothing.
    Ticket() = default;

   private:
    friend class WorkGate;

    explicit Ticket(State* state) : state_(state) {}

    std::unique_ptr<State, Leave> state_;
  };

  WorkGate();
  WorkGate(const WorkGate&) = delete;
  WorkGate& operator=(const WorkGate&) = delete;
  ~WorkGate() { Close(); }

  // Fails with kUnavailable once the gate is closed.
  absl::StatusOr<Ticket> Enter();

  // Calls `fn` with a ticket, which it holds as KeepUntilEnded() would.
  template <Nullary Fn>
  FutureOf<Fn> Run(
      Fn&& fn, std::source_location site = std::source_location::current()) {
    absl::StatusOr<Ticket> ticket = Enter();
    if (!ticket.ok()) {
      return Failed<typename FutureOf<Fn>::value_type>(
          ErrorAt(site, ticket.status()));
    }
    return KeepUntilEnded(*std::move(ticket), std::forward<Fn>(fn), site);
  }

  void Close();

  // Closes the gate, and succeeds once it is empty. It waits as Event::Wait()
  // does. If it is cancelled, the gate stays closed and the work goes on.
  Future<void> Join(
      std::source_location site = std::source_location::current());

  bool closed() const;
  WorkGateStats stats() const;

 private:
  const std::shared_ptr<State> state_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_SYNC_WORK_GATE_H_
