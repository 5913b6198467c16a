// The operators that call a function for each item.

#ifndef ERELONG_STREAMS_INTERNAL_MAPPING_H_
#define ERELONG_STREAMS_INTERNAL_MAPPING_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "erelong/streams/internal/awaited.h"
#include "erelong/streams/internal/caller.h"
#include "erelong/streams/internal/node.h"
#include "erelong/streams/internal/ring.h"

namespace erelong::streams_internal {

// Has up to `limit` calls under way or waiting to be taken, and keeps their
// order.
template <typename T, typename Fn>
class MapNode final : public Node<ItemOfCall<Fn, T>> {
  using Call = Awaited<ValueOfCall<Fn, T>>;

 public:
  MapNode(Input<T> input, Caller<Fn, T> caller, size_t limit)
      : input_(std::move(input)), caller_(std::move(caller)), limit_(limit) {}

  Step Poll(std::optional<ItemOfCall<Fn, T>>& out, Poller& poller) override {
    if constexpr (Caller<Fn, T>::kSynchronous) {
      if (caller_.immediate()) {
        std::optional<T> item;
        const Step step = input_.Poll(item, poller);
        if (step != Step::kItem) return step;
        return caller_.CallNow(std::move(*item), out, poller);
      }
    }
    return PollCalls(out, poller);
  }

  bool Close(Poller& poller) override {
    bool closed = input_.Close(poller);
    for (size_t i = 0; i < calls_.size(); ++i) {
      closed &= calls_[i].Close(caller_.borrows());
    }
    return closed;
  }

 private:
  // Out of line, which keeps the path without futures lean.
  [[gnu::noinline]] Step PollCalls(std::optional<ItemOfCall<Fn, T>>& out,
                                   Poller& poller) {
    while (calls_.size() < limit_) {
      std::optional<T> item;
      const Step step = input_.Poll(item, poller);
      if (step != Step::kItem) {
        if (calls_.empty()) return step;
        break;
      }
      Call call;
      call.Start(caller_.Start(std::move(item)), poller);
      calls_.PushBack(std::move(call));
    }
    if (!calls_[0].ready()) return Step::kPending;
    std::optional<Call> first;
    calls_.PopFront(first);
    return Emit(first->Take(), out, poller);
  }

  Input<T> input_;
  Caller<Fn, T> caller_;
  const size_t limit_;
  Ring<Call> calls_;
};

template <typename T, typename Fn>
class FilterNode final : public Node<T> {
 public:
  FilterNode(Input<T> input, Caller<Fn, const T&> caller)
      : input_(std::move(input)), caller_(std::move(caller)) {}

  Step Poll(std::optional<T>& out, Poller& poller) override {
    while (true) {
      std::optional<bool> keep;
      const Step step = Judge(out, keep, poller);
      if (step == Step::kItem && *keep) return step;
      out.reset();
      if (step != Step::kItem) return step;
    }
  }

  bool Close(Poller& poller) override {
    const bool closed = input_.Close(poller);
    return call_.Close(caller_.borrows()) && closed;
  }

 private:
  // Gives the next item together with its verdict.
  Step Judge(std::optional<T>& item, std::optional<bool>& keep,
             Poller& poller) {
    if (!call_.started()) {
      const Step step = input_.Poll(item, poller);
      if (step != Step::kItem) return step;
      if constexpr (Caller<Fn, const T&>::kSynchronous) {
        if (caller_.immediate()) return caller_.CallNow(*item, keep, poller);
      }
      judged_ = std::make_shared<T>(std::move(*item));
      call_.Start(caller_.Start(judged_), poller);
    }
    if (!call_.ready()) return Step::kPending;
    const Step step = Emit(call_.Take(), keep, poller);
    // After an error, such as a timeout, the function may still be reading it.
    if (step == Step::kItem) item.emplace(std::move(*judged_));
    judged_.reset();
    return step;
  }

  Input<T> input_;
  Caller<Fn, const T&> caller_;
  std::shared_ptr<T> judged_;
  Awaited<bool> call_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_MAPPING_H_
