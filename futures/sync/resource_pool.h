// ResourcePool: lends out connections, or anything else that is slow to make.
//
//   erelong::ResourcePool<Connection> connections(pool, {.max_size = 8}, Dial);
//
//   erelong::Lease<Connection> lease =
//       co_await erelong::Try(connections.Acquire());
//   Rows rows = co_await erelong::Try(lease->Query(sql));
//   lease.Return();
//
// It connects on demand, in no caller's context. Waiters are served first come
// first served, by whichever resource is free first.
//
// Thread-safe. Its destructor closes it without waiting, and leases stay valid.

#ifndef ERELONG_FUTURES_SYNC_RESOURCE_POOL_H_
#define ERELONG_FUTURES_SYNC_RESOURCE_POOL_H_

#include <concepts>
#include <memory>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/log/absl_check.h"
#include "absl/status/status.h"
#include "erelong/executors/executor.h"
#include "erelong/futures/as_local.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/call.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/internal/pool_state.h"
#include "erelong/futures/sync/resource_pool_options.h"  // IWYU pragma: export
#include "erelong/futures/wait_queue.h"

namespace erelong {

template <typename T>
concept Resource = FutureValue<T> && std::move_constructible<T>;

// A function that gives a T as a stage would. It is const, since calls may
// overlap.
template <typename Fn, typename T>
concept Connects = std::move_constructible<Fn> && std::invocable<const Fn&> &&
                   std::same_as<FutureOf<Fn>, Future<T>>;

template <Resource T>
class ResourcePool;

// The sole use of one resource. Call Return() when that is fit for the next
// user. A lease that is used and then merely destroyed, as after an error or a
// timeout, discards its resource, since a reply may be unread on it. One that
// was never used returns it.
template <Resource T>
class [[nodiscard]] Lease {
 public:
  // Holds nothing.
  Lease() = default;
  Lease(Lease&&) noexcept = default;
  Lease& operator=(Lease other) noexcept {
    std::swap(slot_, other.slot_);
    std::swap(used_, other.used_);
    return *this;
  }
  ~Lease() { End(/*keep=*/!used_); }

  // These need a lease that is held.
  T& operator*() const {
    ABSL_CHECK(held()) << "erelong: this lease holds no resource";
    used_ = true;
    // So a coroutine that gives up on a call of the resource keeps the lease
    // until that has ended.
    return AsLocal(static_cast<Slot&>(*slot_).resource);
  }
  T* operator->() const { return std::addressof(**this); }

  // Each ends the lease, if it is held. A waiter's inline stages may run here.
  void Return() { End(held() && slot_->Usable()); }
  void Discard() { End(/*keep=*/false); }

  bool held() const { return slot_ != nullptr; }

 private:
  friend class ResourcePool<T>;

  using Check = absl::AnyInvocable<bool(const T&) const>;

  struct Slot final : sync_internal::Slot {
    Slot(T&& made, const Check& given)
        : resource(std::move(made)), check(given) {}

    bool Usable() noexcept override { return !check || check(resource); }

    T resource;
    const Check& check;
  };

  explicit Lease(sync_internal::SlotPtr slot) : slot_(std::move(slot)) {}

  void End(bool keep) {
    if (held()) sync_internal::PoolState::TakeBack(std::move(slot_), keep);
  }

  sync_internal::SlotPtr slot_;
  mutable bool used_ = false;
};

template <Resource T>
class ResourcePool {
 public:
  // Calls `connect()` on `executor`, under a deadline of `connect_timeout`. If
  // that fails, the first waiter gets the error. `is_usable`, which must not
  // throw, is asked when a resource is returned and when it stops being idle.
  template <Connects<T> Fn>
  ResourcePool(Executor executor, ResourcePoolOptions options, Fn connect,
               absl::AnyInvocable<bool(const T&) const> is_usable = nullptr,
               std::source_location site = std::source_location::current())
      : state_(std::make_shared<State>(
            std::move(executor), options, site,
            [connect = std::move(connect), site] {
              return CallAsStage([connect = &connect] { return (*connect)(); },
                                 site);
            },
            std::move(is_usable))) {}
  ResourcePool(const ResourcePool&) = delete;
  ResourcePool& operator=(const ResourcePool&) = delete;
  ~ResourcePool() { state_->Close(); }

  // kInvalidArgument if an option is invalid. Acquire() then fails with it.
  const absl::Status& status() const { return state_->status(); }

  // Fails with kResourceExhausted if the queue is full. A waiter that is
  // cancelled, or reaches the current deadline, leaves at once and has taken no
  // resource. Its connect goes on, for the next.
  Future<Lease<T>> Acquire(
      std::source_location site = std::source_location::current()) {
    return state_->Acquire(site);
  }

