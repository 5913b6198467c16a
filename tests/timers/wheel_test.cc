#include "erelong/timers/internal/wheel.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "gtest/gtest.h"

namespace erelong::internal {
namespace {

constexpr int64_t kNoBudget = std::numeric_limits<int64_t>::max();

// Drives a wheel and a sorted map together, and checks that they agree.
class Modelled {
 public:
  Modelled(int tick_bits, Nanos now) : tick_bits_(tick_bits), now_(now) {
    wheel_->Reset(tick_bits, now);
  }

  Nanos now() const { return now_; }
  bool empty() const { return model_.empty(); }

  // Like a shard, keeps the earliest event that Insert() asked for.
  void Insert(Nanos deadline) {
    Node& node = nodes_.emplace_back();
    node.place = model_.emplace(TickEnd(deadline), &node);
    const Nanos event = wheel_->Insert(node, deadline);
    ASSERT_LE(event, node.place->first);
    next_visit_ = std::min(next_visit_, event);
  }

  void CancelIfPending(uint64_t pick) {
    if (nodes_.empty()) return;
    Node& node = nodes_[pick % nodes_.size()];
    if (!node.linked()) return;
    node.Unlink();
    model_.erase(node.place);
  }

  void Move() {
    auto other = std::make_unique<Wheel>();
    wheel_->MoveTo(*other);
    ASSERT_EQ(wheel_->PopAny(), nullptr);
    wheel_ = std::move(other);
  }

  // Makes at most `visits` of the visits that the wheel asks for by `now`.
  void AdvanceTo(Nanos now, int64_t budget, int64_t visits = kNoBudget) {
    now_ = now;
    for (; next_visit_ <= now && visits > 0; --visits) {
      wheel_->Advance(now, budget);
      while (auto* node = static_cast<Node*>(wheel_->PopDue(now))) {
        ASSERT_LE(node->deadline(), now) << "early";
        ASSERT_EQ(node->place->first, model_.begin()->first) << "out of order";
        model_.erase(node->place);
      }
      next_visit_ = wheel_->NextEvent();
      if (!empty() && model_.begin()->first != kNever) {
        ASSERT_LT(wheel_->Horizon(), model_.begin()->second->deadline());
      }
    }
    if (!empty()) {
      ASSERT_LE(next_visit_, model_.begin()->first) << "lost";
    }
  }

 private:
  struct Node;
  using Model = std::multimap<Nanos, Node*>;
  struct Node : WheelNode {
    Model::iterator place;
  };

  Nanos TickEnd(Nanos time) const {
    const Nanos last = (time - 1) | ((Nanos{1} << tick_bits_) - 1);
    return last == kNever ? kNever : last + 1;
  }

  const int tick_bits_;
  Nanos now_;
  Nanos next_visit_ = kNever;
  std::unique_ptr<Wheel> wheel_ = std::make_unique<Wheel>();
  std::deque<Node> nodes_;
  Model model_;
};

class WheelTest : public testing::TestWithParam<int> {
 protected:
  WheelTest() { wheel_.Reset(GetParam(), 0); }

  Wheel wheel_;
};

INSTANTIATE_TEST_SUITE_P(TickBits, WheelTest, testing::Values(0, 13));

TEST_P(WheelTest, FiresOnEachSideOfEveryBoundary) {
  for (const Nanos start : {Nanos{0}, Nanos{8191}, (Nanos{1} << 43) - 1}) {
    std::vector<Nanos> deadlines = {kNever - 1};
    for (int bit = 1; bit < 63; ++bit) {
      for (const Nanos step : {-1, 0, 1}) {
        const Nanos boundary = (Nanos{1} << bit) + step;
        deadlines.push_back(start + boundary);
        if (boundary > start) deadlines.push_back(boundary);
      }
    }
    Modelled wheel(GetParam(), start);
    for (const Nanos deadline : deadlines) wheel.Insert(deadline);
    std::ranges::sort(deadlines);
    for (const Nanos deadline : deadlines) {
      wheel.AdvanceTo(std::max(wheel.now(), deadline - 1), kNoBudget);
      ASSERT_NO_FATAL_FAILURE(wheel.AdvanceTo(deadline, kNoBudget)) << deadline;
    }
  }
}

TEST_P(WheelTest, AgreesWithASortedListOverRandomSchedules) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const auto below_bits = [&](uint64_t bits) {
      return static_cast<Nanos>(random() >> (63 - random() % bits));
    };
    const uint64_t bits = 8 + seed % 44;
    Modelled wheel(GetParam(), below_bits(60));
    for (int step = 0; step < 2000 && !HasFatalFailure(); ++step) {
      const uint64_t action = random() % 100;
      if (action < 55) {
        wheel.Insert(wheel.now() + 1 + below_bits(bits + 8));
      } else if (action < 75) {
        wheel.CancelIfPending(random());
      } else if (action < 76) {
        wheel.Move();
      } else {
        // A wheel that is left behind must still keep order.
        const int64_t visits = action < 85 ? 1 : kNoBudget;
        wheel.AdvanceTo(wheel.now() + below_bits(bits), 1 + below_bits(4),
                        visits);
      }
    }
    ASSERT_NO_FATAL_FAILURE(wheel.AdvanceTo(kNever - 1, 64));
    ASSERT_TRUE(wheel.empty());
  }
}

TEST_P(WheelTest, PastDeadlinesAreDueAtOnce) {
  wheel_.Advance(1'000'000, kNoBudget);
  for (const Nanos deadline :
       {Nanos{1'000'000}, Nanos{0}, std::numeric_limits<Nanos>::min()}) {
    WheelNode node;
    EXPECT_LE(wheel_.Insert(node, deadline), 1'000'000);
    EXPECT_EQ(wheel_.PopDue(1'000'000), &node);
  }
}

TEST_P(WheelTest, AnEndlessDeadlineIsKeptButNeverDue) {
  WheelNode last;
  WheelNode endless;
  wheel_.Insert(last, kNever - 1);
  EXPECT_EQ(wheel_.Insert(endless, kNever), kNever);
  wheel_.Advance(kNever - 1, kNoBudget);
  EXPECT_EQ(wheel_.PopDue(kNever - 1), &last);
  EXPECT_EQ(wheel_.NextEvent(), kNever);
  EXPECT_EQ(wheel_.PopAny(), &endless);
  EXPECT_EQ(wheel_.PopAny(), nullptr);
}

TEST_P(WheelTest, ASlotThatWasEmptiedCanBeFilledAgain) {
  WheelNode node;
  const Nanos event = wheel_.Insert(node, 1'000'000);
  node.Unlink();
  EXPECT_EQ(wheel_.NextEvent(), kNever);
  wheel_.Insert(node, 1'000'000);
  EXPECT_EQ(wheel_.NextEvent(), event);
}

TEST_P(WheelTest, ACrowdCascadesEarlyAndWithinTheBudget) {
  constexpr Nanos kDeadline = 1'000'000'000;
  std::vector<WheelNode> nodes(1000);
  for (WheelNode& node : nodes) wheel_.Insert(node, kDeadline);
  const Nanos opening = wheel_.NextEvent();
  EXPECT_LT(opening, kDeadline - kDeadline / 64);
  int calls = 0;
  for (; wheel_.NextEvent() <= opening; ++calls) wheel_.Advance(opening, 10);
  EXPECT_EQ(calls, 100);
}

}  // namespace
}  // namespace erelong::internal
