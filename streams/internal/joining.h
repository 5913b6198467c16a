// The operators that make one stream of several.

#ifndef ERELONG_STREAMS_INTERNAL_JOINING_H_
#define ERELONG_STREAMS_INTERNAL_JOINING_H_

#include <cstddef>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "erelong/streams/internal/node.h"

namespace erelong::streams_internal {

template <typename T>
class MergeNode final : public Node<T> {
 public:
  explicit MergeNode(std::vector<Input<T>> inputs)
      : inputs_(std::move(inputs)) {}

  Step Poll(std::optional<T>& out, Poller& poller) override {
    bool pending = false;
    for (size_t left = inputs_.size(); left > 0; --left) {
      // With no budget an input is not really asked, and must keep its turn.
      if (poller.spent()) return Step::kPending;
      Input<T>& input = inputs_[turn_];
      turn_ = (turn_ + 1) % inputs_.size();
      const Step step = input.Poll(out, poller);
      if (step == Step::kPending) {
        pending = true;
      } else if (step == Step::kItem || !poller.status.ok()) {
        return step;
      } else {
        input.Close(poller);
      }
    }
    return pending ? Step::kPending : poller.End();
  }

  bool Close(Poller& poller) override {
    bool closed = true;
    for (Input<T>& input : inputs_) closed &= input.Close(poller);
    return closed;
  }

 private:
  std::vector<Input<T>> inputs_;
  size_t turn_ = 0;
};

template <typename... T>
class ZipNode final : public Node<std::tuple<T...>> {
 public:
  explicit ZipNode(Input<T>... inputs)
      : sides_(Side<T>{std::move(inputs)}...) {}

  Step Poll(std::optional<std::tuple<T...>>& out, Poller& poller) override {
    return std::apply(
        [&](Side<T>&... side) {
          if ((side.Ended(poller) || ...)) return Step::kEnd;
          if (!(side.item.has_value() && ...)) return Step::kPending;
          out.emplace(std::move(*side.item)...);
          (side.item.reset(), ...);
          return Step::kItem;
        },
        sides_);
  }

  bool Close(Poller& poller) override {
    bool closed = true;
    std::apply(
        [&](Side<T>&... side) { ((closed &= side.input.Close(poller)), ...); },
        sides_);
    return closed;
  }

 private:
  template <typename U>
  struct Side {
    bool Ended(Poller& poller) {
      return !item.has_value() && input.Poll(item, poller) == Step::kEnd;
    }

    Input<U> input;
    std::optional<U> item = std::nullopt;
  };

  std::tuple<Side<T>...> sides_;
};

// The items of each stream in turn. `kOpen` gives a stream's root.
template <typename T, typename Inner, Input<T> (*kOpen)(Inner)>
class FlattenNode final : public PouringNode<T> {
 public:
  explicit FlattenNode(Input<Inner> outer) : outer_(std::move(outer)) {}

  Step Pour(Sink<T>& sink, Poller& poller) override {
    while (true) {
      if (!inner_.closed()) {
        const Step step = inner_.Pour(sink, poller);
        if (step != Step::kEnd || !poller.status.ok()) return step;
        if (!inner_.Close(poller)) return Step::kPending;
      }
      std::optional<Inner> next;
      const Step step = outer_.Poll(next, poller);
      if (step != Step::kItem) return step;
      inner_ = kOpen(std::move(*next));
    }
  }

  // In this order, since a generator uses the lambda that made it.
  bool Close(Poller& poller) override {
    return inner_.Close(poller) && outer_.Close(poller);
  }

 private:
  Input<Inner> outer_;
  Input<T> inner_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_JOINING_H_