  // Calls `fn(T&)` on `executor`, and holds the lease until its work has really
  // ended. The resource is returned if `fn` succeeds, and else discarded.
  template <typename Fn>
    requires std::invocable<std::decay_t<Fn>, T&>
  FutureOf<Fn, T&> Run(
      Executor executor, Fn&& fn,
      std::source_location site = std::source_location::current()) {
    const bool borrows = Borrows<std::decay_t<Fn>>(fn);
    // An inline call that has waited runs wherever the resource came free.
    auto use = [home = executor == Inline() ? CurrentExecutor() : executor,
                fn = std::forward<Fn>(fn), site](Lease<T> lease) mutable {
      return CallFrom(
          home, [&] { return Use(std::move(lease), std::move(fn), site); },
          site);
    };
    return Acquire(site).Then(std::move(executor),
                              BorrowingIf(borrows, std::move(use)), site);
  }

  // Fails waiters and later calls with kUnavailable, and cancels the connects.
  // Succeeds once those have ended, and every resource has been destroyed.
  Future<void> Close(
      std::source_location site = std::source_location::current()) {
    // A waiter that hears may destroy the pool.
    const std::shared_ptr<State> state = state_;
    state->Close();
    return state->Join(site);
  }

  ResourcePoolStats stats() const { return state_->stats(); }

 private:
  using SlotPtr = sync_internal::SlotPtr;
  using Check = typename Lease<T>::Check;
  using Connector = absl::AnyInvocable<Future<T>() const>;
  using Queue = WaitQueue<Lease<T>>;

  class State final : public sync_internal::PoolState {
   public:
    State(Executor executor, ResourcePoolOptions options,
          std::source_location site, Connector connect, Check check)
        : PoolState(std::move(executor), options, site),
          connect_(std::move(connect)),
          check_(std::move(check)) {}

    Future<Lease<T>> Acquire(std::source_location site) {
      if (!status().ok()) return Failed<Lease<T>>(status());
      std::optional<typename Queue::Waiter> waiter;
      Lock lock(room());
      while (true) {
        if (SlotPtr slot = TakeIdle(lock)) {
          return Ready(Lease<T>(std::move(slot)));
        }
        if (waiter.has_value()) break;
        lock.unlock();
        waiter.emplace(room(), site);
        lock.lock();
      }
      const bool open = !closed();
      const bool queued = open && waiters_.Push(*waiter, vacancies());
      lock.unlock();
      if (!queued) {
        return waiter->Answer(open ? room().FullError(site)
                                   : ErrorAt(site, ClosedError()));
      }
      Future<Lease<T>> lease = waiter->Await();
      Grow();
      return lease;
    }

   private:
    Future<SlotPtr> Connect() override {
      return connect_().Then(Inline(), [this](T resource) -> SlotPtr {
        return std::make_unique<typename Lease<T>::Slot>(std::move(resource),
                                                         check_);
      });
    }

    bool OfferToFirst(Lock& lock, SlotPtr& slot) override {
      typename Queue::Turn first = waiters_.Pop();
      lock.unlock();
      Lease<T> lease(std::move(slot));
      if (first.Offer(lease)) return true;
      slot = std::move(lease.slot_);
      return false;
    }

    void FailFirst(Lock& lock, const absl::Status& error) override {
      typename Queue::Turn first = waiters_.Pop();
      lock.unlock();
      first.Set(error);
    }

    const Connector connect_;
    const Check check_;
    Queue waiters_{room()};
  };

  template <typename Fn>
  static FutureOf<Fn, T&> Use(Lease<T> lease, Fn fn,
                              std::source_location site) {
    struct Loan {
      explicit Loan(Lease<T> given) : lease(std::move(given)) {}
      ~Loan() {
        if (succeeded) lease.Return();
      }

      Lease<T> lease;
      bool succeeded = false;
    };
    auto owned = std::make_unique<Loan>(std::move(lease));
    auto call = [loan = owned.get(), fn = std::move(fn)]() mutable {
      return CallAsStage(
                 [loan, fn = &fn] { return std::move(*fn)(*loan->lease); })
          .Observe(Inline(), [loan](const auto& result) {
            loan->succeeded = result.ok();
          });
    };
    return KeepUntilEnded(std::move(owned), std::move(call), site);
  }

  const std::shared_ptr<State> state_;
};

}  // namespace erelong

#endif  // ERELONG_FUTURES_SYNC_RESOURCE_POOL_H_
