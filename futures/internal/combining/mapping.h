#ifndef ERELONG_FUTURES_INTERNAL_COMBINING_MAPPING_H_
#define ERELONG_FUTURES_INTERNAL_COMBINING_MAPPING_H_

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

#include "erelong/base/platform.h"
#include "erelong/futures/borrow.h"
#include "erelong/futures/combine.h"
#include "erelong/futures/future.h"
#include "erelong/futures/internal/combining/rounds.h"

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
    while (lanes.size() < limit) {
      Job* job = mapping->TakeJob();
      if (job == nullptr) break;
      lanes.push_back(RunRounds(std::make_shared<Lane>(mapping, job)));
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

  // Holds the job that it is to run next.
  class Lane {
   public:
    using Result = Future<void>;

    Lane(std::shared_ptr<Mapping> mapping, Job* first)
        : mapping_(std::move(mapping)), job_(first) {}
    // A lane that ends, for whatever cause, leaves no job for the others.
    ~Lane() {
      mapping_->next_.store(mapping_->jobs_.size(), std::memory_order_relaxed);
    }

    bool borrows() const { return Borrows(mapping_->fn_) || kIsView<Item>; }

    Future<NonVoid<T>> Next() {
      auto call = [mapping = mapping_.get(), job = job_] {
        return std::invoke(mapping->fn_, std::move(job->item));
      };
      Future<T> future = Async(mapping_->executor_,
                               BorrowingIf(borrows(), call), mapping_->site_);
      // The outcome of void is also that of an empty value.
      return Access::Wrap<NonVoid<T>>(Access::Release(std::move(future)));
    }

    Result Finish(NonVoid<T> value) {
      job_->value.emplace(std::move(value));
      job_ = mapping_->TakeJob();
      return job_ != nullptr ? Result() : Ready();
    }

   private:
    const std::shared_ptr<Mapping> mapping_;
    Job* job_;
  };

  // Relaxed: the counter only hands out items, and All() orders the values.
  Job* TakeJob() {
    const size_t index = next_.fetch_add(1, std::memory_order_relaxed);
    return index < jobs_.size() ? &jobs_[index] : nullptr;
  }

  VectorOf<T> TakeValues() {
    if constexpr (!std::is_void_v<T>) {
      std::vector<T> values;
      values.reserve(jobs_.size());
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

#endif  // ERELONG_FUTURES_INTERNAL_COMBINING_MAPPING_H_
