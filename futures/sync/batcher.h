// Batcher: turns loads of single keys into one call for many.
//
//   erelong::Batcher<int64_t, User> users(
//       pool, {.max_size = 100, .max_delay = absl::Milliseconds(2)},
//       [&db](std::vector<int64_t> ids) { return db.SelectUsers(ids); });
//   erelong::Future<User> user = users.Load(17);
//
// A batch belongs to no one caller. It sees no caller's deadline, values or
// scope, so give it a timeout of its own. It is cancelled when its last waiter
// leaves.
//
// Thread-safe. It may be destroyed with work in flight: the open batch is then
// sent, and every waiter is still answered.

#ifndef ERELONG_FUTURES_SYNC_BATCHER_H_
#define ERELONG_FUTURES_SYNC_BATCHER_H_

#include <concepts>
#include <cstdint>
#include <iterator>
#include <memory>
#include <mutex>
#include <source_location>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/call.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/event.h"
#include "erelong/futures/sync/internal/key.h"
#include "erelong/futures/sync/internal/shared_call.h"
#include "erelong/futures/sync/wait_stats.h"  // IWYU pragma: export
#include "erelong/futures/sync/work_gate.h"
#include "erelong/futures/timeout.h"
#include "erelong/futures/wait_queue.h"
#include "erelong/timers/timer.h"

namespace erelong {

struct BatcherOptions {
  // A batch is sent once this many loads have joined it,
  int64_t max_size = 100;
  // or this long after the first.
  absl::Duration max_delay = absl::Milliseconds(1);
  // Over all batches, sent or not.
  int64_t max_waiting = kDefaultMaxWaiting;
  // Null stands for DefaultTimer(), whatever timer a caller has.
  const Timer* timer = nullptr;
};

struct BatcherStats : WaitStats {
  // The calls of the function, and their keys, since the object's creation.
  int64_t batches = 0;
  int64_t keys = 0;
};

namespace sync_internal {
absl::Status Validate(const BatcherOptions& options, const WaitRoom& room);
}  // namespace sync_internal

// A function that takes a std::vector<K>, and gives an absl::flat_hash_map<K,
// V> as a stage would. It is const, since calls may overlap.
template <typename Fn, typename K, typename V>
concept LoadsBatch =
    std::move_constructible<Fn> && std::invocable<const Fn&, std::vector<K>> &&
    std::same_as<FutureOf<Fn, std::vector<K>>,
                 Future<absl::flat_hash_map<K, V>>>;

// `K` needs absl::Hash and `==`.
template <sync_internal::Key K, FutureValue V>
  requires std::copy_constructible<V>
class Batcher {
 public:
  using Reply = absl::flat_hash_map<K, V>;

  // Calls `load(keys)` on `executor` for each batch. The keys are distinct, in
  // order of arrival, and leave out those whose callers have left.
  template <LoadsBatch<K, V> Fn>
  Batcher(Executor executor, BatcherOptions options, Fn load,
          std::source_location site = std::source_location::current())
      : state_(std::make_shared<State>(
            std::move(executor), options, site,
            [load = std::move(load), site](std::vector<K> keys) {
              return CallAsStage(
                  [load = &load, keys = std::move(keys)]() mutable {
                    return (*load)(std::move(keys));
                  },
                  site);
            })) {}
  Batcher(const Batcher&) = delete;
  Batcher& operator=(const Batcher&) = delete;
  ~Batcher() { Flush(); }

  // kInvalidArgument if an option is invalid. Load() then fails with it.
  const absl::Status& status() const { return state_->status; }

