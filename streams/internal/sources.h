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
class RangeNode final : public Node<std::ranges::range_value_t<Range>> {
 public:
  explicit RangeNode(Range range) : range_(std::move(range)) {}

  Step Poll(std::optional<std::ranges::range_value_t<Range>>& out,
            Poller& poller) override {
    // It steps only now, since a step of a lazy range may produce an item.
    if (position_.has_value()) {
      ++*position_;
    } else {
      position_.emplace(std::ranges::begin(range_));
    }
    if (*position_ == std::ranges::end(range_)) return poller.End();
    // A view's elements are somebody else's.
    if constexpr (std::ranges::view<Range> ||
                  std::ranges::borrowed_range<Range>) {
      out.emplace(**position_);
    } else {
      out.emplace(std::ranges::iter_move(*position_));
    }
    return Step::kItem;
  }

  bool Close(Poller& /*poller*/) override { return true; }

 private:
  Range range_;
  std::optional<std::ranges::iterator_t<Range>> position_;
};

std::unique_ptr<Node<int64_t>> MakeIntervalNode(absl::Duration period);

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_SOURCES_H_
