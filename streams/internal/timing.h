// The operators that watch the clock.

#ifndef ERELONG_STREAMS_INTERNAL_TIMING_H_
#define ERELONG_STREAMS_INTERNAL_TIMING_H_

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "erelong/streams/internal/delay.h"
#include "erelong/streams/internal/node.h"
#include "erelong/timers/deadline.h"

namespace erelong::streams_internal {

template <typename T, typename Out = T>
class TimedNode : public Node<Out> {
 public:
  TimedNode(Input<T> input, absl::Duration time)
      : input_(std::move(input)), time_(time) {}

  bool Close(Poller& poller) final {
    delay_.Close(poller);
    return input_.Close(poller);
  }

 protected:
  void Restart() { due_ = Deadline::After(time_); }
  Step PollDelay(Poller& poller) { return delay_.Poll(*due_, poller); }

  Input<T> input_;
  const absl::Duration time_;
  std::optional<Deadline> due_;

 private:
  Delay delay_;
};

template <typename T>
class BatchNode final : public TimedNode<T, std::vector<T>> {
 public:
  BatchNode(Input<T> input, size_t max, absl::Duration linger)
      : TimedNode<T, std::vector<T>>(std::move(input), linger), max_(max) {}

  Step Poll(std::optional<std::vector<T>>& out, Poller& poller) override {
    const Step step = this->input_.PourInto(
        [this](T&& item) {
          if (batch_.empty()) this->Restart();
          batch_.push_back(std::move(item));
          return batch_.size() < max_;
        },
        poller);
    if (batch_.empty()) return step;
    if (step == Step::kPending && this->PollDelay(poller) == Step::kPending) {
      return step;
    }
    out.emplace().swap(batch_);
    return Step::kItem;
  }

 private:
  const size_t max_;
  std::vector<T> batch_;
};

template <typename T>
class ThrottleNode final : public TimedNode<T> {
 public:
  using TimedNode<T>::TimedNode;

  Step Poll(std::optional<T>& out, Poller& poller) override {
    // The item comes first, so that the end does not wait for its turn.
    Step step = held_ ? Step::kItem : this->input_.Poll(held_, poller);
    if (step == Step::kItem && this->due_) step = this->PollDelay(poller);
    if (step != Step::kItem) return step;
    this->Restart();
    out.emplace(std::move(*held_));
    held_.reset();
    return step;
  }

 private:
  std::optional<T> held_;
};

template <typename T>
class DebounceNode final : public TimedNode<T> {
 public:
  using TimedNode<T>::TimedNode;

  Step Poll(std::optional<T>& out, Poller& poller) override {
    Step step;
    for (std::optional<T> item;
         (step = this->input_.Poll(item, poller)) == Step::kItem;
         item.reset()) {
      latest_.emplace(std::move(*item));
      this->Restart();
    }
    if (!latest_.has_value()) return step;
    if (step == Step::kPending) {
      step = this->PollDelay(poller);
      if (step != Step::kItem) return step;
    }
    out.emplace(std::move(*latest_));
    latest_.reset();
    return Step::kItem;
  }

 private:
  std::optional<T> latest_;
};

template <typename T>
class IdleTimeoutNode final : public TimedNode<T> {
 public:
  using TimedNode<T>::TimedNode;

  Step Poll(std::optional<T>& out, Poller& poller) override {
    Step step = this->input_.Poll(out, poller);
    if (step != Step::kPending) {
      this->due_.reset();
      return step;
    }
    if (!this->due_.has_value()) this->Restart();
    step = this->PollDelay(poller);
    if (step != Step::kItem) return step;
    return poller.End(absl::DeadlineExceededError(absl::StrCat(
        "the stream gave no item for ", absl::FormatDuration(this->time_))));
  }
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_TIMING_H_
