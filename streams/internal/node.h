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

#include <memory>
#include <optional>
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

// What one run of a driver shares with all its nodes.
struct Poller {
  Step End(absl::Status how = absl::OkStatus()) {
    status = std::move(how);
    return Step::kEnd;
  }

  const Waker& waker;
  // Once it is spent, every input is pending, and the driver comes back
  // unasked.
  int budget = kBudget;
  // Goes with the latest kEnd.
  absl::Status status = absl::OkStatus();
};

template <typename T>
class Node : public Pooled {
 public:
  virtual ~Node() = default;

  // `out` is empty, and is filled just if the answer is kItem.
  virtual Step Poll(std::optional<T>& out, Poller& poller) = 0;

  // Cancels the node's work. False, with a wake-up to follow, while a generator
  // or a function that borrows has not ended.
  virtual bool Close(Poller& poller) = 0;
};

// Owns a node, and does for it what every node needs: it counts the budget,
// turns an exception into an error, and repeats the end to whoever asks again.
template <typename T>
class Input {
 public:
  Input() = default;
  explicit Input(std::unique_ptr<Node<T>> node) : node_(std::move(node)) {}

  Step Poll(std::optional<T>& out, Poller& poller) {
    if (end_.has_value()) return poller.End(*end_);
    if (poller.budget <= 0) return Step::kPending;
    const Step step = Guarded(out, poller);
    if (step == Step::kItem) {
      --poller.budget;
    } else if (step == Step::kEnd) {
      end_ = poller.status;
    }
    return step;
  }

  bool Close(Poller& poller) {
    if (node_ != nullptr && node_->Close(poller)) node_.reset();
    return closed();
  }

  bool closed() const { return node_ == nullptr; }

 private:
  Step Guarded(std::optional<T>& out, Poller& poller) {
#ifdef __cpp_exceptions
    try {
      return node_->Poll(out, poller);
    } catch (...) {
      out.reset();
      // A stage words the error, so that it reads as it does for a future.
      return poller.End(CallAsStage([] { throw; }).BlockingGet());
    }
#else
    return node_->Poll(out, poller);
#endif
  }

  std::unique_ptr<Node<T>> node_;
  std::optional<absl::Status> end_;
};

// A source that several consumers share, and that takes back an item which one
// of them turned out not to want. Thread-safe.
template <typename T>
class Home {
 public:
  virtual void PutBack(T item) = 0;

 protected:
  ~Home() = default;
};

}  // namespace erelong::streams_internal

#endif  // ERELONG_STREAMS_INTERNAL_NODE_H_
