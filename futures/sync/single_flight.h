// SingleFlight: callers that ask for the same key at once share one call.
//
//   erelong::SingleFlight<std::string, User> flights;
//   erelong::Future<User> user = flights.Run(id, [id] { return Fetch(id); });
//
// A flight belongs to no one caller. It sees no caller's deadline, values or
// scope, so give it a timeout of its own. It is cancelled when its last waiter
// leaves. Nothing is cached: once a flight has ended, the next call starts one.
//
// Thread-safe. It may be destroyed with work in flight, which then goes on.

#ifndef ERELONG_FUTURES_SYNC_SINGLE_FLIGHT_H_
#define ERELONG_FUTURES_SYNC_SINGLE_FLIGHT_H_

#include <concepts>
#include <cstdint>
#include <memory>
#include <mutex>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/internal/key.h"
#include "erelong/futures/sync/internal/shared_call.h"
#include "erelong/futures/sync/wait_stats.h"  // IWYU pragma: export
#include "erelong/futures/sync/work_gate.h"
#include "erelong/futures/wait_queue.h"

namespace erelong {

struct SingleFlightOptions {
  // Over all keys. The caller that starts a flight counts too.
  int64_t max_waiting = kDefaultMaxWaiting;
};

struct SingleFlightStats : WaitStats {
  // Flights that a caller could join now.
  int64_t flights = 0;
  // Flights since the object's creation. The rest of `waited` joined one.
  int64_t started = 0;
};

// `K` needs absl::Hash and `==`. The latter is called under a lock.
template <sync_internal::Key K, FutureValue V>
class SingleFlight {
  static_assert(std::is_void_v<V> || std::copy_constructible<V>,
                "SingleFlight copies the value to each caller; use a "
                "std::shared_ptr to a value that cannot be copied");

 public:
  SingleFlight() : SingleFlight(SingleFlightOptions()) {}
  explicit SingleFlight(SingleFlightOptions options)
      : table_(std::make_shared<Table>(options)) {}
  SingleFlight(const SingleFlight&) = delete;
  SingleFlight& operator=(const SingleFlight&) = delete;

  // kInvalidArgument if an option is invalid. Run() then fails with it.
  const absl::Status& status() const { return table_->status; }

  // The result of the flight for `key`. If there is none, it calls `fn()` to
  // start one. Fails with kResourceExhausted if too many wait. A caller that is
  // cancelled, or reaches the current deadline, leaves at once, unless it is a
  // coroutine from which the flight borrows.
  template <Nullary Fn>
    requires std::same_as<FutureOf<Fn>, Future<V>>
  Future<V> Run(K key, Fn&& fn,
                std::source_location site = std::source_location::current()) {
    if (!status().ok()) return Failed<V>(status());
    absl::StatusOr<WorkGate::Ticket> ticket = gate_.Enter();
    if (!ticket.ok()) return Failed<V>(ticket.status());
    const auto own = std::make_shared<Flight>(table_, std::move(key));
    typename Flight::Waiter waiter(table_->room, site);
    const std::shared_ptr<Flight> flight = table_->Join(own, waiter);
    if (flight == nullptr) return Failed<V>(table_->room.FullError(site));
    Future<V> result = flight->Receive(waiter, site);
    if (flight != own) return result;
    // The flight ends this promise by dropping it.
    Promise<void> loan;
    if (Borrows<std::decay_t<Fn>>(fn)) {
      result = Lend(std::move(result), loan, site);
    }
    flight->Start(std::pair(*std::move(ticket), std::move(loan)),
                  std::forward<Fn>(fn), site);
    return result;
  }

  // Later callers do not join the present flight for `key`, as after a write
  // that it may have missed. Its waiters still get its result.
  void Forget(const K& key) {
    const KeyRef ref(key);
    const std::lock_guard lock(table_->room);
    const auto found = table_->flights.find(ref);
    if (found != table_->flights.end()) found->second->Seal();
  }

  // Fails later calls with kUnavailable, and succeeds once every flight has
  // really ended, also those that were cancelled.
  Future<void> Close(
      std::source_location site = std::source_location::current()) {
    return gate_.Join(site);
  }

  SingleFlightStats stats() const {
    const std::lock_guard lock(table_->room);
    return {table_->room.counts(), static_cast<int64_t>(table_->flights.size()),
            table_->started};
  }

 private:
  using KeyRef = sync_internal::KeyRef<K>;
  struct Table;

  struct Flight final : sync_internal::SharedCall<V> {
    using Waiter = sync_internal::AnySharedCall::Waiter;

    Flight(const std::shared_ptr<Table>& owner, K given)
        : sync_internal::SharedCall<V>(owner),
          table(owner.get()),
          key(std::move(given)) {}

    Future<V> Receive(Waiter& waiter, std::source_location site) {
      if constexpr (std::is_void_v<V>) {
        return waiter.Await();
      } else {
        return this->AwaitValue(
            waiter, [](const V& value) { return value; }, site);
      }
    }

    void Unlist() override { table->flights.erase(ref); }

    Table* const table;
    const K key;
    const KeyRef ref{key};
  };

  struct Table {
    explicit Table(SingleFlightOptions options)
        : room("SingleFlightOptions.max_waiting", options.max_waiting) {}

    // The flight for the key of `own`, which may be `own`. Null if it is full.
    std::shared_ptr<Flight> Join(const std::shared_ptr<Flight>& own,
                                 typename Flight::Waiter& waiter) {
      const std::lock_guard lock(room);
      const auto [entry, added] = flights.try_emplace(own->ref, own.get());
      Flight& flight = *entry->second;
      if (!flight.Join(waiter)) {
        if (added) flights.erase(entry);
        return nullptr;
      }
      started += added ? 1 : 0;
      return std::static_pointer_cast<Flight>(flight.shared_from_this());
    }

    WaitRoom room;
    const absl::Status status = room.Validate(/*least=*/1);
    absl::flat_hash_map<KeyRef, Flight*, typename KeyRef::Hash> flights;
    int64_t started = 0;
  };

  // The flight may go on after its first caller has heard. So `result` races
  // with a borrower that never wins, and that lasts as long as `loan`. A
  // coroutine waits for that loser, and any other consumer hears on time.
  static Future<V> Lend(Future<V> result, Promise<void>& loan,
                        std::source_location site) {
    auto ends = MakePromise<void>();
    loan = std::move(ends.first);
    const auto lose = [](const absl::Status& /*ended*/) {
      auto never = MakePromise<V>();
      never.first.OnCancel([promise = never.first](absl::Status reason) {
        promise.Set(std::move(reason));
      });
      return std::move(never.second);
    };
    return Race(std::move(result),
                Borrowing(std::move(ends.second), site).Handle(Inline(), lose));
  }

  const std::shared_ptr<Table> table_;
  WorkGate gate_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_SYNC_SINGLE_FLIGHT_H_
