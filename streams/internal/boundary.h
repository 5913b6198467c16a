#ifndef ERELONG_STREAMS_INTERNAL_BOUNDARY_H_
#define ERELONG_STREAMS_INTERNAL_BOUNDARY_H_

#include <memory>
#include <optional>
#include <source_location>
#include <utility>

#include "absl/status/statusor.h"
#include "erelong/streams/internal/awaited.h"
#include "erelong/streams/internal/node.h"
#include "erelong/streams/internal/pump.h"
#include "erelong/streams/internal/tether.h"

namespace erelong::streams_internal {

// A pipeline with a driver of its own, as the source of another. Drivers nest
// to a fixed depth, so this is what keeps a long pipeline in constant stack.
template <typename T>
class Boundary final : public Node<T> {
 public:
  explicit Boundary(Tether<Pump<T>> pump) : pump_(std::move(pump)) {}

  Step Poll(std::optional<T>& out, Poller& poller) override {
    if (!next_.started()) {
      next_.Start(pump_->Next(pump_, std::source_location::current()));
    }
    if (!next_.Poll(poller)) return Step::kPending;
    absl::StatusOr<std::optional<T>> next = next_.Take();
    if (!next.ok() || !next->has_value()) return poller.End(next.status());
    out.emplace(std::move(**next));
    return Step::kItem;
  }

  bool Close(Poller& poller) override {
    if (!closed_.started()) {
      next_.Close(/*borrows=*/false, poller);
      pump_->Abandon();
      closed_.Start(pump_->Closed());
    }
    return closed_.Poll(poller);
  }

 private:
  Tether<Pump<T>> pump_;
  Awaited<std::optional<T>> next_;
  Awaited<void> closed_;
};

template <typename T>
Input<T> BehindBoundary(Tether<Pump<T>> pump) {
  return Input<T>(std::make_unique<Boundary<T>>(std::move(pump)));
}

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_BOUNDARY_H_
