// The protocol under every stream. A pipeline is a tree of nodes, and a driver
// polls its root, on one thread at a time.
//
//   1. A node gives up an item only into the hands of its caller. So a consumer
//      that stops asking has taken nothing.
//   2. A node that has nothing yet sees to it that the waker is called. A node
//      has one waker for its whole life, and spare calls do no harm.
//   3. A node is closed before it is destroyed, and is not polled after its end
//      or once closing has begun.

#ifndef ERELONG_STREAMS_INTERNAL_NODE_H_
#define ERELONG_STREAMS_INTERNAL_NODE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "erelong/futures/call.h"
#include "erelong/futures/sync/primitives.h"

namespace erelong::streams_internal {

class Wakeable {
 public:
  // Thread-safe. It may run the user's code, so hold no lock.
  virtual void Wake() = 0;

 protected:
  ~Wakeable() = default;
};

using Waker = std::shared_ptr<Wakeable>;

enum class Step { kItem, kPending, kEnd };

// How many items may move before other tasks get a turn.
inline constexpr int kBudget = 1024;

// The item that stands for a function's success, when it has no value.
struct Nothing {};

// Takes items, for as long as it answers true.
template <typename T>
class Sink {
 public:
  // A small item stays in registers on its way down a pipeline.
  using Passed =
      std::conditional_t<std::is_trivially_copyable_v<T> && sizeof(T) <= 16, T,
                         T&&>;

  virtual bool Accept(Passed item) = 0;

 protected:
  ~Sink() = default;
};

template <typename T, typename Fn>
class SinkOf final : public Sink<T> {
 public:
  explicit SinkOf(Fn fn) : fn_(std::move(fn)) {}

  bool Accept(typename Sink<T>::Passed item) override {
    return fn_(std::move(item));
  }

 private:
  Fn fn_;
};

#ifdef __cpp_exceptions
// In a catch block. A stage words the error, so that it reads as for a future.
[[gnu::noinline]] inline absl::Status ErrorOfException(
    std::source_location site) {
  return CallAsStage([] { throw; }, site).BlockingGet();
}
#endif

// What one run of a driver shares with all its nodes.
struct Poller {
  Step End(absl::Status how = absl::OkStatus()) {
    status = std::move(how);
    return Step::kEnd;
  }

  // If so, every input is pending, and the driver comes back unasked. Relaxed:
  // the driver's lock tells the rest.
  bool spent() const {
    return budget <= 0 || stopping.load(std::memory_order_relaxed);
  }

  // For Pour(). False if that must return `step`.
  template <typename T>
  [[gnu::always_inline]] bool Give(Sink<T>& sink,
                                   std::type_identity_t<T>&& item, Step& step) {
    const bool wanted = sink.Accept(std::move(item));
    --budget;
    if (wanted && !spent()) [[likely]] {
      return true;
    }
    step = wanted ? Step::kPending : Step::kItem;
    return false;
  }

  // What `fn()` gives, or the end if it throws.
  template <typename Fn>
  [[gnu::always_inline]] Step Guard(const Fn& fn) {
#ifdef __cpp_exceptions
    try {
      return fn();
    } catch (...) {
      return End(ErrorOfException({}));
    }
#else
    return fn();
#endif
  }

  const Waker& waker;
  const Atomic<bool>& stopping;
  int budget = kBudget;
  // Goes with the latest kEnd.
  absl::Status status = absl::OkStatus();
  // Where the latest item from a channel stood in it.
  uint64_t place = 0;
};

template <typename T>
class Home;

template <typename T>
class Node : public Pooled {
 public:
  virtual ~Node() = default;

  // Where an unused item can go back to, or null.
  virtual std::shared_ptr<Home<T>> home() const { return nullptr; }

  // `out` is empty, and is filled just if the answer is kItem.
  virtual Step Poll(std::optional<T>& out, Poller& poller) = 0;

  // Poll() for many items. The answer is kItem once `sink` has had enough.
  virtual Step Pour(Sink<T>& sink, Poller& poller) {
    while (true) {
      std::optional<T> item;
      Step step = Poll(item, poller);
      if (step != Step::kItem || !poller.Give(sink, std::move(*item), step)) {
        return step;
      }
    }
  }

  // Cancels the node's work. False, with a wake-up to follow, while a generator
  // or a function that borrows has not ended.
  virtual bool Close(Poller& poller) = 0;
};

// A node that defines Pour() instead. A row of these costs an item one call
// each, and keeps no state between items.
template <typename T>
class PouringNode : public Node<T> {
 public:
  Step Poll(std::optional<T>& out, Poller& poller) final {
    const auto keep = [&out](T&& item) {
      out.emplace(std::move(item));
      return false;
    };
    SinkOf<T, decltype(keep)> sink(keep);
    return this->Pour(sink, poller);
  }

  Step Pour(Sink<T>& sink, Poller& poller) override = 0;
};

// Owns a node, and does for it what every node needs: it counts the budget,
// turns an exception into an error, and repeats the end to whoever asks again.
template <typename T>
class Input {
 public:
  Input() = default;
  explicit Input(std::unique_ptr<Node<T>> node) : node_(std::move(node)) {}

  Step Poll(std::optional<T>& out, Poller& poller) {
    const Step step = Ask(poller, [&] { return node_->Poll(out, poller); });
    if (step == Step::kItem) {
      --poller.budget;
    } else {
      out.reset();
    }
    return step;
  }

  Step Pour(Sink<T>& sink, Poller& poller) {
    return Ask(poller, [&] { return node_->Pour(sink, poller); });
  }

  // Pour(), with `accept(T&&)` as the sink.
  template <typename Fn>
  Step PourInto(Fn accept, Poller& poller) {
    SinkOf<T, Fn> sink(std::move(accept));
    return Pour(sink, poller);
  }

  bool Close(Poller& poller) {
    if (node_ != nullptr && node_->Close(poller)) node_.reset();
    return closed();
  }

  bool closed() const { return node_ == nullptr; }
  std::shared_ptr<Home<T>> home() const { return node_->home(); }

 private:
  template <typename Fn>
  [[gnu::always_inline]] Step Ask(Poller& poller, const Fn& fn) {
    if (end_.has_value()) return poller.End(*end_);
    if (poller.spent()) return Step::kPending;
    const Step step = poller.Guard(fn);
    if (step == Step::kEnd) end_ = poller.status;
    return step;
  }

  std::unique_ptr<Node<T>> node_;
  std::optional<absl::Status> end_;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_NODE_H_
