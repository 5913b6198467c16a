// The nodes that have no input.

#ifndef ERELONG_STREAMS_INTERNAL_SOURCES_H_
#define ERELONG_STREAMS_INTERNAL_SOURCES_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "erelong/streams/internal/node.h"

namespace erelong::streams_internal {

template <typename T>
class EndedNode final : public Node<T> {
 public:
  explicit EndedNode(absl::Status status) : status_(std::move(status)) {}

  Step Poll(std::optional<T>& /*out*/, Poller& poller) override {
    return poller.End(status_);
  }
  bool Close(Poller& /*poller*/) override { return true; }

 private:
  const absl::Status status_;
};

template <typename Range>
class RangeNode final : public PouringNode<std::ranges::range_value_t<Range>> {
  using T = std::ranges::range_value_t<Range>;

 public:
  explicit RangeNode(Range range) : range_(std::move(range)) {}

  Step Pour(Sink<T>& sink, Poller& poller) override {
    // It steps only now, since a step of a lazy range may produce an item.
    if (position_.has_value()) {
      ++*position_;
    } else {
      position_.emplace(std::ranges::begin(range_));
    }
    for (auto& at = *position_; at != std::ranges::end(range_); ++at) {
      Step step = Step::kPending;
      if (!poller.Give(sink, Element(at), step)) return step;
    }
    return poller.End();
  }

  bool Close(Poller& /*poller*/) override { return true; }

 private:
  static T Element(std::ranges::iterator_t<Range>& at) {
    // A view's elements are somebody else's.
    if constexpr (std::ranges::view<Range> ||
                  std::ranges::borrowed_range<Range>) {
      return T(*at);
    } else {
      return T(std::ranges::iter_move(at));
    }
  }

  Range range_;
  std::optional<std::ranges::iterator_t<Range>> position_;
};

std::unique_ptr<Node<int64_t>> MakeIntervalNode(absl::Duration period);

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_SOURCES_H_