  // The value for `key`, the error of its batch, or kNotFound if the reply
  // lacks it. Fails with kResourceExhausted if too many wait. A caller that is
  // cancelled, or reaches the current deadline, leaves at once and alone.
  Future<V> Load(K key,
                 std::source_location site = std::source_location::current()) {
    if (!status().ok()) return Failed<V>(status());
    absl::StatusOr<WorkGate::Ticket> ticket = gate_.Enter();
    if (!ticket.ok()) return Failed<V>(ticket.status());
    auto wanted = std::make_shared<const K>(std::move(key));
    sync_internal::AnySharedCall::Waiter waiter(state_->room, site);

    std::unique_lock lock(state_->room);
    const bool first = state_->open == nullptr;
    const std::shared_ptr<Batch> batch =
        first ? std::make_shared<Batch>(state_) : state_->open->Share();
    if (!batch->Join(waiter)) {
      lock.unlock();
      return Failed<V>(state_->room.FullError(site));
    }
    state_->open = batch.get();
    batch->keys.push_back(wanted);
    const bool full = std::ssize(batch->keys) == state_->options.max_size;
    if (full) batch->Seal();
    lock.unlock();

    Future<V> value = batch->AwaitValue(
        waiter,
        [wanted = std::move(wanted)](const Reply& reply) -> absl::StatusOr<V> {
          const auto found = reply.find(*wanted);
          if (found != reply.end()) return found->second;
          return absl::NotFoundError("the reply to the batch lacks this key");
        },
        site);
    if (full) batch->due.Set();
    if (first) {
      batch->Start(
          *std::move(ticket), [batch] { return batch->SendWhenDue(); },
          state_->site);
    }
    return value;
  }

  // Sends the open batch, if there is one, without waiting for more keys.
  void Flush() {
    std::unique_lock lock(state_->room);
    if (state_->open == nullptr) return;
    const std::shared_ptr<Batch> batch = state_->open->Share();
    batch->Seal();
    lock.unlock();
    batch->due.Set();
  }

  // Flushes, fails later loads with kUnavailable, and succeeds once every batch
  // has really ended, also those that were cancelled.
  Future<void> Close(
      std::source_location site = std::source_location::current()) {
    Future<void> ended = gate_.Join(site);
    Flush();
    return ended;
  }

  BatcherStats stats() const {
    const std::lock_guard lock(state_->room);
    return {state_->room.counts(), state_->batches, state_->keys};
  }

 private:
  using Function = absl::AnyInvocable<Future<Reply>(std::vector<K>) const>;
  struct Batch;

  struct State {
    State(Executor on, BatcherOptions given, std::source_location where,
          Function function)
        : executor(std::move(on)),
          options(given),
          site(where),
          load(std::move(function)) {}

    const Executor executor;
    const BatcherOptions options;
    const std::source_location site;
    const Function load;
    WaitRoom room{"BatcherOptions.max_waiting", options.max_waiting};
    const absl::Status status = sync_internal::Validate(options, room);
    Batch* open = nullptr;
    int64_t batches = 0;
    int64_t keys = 0;
  };

  struct Batch final : sync_internal::SharedCall<Reply> {
    explicit Batch(const std::shared_ptr<State>& owner)
        : sync_internal::SharedCall<Reply>(owner), state(owner.get()) {}

    std::shared_ptr<Batch> Share() {
      return std::static_pointer_cast<Batch>(this->shared_from_this());
    }

    Future<Reply> SendWhenDue() {
      const auto wait = [this] {
        return WithinOr(due.Wait(), state->options.max_delay, state->site)
            .Then(state->executor, [this] { return Send(); }, state->site);
      };
      const Timer* timer = state->options.timer;
      return timer != nullptr ? WithTimer(*timer, wait) : wait();
    }

    Future<Reply> Send() {
      std::unique_lock lock(state->room);
      this->Seal();
      lock.unlock();
      std::vector<K> distinct = DistinctKeys();
      if (distinct.empty()) return Ready(Reply());
      lock.lock();
      ++state->batches;
      state->keys += std::ssize(distinct);
      lock.unlock();
      return state->load(std::move(distinct));
    }

    // Needs a batch that is sealed.
    std::vector<K> DistinctKeys() const {
      using KeyRef = sync_internal::KeyRef<K>;
      std::vector<K> distinct;
      // So that no key moves while `seen` refers to it.
      distinct.reserve(keys.size());
      absl::flat_hash_set<KeyRef, typename KeyRef::Hash> seen(keys.size());
      for (const std::weak_ptr<const K>& weak : keys) {
        const std::shared_ptr<const K> key = weak.lock();
        if (key == nullptr) continue;
        distinct.push_back(*key);
        if (!seen.insert(KeyRef(distinct.back())).second) distinct.pop_back();
      }
      return distinct;
    }

    void Unlist() override { state->open = nullptr; }

    State* const state;
    // Each belongs to its waiter, and so expires when that leaves.
    std::vector<std::weak_ptr<const K>> keys;
    Event due;
  };

  const std::shared_ptr<State> state_;
  WorkGate gate_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_SYNC_BATCHER_H_
