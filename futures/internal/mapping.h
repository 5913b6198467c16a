#ifndef ERELONG_FUTURES_INTERNAL_MAPPING_H_
#define ERELONG_FUTURES_INTERNAL_MAPPING_H_

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <source_location>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "erelong/base/platform.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/coroutine.h"
#include "erelong/futures/future.h"

// g++ 12 warns about any coroutine in a header whose frame holds a lambda's
// type.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

namespace erelong::internal {

// Behind MapConcurrent(): up to `limit` lanes, each taking the next item.
template <typename Item, typename T, typename Fn>
class Mapping {
 public:
  Mapping(Executor executor, Fn fn, std::source_location site)
      : executor_(std::move(executor)), fn_(std::move(fn)), site_(site) {}

  template <typename Range>
  static Future<VectorOf<T>> Start(Executor executor, Range&& items,
                                   size_t limit, Fn fn,
                                   std::source_location site) {
    auto mapping =
        std::make_shared<Mapping>(std::move(executor), std::move(fn), site);
    for (auto&& item : items) {
      if constexpr (std::is_lvalue_reference_v<Range> ||
                    std::ranges::view<std::remove_cvref_t<Range>>) {
        mapping->jobs_.emplace_back(std::forward<decltype(item)>(item));
      } else {
        mapping->jobs_.emplace_back(std::move(item));
      }
    }
    std::vector<Future<void>> lanes;
    while (lanes.size() < limit && mapping->HasMore()) {
      lanes.push_back(RunLane(mapping));
    }
    return All(std::move(lanes))
        .Then(Inline(), [mapping] { return mapping->TakeValues(); }, site);
  }

 private:
  struct Job {
    explicit Job(Item given) : item(std::move(given)) {}

    Item item;
    std::optional<NonVoid<T>> value;
  };

  // Relaxed, here and below: the counter only hands out items, and All() orders
  // the values.
  bool HasMore() const {
    return next_.load(std::memory_order_relaxed) < jobs_.size();
  }

  // A lane that ends, for whatever cause, leaves no job for the others.
  struct EndOfLane {
    ~EndOfLane() {
      mapping.next_.store(mapping.jobs_.size(), std::memory_order_relaxed);
    }

    Mapping& mapping;
  };

  Job* TakeJob() {
    const size_t index = next_.fetch_add(1, std::memory_order_relaxed);
    return index < jobs_.size() ? &jobs_[index] : nullptr;
  }

  Future<T> Run(Job& job) {
    return Async(
        executor_,
        [this, &job] { return std::invoke(fn_, std::move(job.item)); }, site_);
  }

  static Future<void> RunLane(std::shared_ptr<Mapping> mapping) {
    const EndOfLane end{*mapping};
    co_await SwitchTo(Inline());
    while (Job* job = mapping->TakeJob()) {
      const absl::Status cancelled = co_await CancelReason();
      if (!cancelled.ok()) co_await Try(cancelled);
      if constexpr (std::is_void_v<T>) {
        co_await Try(mapping->Run(*job));
      } else {
        job->value.emplace(co_await Try(mapping->Run(*job)));
      }
    }
  }

  VectorOf<T> TakeValues() {
    if constexpr (!std::is_void_v<T>) {
      std::vector<T> values;
      values.reserve(jobs_.size());
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): no lane failed.
      for (Job& job : jobs_) values.push_back(*std::move(job.value));
      return values;
    }
  }

  const Executor executor_;
  const Fn fn_;
  const std::source_location site_;
  std::vector<Job> jobs_;
  Atomic<size_t> next_{0};
};

}  // namespace erelong::internal

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif

#endif  // ERELONG_FUTURES_INTERNAL_MAPPING_H_
