#include "erelong/streams/internal/sources.h"

#include <cstdint>
#include <memory>
#include <optional>

#include "erelong/streams/internal/delay.h"
#include "erelong/timers/deadline.h"

namespace erelong::streams_internal {
namespace {

class IntervalNode final : public Node<int64_t> {
 public:
  explicit IntervalNode(absl::Duration period)
      : period_(absl::Ceil(period, absl::Nanoseconds(1))) {}

  Step Poll(std::optional<int64_t>& out, Poller& poller) override {
    if (!start_.has_value()) start_ = Now();
    const Step step = delay_.Poll(*start_ + period_ * (given_ + 1), poller);
    if (step == Step::kItem) out = given_ = (Now() - *start_) / period_;
    return step;
  }

  bool Close(Poller& poller) override {
    delay_.Close(poller);
    return true;
  }

 private:
  static Deadline Now() { return Deadline::After(absl::ZeroDuration()); }

  const absl::Duration period_;
  std::optional<Deadline> start_;
  int64_t given_ = 0;
  Delay delay_;
};

}  // namespace

std::unique_ptr<Node<int64_t>> MakeIntervalNode(absl::Duration period) {
  return std::make_unique<IntervalNode>(period);
}

}  // namespace erelong::streams_internal
