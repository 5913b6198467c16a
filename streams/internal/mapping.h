// The operators that call a function for each item.

#ifndef ERELONG_STREAMS_INTERNAL_MAPPING_H_
#define ERELONG_STREAMS_INTERNAL_MAPPING_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/streams/internal/awaited.h"
#include "erelong/streams/internal/caller.h"
#include "erelong/streams/internal/node.h"
#include "erelong/streams/internal/pump.h"
#include "erelong/streams/internal/ring.h"

namespace erelong::streams_internal {

// Map() or Filter(), whose function runs on the spot. Only a filter's
// `Argument` is a reference.
template <typename T, typename Fn, typename Argument, typename Out>
class InlineNode final : public PouringNode<Out>, private Sink<T> {
  using Returned = std::invoke_result_t<Fn&, Argument>;

 public:
  InlineNode(Input<T> input, Fn fn, std::source_location site)
      : input_(std::move(input)), fn_(std::move(fn)), site_(site) {}

  Step Pour(Sink<Out>& sink, Poller& poller) override {
    sink_ = &sink;
    const Step step = input_.Pour(*this, poller);
    sink_ = nullptr;
    return error_.ok() ? step : poller.End(error_);
  }

  bool Close(Poller& poller) override { return input_.Close(poller); }

 private:
  bool Accept(typename Sink<T>::Passed item) override {
    if constexpr (std::is_void_v<Returned>) {
      // All that follows ForEach()'s function is a sink that drains it.
      Invoke(std::move(item));
      return true;
    } else if constexpr (std::is_reference_v<Argument>) {
      return Unwrap<bool>(Invoke(item), error_, [&](bool keep) {
        return !keep || sink_->Accept(std::move(item));
      });
    } else {
      return Unwrap<Out>(Invoke(std::move(item)), error_, [&](Out&& mapped) {
        return sink_->Accept(std::move(mapped));
      });
    }
  }

  Returned Invoke(Argument&& argument) {
#ifdef __cpp_exceptions
    try {
      return std::invoke(fn_, std::forward<Argument>(argument));
    } catch (...) {
      // Only here is it known whose line the error should name.
      error_ = ErrorOfException(site_);
      throw;
    }
#else
    return std::invoke(fn_, std::forward<Argument>(argument));
#endif
  }

  Input<T> input_;
  Fn fn_;
  Sink<Out>* sink_ = nullptr;  // During Pour().
  absl::Status error_;
  [[maybe_unused]] const std::source_location site_;
};

// The argument of a call that may never start, as when it is cancelled in its
// executor's queue. The item then goes back to its home, if it has one.
template <typename T>
class Unopened {
 public:
  Unopened(T&& item, std::shared_ptr<Home<T>> home, uint64_t place)
      : item_(std::move(item)), home_(std::move(home)), place_(place) {}
  Unopened(Unopened&&) = default;
  ~Unopened() {
    if (home_ != nullptr) home_->PutBack(std::move(item_), place_);
  }

  T& operator*() {
    home_.reset();
    return item_;
  }

 private:
  T item_;
  std::shared_ptr<Home<T>> home_;
  uint64_t place_;
};

// Has up to `limit` calls under way or waiting to be taken, and keeps their
// order. Only the first can wake it, so results that come close together are
// taken in one run.
template <typename T, typename Fn>
class MapNode final : public Node<ItemOfCall<Fn, T>> {
  using Call = Awaited<ValueOfCall<Fn, T>>;

 public:
  MapNode(Input<T> input, Caller<Fn, T> caller, size_t limit)
      : input_(std::move(input)), caller_(std::move(caller)), limit_(limit) {}

  Step Poll(std::optional<ItemOfCall<Fn, T>>& out, Poller& poller) override {
    while (calls_.size() < limit_) {
      std::optional<T> item;
      const Step step = input_.Poll(item, poller);
      if (step != Step::kItem) {
        if (calls_.empty()) return step;
        break;
      }
      calls_.PushBack(Call(
          caller_.Start(Unopened<T>(std::move(*item), home_, poller.place))));
    }
    if (!calls_[0].Poll(poller)) return Step::kPending;
    const Step step = Emit(calls_[0].Take(), out, poller);
    calls_.PopFront();
    return step;
  }

  bool Close(Poller& poller) override {
    bool closed = input_.Close(poller);
    for (size_t i = 0; i < calls_.size(); ++i) {
      closed &= calls_[i].Close(caller_.borrows(), poller);
    }
    return closed;
  }

 private:
  Input<T> input_;
  const std::shared_ptr<Home<T>> home_ = input_.home();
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
    return call_.Close(caller_.borrows(), poller) && closed;
  }

 private:
  // Gives the next item together with its verdict.
  Step Judge(std::optional<T>& item, std::optional<bool>& keep,
             Poller& poller) {
    if (!call_.started()) {
      const Step step = input_.Poll(item, poller);
      if (step != Step::kItem) return step;
      judged_ = std::make_shared<T>(std::move(*item));
      call_.Start(caller_.Start(judged_));
    }
    if (!call_.Poll(poller)) return Step::kPending;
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
