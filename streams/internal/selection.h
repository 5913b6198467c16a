// One Select(): a taker at each stream, and one promise that they compete for.

#ifndef ERELONG_STREAMS_INTERNAL_SELECTION_H_
#define ERELONG_STREAMS_INTERNAL_SELECTION_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "erelong/futures/future.h"
#include "erelong/futures/sync/primitives.h"
#include "erelong/streams/internal/driver.h"
#include "erelong/streams/internal/pump.h"
#include "erelong/streams/internal/tether.h"

namespace erelong::streams_internal {

template <typename... T>
class Selection {
 public:
  using Choice = std::optional<std::variant<T...>>;

  Selection(Promise<Choice> promise, uint64_t stamp)
      : promise_(std::move(promise)), stamp_(stamp) {}

  template <size_t... kIndex>
  static Future<Choice> Start(std::index_sequence<kIndex...> /*indices*/,
                              Tether<Pump<T>>... pumps) {
    // The stream that has gone longest without being chosen is asked first.
    // Relaxed: that is only a hint.
    std::array order{std::pair(
        pumps->last_selected.load(std::memory_order_relaxed), kIndex)...};
    std::ranges::sort(order);
    auto [promise, future] = MakePromise<Choice>();
    const auto self =
        std::make_shared<Selection>(promise, order.back().first + 1);
    for (const auto& turn : order) {
      if (!self->open()) break;
      ((turn.second == kIndex
            ? pumps->Ask(std::make_unique<Arm<kIndex, T>>(self, pumps.Copy()))
            : void()),
       ...);
    }
    if (!future.ready()) AnswerCancellation(promise);
    return std::move(future);
  }

 private:
  template <size_t kIndex, typename Item>
  class Arm final : public Taker<Item> {
   public:
    Arm(std::shared_ptr<Selection> selection, Tether<Pump<Item>> from)
        : selection_(std::move(selection)), from_(std::move(from)) {}

    bool waiting() const override { return selection_->open(); }

    bool Reserve() override {
      return won_ = selection_->Decide() && selection_->promise_.Reserve();
    }

    bool gave_up() const override {
      return !won_ || selection_->promise_.cancelled();
    }

    void Deliver(Item&& item, uint64_t place) override {
      from_->last_selected.store(selection_->stamp_, std::memory_order_relaxed);
      selection_->promise_.Deliver(
          Choice(std::in_place, std::in_place_index<kIndex>, std::move(item)),
          [from = std::move(from_), place](Choice dropped) {
            from->GiveBack(std::get<kIndex>(std::move(*dropped)), place);
          });
    }

    void End(absl::Status status) override {
      selection_->End(std::move(status));
    }

   private:
    const std::shared_ptr<Selection> selection_;
    Tether<Pump<Item>> from_;
    bool won_ = false;
  };

  // Relaxed, here and below: the promise orders all that follows a decision.
  bool open() const {
    return !decided_.load(std::memory_order_relaxed) && !promise_.cancelled();
  }

  bool Decide() { return !decided_.exchange(true, std::memory_order_relaxed); }

  void End(absl::Status status) {
    if (status.ok() && live_.fetch_sub(1, std::memory_order_relaxed) > 1)
      return;
    if (!open() || !Decide()) return;
    status.ok() ? promise_.Set(Choice()) : promise_.Set(std::move(status));
  }

  const Promise<Choice> promise_;
  const uint64_t stamp_;
  Atomic<bool> decided_{false};
  Atomic<size_t> live_{sizeof...(T)};
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_SELECTION_H_
