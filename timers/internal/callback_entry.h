// The entry behind Timer::Schedule(): one allocation that holds the callback,
// its place in the wheel and its place in the batch.

#ifndef ERELONG_TIMERS_INTERNAL_CALLBACK_ENTRY_H_
#define ERELONG_TIMERS_INTERNAL_CALLBACK_ENTRY_H_

#include <atomic>
#include <concepts>
#include <memory>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/base/block_pool.h"
#include "erelong/base/platform.h"
#include "erelong/executors/internal/task_node.h"
#include "erelong/timers/internal/timer_entry.h"

namespace erelong::internal {

// Has two owners: the timer, until the callback is destroyed, and the handle.
class CallbackEntry : public TimerEntry, public TaskNode, public Pooled {
 public:
  struct Releaser {
    void operator()(CallbackEntry* entry) const noexcept {
      // Acquire and release: the other owner's use comes before the deletion.
      if (entry->one_owner_.load(std::memory_order_acquire) ||
          entry->one_owner_.exchange(true, std::memory_order_acq_rel)) {
        delete entry;
      }
    }
  };

  explicit CallbackEntry(std::source_location site) : site_(site) {}
  virtual ~CallbackEntry() = default;

  // Destroys the callback and ends the timer's share. For a holder of the
  // handle, when the timer does not hold the entry.
  virtual void Discard() noexcept = 0;

  TaskList Expire(absl::Status status) noexcept final;
  std::source_location site() const final { return site_; }
  void Abandon(absl::Status why) noexcept final;

 protected:
  // Tells the handler of unhandled errors that the callback will never run.
  void ReportLoss() const;

  absl::Status status_;
  Atomic<bool> one_owner_{false};

 private:
  const std::source_location site_;
};

template <typename Fn>
class CallbackEntryFor final : public CallbackEntry {
 public:
  template <typename From>
  CallbackEntryFor(std::source_location site, From&& fn)
      : CallbackEntry(site), fn_(std::forward<From>(fn)) {
    CheckCallbackReturnsNoFuture<Fn>();
  }
  // NOLINTNEXTLINE(modernize-use-equals-default): the union would delete it.
  ~CallbackEntryFor() override {}

  void Run() noexcept override {
    if constexpr (std::invocable<Fn, absl::Status>) {
      CallAndReport<Fn>([&] { return std::move(fn_)(std::move(status_)); });
    } else if (status_.ok()) {
      CallAndReport(std::move(fn_));
    } else {
      ReportLoss();
    }
    Finish();
  }

  void Discard() noexcept override {
    if constexpr (std::is_trivially_destructible_v<Fn>) {
      // Relaxed: only the handle's destruction reads it, which comes later.
      one_owner_.store(true, std::memory_order_relaxed);
    } else {
      Finish();
    }
  }

 private:
  // In this order, since the callback may own the handle.
  void Finish() noexcept {
    std::destroy_at(&fn_);
    Releaser()(this);
  }

  union {
    Fn fn_;
  };
};

}  // namespace erelong::internal

#endif  // ERELONG_TIMERS_INTERNAL_CALLBACK_ENTRY_H_
